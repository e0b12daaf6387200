-- Appends an entry that needs no check, and gives its position.
-- KEYS: the log; the positions of the entry's repository, if it has one. ARGV: the entry
local position = redis.call('XLEN', KEYS[1]) + 1
redis.call('XADD', KEYS[1], position .. '-0', 'data', ARGV[1])
if KEYS[2] then redis.call('RPUSH', KEYS[2], position) end
return position
