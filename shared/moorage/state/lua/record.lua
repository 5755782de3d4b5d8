-- Compare and append: records the outcome of one attempt to place a pod, in place of the last.
-- ARGV: the epoch and the sequence number that the decision saw, the pod's UID, the attempt's stamp,
-- then its hold and its wait, at least one of which is 'null'.
-- A sequence number of -1 writes back what Redis lost: that was granted already, so it cannot conflict.
-- Returns the outcome, and the entries that the caller has not seen.
local seen, uid, attempt = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local new = {holds = ARGV[5], waits = ARGV[6]}
local state = current()
if not state or state.epoch ~= ARGV[1] then return {'lost', {}} end

local function answer(outcome)
  if seen < 0 then return {outcome, {}} end
  return {outcome, redis.call('XRANGE', STREAM, string.format('%d-0', seen + 1), '+', 'COUNT', 512)}
end

local changes = {}
for _, kind in ipairs({'holds', 'waits'}) do
  local old = redis.call('HGET', PREFIX .. kind, uid)
  if attempt_of(old) > attempt then return answer('superseded') end
  if (old or 'null') ~= new[kind] then changes[#changes + 1] = {kind, uid, new[kind]} end
end
local grants = new.holds ~= 'null'
if grants and seen >= 0 then
  if state.phase ~= 'open' then return answer('settling') end
  if state.granted > seen then return answer('conflict') end
end
commit(state, changes)
if grants then redis.call('HSET', META, 'granted', state.seq) end
return answer('written')
