-- Writes and removes grants, all or none.
-- ARGV: the epoch and the sequence number that the decision saw, the call's stamp, whether to
-- compare ('1' or '0'), then kind, key and value of each grant.
-- A write that is not compared takes no room, or restores what Redis lost, so it cannot conflict.
local seen, attempt, compare = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4] == '1'
local state = current()
if not state or state.epoch ~= ARGV[1] then return {'lost', {}} end

-- An outcome, with the entries after the last that the caller has seen.
local function answer(outcome)
  if seen < 0 then return {outcome, {}} end
  return {outcome, redis.call('XRANGE', STREAM, string.format('%d-0', seen + 1), '+', 'COUNT', 512)}
end

if compare and state.phase ~= 'open' then return answer('settling') end
if compare and state.granted > seen then return answer('conflict') end
local changes = {}
for i = 5, #ARGV, 3 do
  local old = redis.call('HGET', PREFIX .. ARGV[i], ARGV[i + 1])
  if attempt_of(old) > attempt then return answer('superseded') end
  if (old or 'null') ~= ARGV[i + 2] then changes[#changes + 1] = {ARGV[i], ARGV[i + 1], ARGV[i + 2]} end
end
commit(state, changes)
if compare or seen < 0 then redis.call('HSET', META, 'granted', state.seq) end
return answer('written')
