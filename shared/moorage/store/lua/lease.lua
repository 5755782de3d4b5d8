-- ARGV: the lease's name, the caller's token, what to do (take, renew or drop), milliseconds.
refuse_eviction()
local key = PREFIX .. 'leader:' .. ARGV[1]
local holder = redis.call('GET', key)
if holder ~= ARGV[2] and (holder or ARGV[3] ~= 'take') then return false end
if ARGV[3] == 'drop' then redis.call('DEL', key) else redis.call('SET', key, ARGV[2], 'PX', ARGV[4]) end
return 1
