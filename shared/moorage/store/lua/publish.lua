-- ARGV: the lease's token, the epoch, its phase from now on, then kind, key and value of each change.
local state = fenced(ARGV[1], ARGV[2])
if not state then return false end
local changes = {}
for i = 4, #ARGV, 3 do changes[#changes + 1] = {ARGV[i], ARGV[i + 1], ARGV[i + 2]} end
commit(state, changes)
if state.phase ~= ARGV[3] then redis.call('HSET', META, 'phase', ARGV[3]) end
return 1
