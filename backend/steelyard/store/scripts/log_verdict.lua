-- Stores one verdict, undo or outcome, unless it repeats what stands. It is all or nothing:
-- everything that can fail comes before the first write.
--
-- KEYS: the log; the start of each repository's keys; for a click, the review's header and findings
-- ARGV: the entry; the finding, unless a review has it or this takes back; the findings' ids
local entry = cjson.decode(ARGV[1])
local ids = cjson.decode(ARGV[3])
local finding = ARGV[2]
if KEYS[3] then
  local header = redis.call('GET', KEYS[3])
  if not header then return {'no review'} end
  finding = redis.call('HGET', KEYS[4], ids[1])
  if not finding then return {'no finding'} end
  entry.repo = cjson.decode(header).repo
end

local function present(value)
  if value ~= cjson.null then return value end
end

-- The log outlives the source, so quoted lines are kept only as digests.
local function traits_of(full)
  -- An entry that cannot be learned would hold up all that follow it.
  assert(full.votes[1], 'a finding needs at least one vote')
  local traits = {stance = present(full.critic) and full.critic.stance or nil}
  for name in ('id path line symbol reviewer rule category severity message votes score'):gmatch('%S+') do
    traits[name] = full[name]
  end
  traits.folded = full.folded or nil
  local marks = {}
  for line in full.snippet:gmatch('[^\n]+') do
    line = line:gsub('[ \t\r\f\v]', '')
    if #line > 3 and #marks < 20 then marks[#marks + 1] = redis.sha1hex(line):sub(1, 8) end
  end
  traits.marks = marks[1] and marks or nil
  return traits
end

local undoing = entry.kind == 'undo' or finding == ''
local by_person = entry.kind == 'undo' or entry.kind == 'verdict'
local standing_key = KEYS[2] .. (by_person and ':verdicts:' or ':outcomes:') .. entry.repo
local remarks = ''
if entry.reason or entry.note or entry.rating then
  remarks = redis.sha1hex(cjson.encode({entry.reason or '', entry.note or '', entry.rating or 0})):sub(1, 8)
end

-- What each person holds on a finding: {accepted, position in the log, digest of the remarks}.
-- A group teaches once, through its leader; the others have its position negated.
local function held_on(id)
  return cjson.decode(redis.call('HGET', standing_key, id) or '{}')
end

local listed = {}
for _, id in ipairs(ids) do listed[id] = true end

-- Those that still hold the verdict at this position, and that the entry does not name.
local function followers_of(position)
  local earlier = redis.call('XRANGE', KEYS[1], position .. '-0', position .. '-0')[1][2][2]
  local followers = {}
  for _, id in ipairs(cjson.decode(earlier).finding_ids) do
    local own = not listed[id] and held_on(id)[entry.person]
    if own and own[2] == -position then followers[#followers + 1] = id end
  end
  return followers
end

-- ipairs also reaches the ids that are listed on the way.
local held, replaces, heirs, changed = {}, {}, {}, false
for index, id in ipairs(ids) do
  held[index] = held_on(id)
  local own = held[index][entry.person]
  if undoing then
    changed = changed or own ~= nil
  elseif not own or own[1] ~= entry.accepted or (remarks ~= '' and own[3] ~= remarks) then
    changed = true
  end
  if own and own[2] > 0 then
    local followers = followers_of(own[2])
    if followers[1] and not undoing then
      -- The group's verdict goes on teaching, under a new leader.
      heirs[#heirs + 1] = followers[1]
    else
      replaces[#replaces + 1] = own[2]
      for _, follower in ipairs(followers) do ids[#ids + 1] = follower end
    end
  end
end

if changed then
  local position = redis.call('XLEN', KEYS[1]) + 1
  entry.finding_ids = ids
  entry.replaces = replaces[1] and replaces or nil
  entry.finding = not undoing and traits_of(cjson.decode(finding)) or nil
  redis.call('XADD', KEYS[1], position .. '-0', 'data', cjson.encode(entry))
  redis.call('RPUSH', KEYS[2] .. ':positions:' .. entry.repo, position)
  for _, id in ipairs(heirs) do
    local people = held_on(id)
    people[entry.person][2] = -people[entry.person][2]
    redis.call('HSET', standing_key, id, cjson.encode(people))
  end
  for index, id in ipairs(ids) do
    held[index][entry.person] = not undoing and {entry.accepted, index == 1 and position or -position, remarks} or nil
    if next(held[index]) then
      redis.call('HSET', standing_key, id, cjson.encode(held[index]))
    else
      redis.call('HDEL', standing_key, id)
    end
  end
end
return {changed and 'stored' or 'unchanged', entry.repo, cjson.encode(held[1]), ids}
