-- KEYS: the log. ARGV: positions
local entries = {}
for index, position in ipairs(ARGV) do
  entries[index] = redis.call('XRANGE', KEYS[1], position .. '-0', position .. '-0')[1][2][2]
end
return entries
