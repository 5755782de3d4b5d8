-- Removes grants, unless a later attempt has replaced them.
-- ARGV: the lease's token, the epoch, then kind, key and attempt of each.
local state = fenced(ARGV[1], ARGV[2])
if not state then return false end
local changes = {}
for i = 3, #ARGV, 3 do
  if attempt_of(redis.call('HGET', PREFIX .. ARGV[i], ARGV[i + 1])) == tonumber(ARGV[i + 2]) then
    changes[#changes + 1] = {ARGV[i], ARGV[i + 1], 'null'}
  end
end
commit(state, changes)
return 1
