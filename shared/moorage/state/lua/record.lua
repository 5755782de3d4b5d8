-- Records the outcome of one attempt to place a pod, in place of the last.
-- ARGV: the epoch and the sequence number that the decision saw, the pod's UID, the attempt's stamp,
-- then its hold and its wait, at least one of which is 'null'.
local seen, uid, attempt = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local new = {holds = ARGV[5], waits = ARGV[6]}
local state = current()
if not state or state.epoch ~= ARGV[1] then return {'lost', {}} end

local changes = {}
for _, kind in ipairs({'holds', 'waits'}) do
  local old = redis.call('HGET', PREFIX .. kind, uid)
  if attempt_of(old) > attempt then return answer('superseded', seen) end
  if (old or 'null') ~= new[kind] then changes[#changes + 1] = {kind, uid, new[kind]} end
end
if new.holds ~= 'null' then return grant(state, seen, changes) end
commit(state, changes)
return answer('written', seen)
