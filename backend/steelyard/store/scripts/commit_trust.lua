-- Writes new trust together with its place in the log, unless another process got there first.
-- KEYS: the trust; the stream of live events
-- ARGV: the head that was read; how many events to keep; the values by field; the events
if (redis.call('HGET', KEYS[1], 'head') or '') ~= ARGV[1] then return 0 end
local values, events = cjson.decode(ARGV[3]), cjson.decode(ARGV[4])
for field, value in pairs(values) do
  if value == cjson.null then
    redis.call('HDEL', KEYS[1], field)
  else
    redis.call('HSET', KEYS[1], field, value)
  end
end
for _, event in ipairs(events) do
  redis.call('XADD', KEYS[2], 'MAXLEN', '~', ARGV[2], '*', 'data', event)
end
return 1
