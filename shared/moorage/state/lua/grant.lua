-- Writes grants of any kind, all or none.
-- ARGV: the epoch and the sequence number that the decision saw, then kind, key and value of each.
local seen = tonumber(ARGV[2])
local state = current()
if not state or state.epoch ~= ARGV[1] then return {'lost', {}} end

local changes = {}
for i = 3, #ARGV, 3 do
  local old = redis.call('HGET', PREFIX .. ARGV[i], ARGV[i + 1])
  if ARGV[i + 2] ~= 'null' and attempt_of(old) > attempt_of(ARGV[i + 2]) then return answer('superseded', seen) end
  changes[#changes + 1] = {ARGV[i], ARGV[i + 1], ARGV[i + 2]}
end
return grant(state, seen, changes)
