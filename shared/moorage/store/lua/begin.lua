-- A new leader continues the epoch if it is intact, and otherwise starts the one it proposes.
-- ARGV: the lease's token, a new epoch.
if redis.call('GET', PREFIX .. 'leader:watcher') ~= ARGV[1] then return false end
local state = current()
if state then return {state.epoch, state.seq, state.phase} end
redis.call('UNLINK', STREAM)
redis.call('HSET', META, 'epoch', ARGV[2], 'server', server_id(), 'phase', 'listing', 'seq', 0, 'granted', 0)
return {ARGV[2], 0, 'listing'}
