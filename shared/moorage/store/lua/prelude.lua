-- Goes before every other script. A failing script keeps the writes it has made, so each one
-- checks first and writes last. Scripts only compare and append; all arithmetic stays in Python.
local PREFIX = 'moorage:v1:'
local META, STREAM = PREFIX .. 'meta', PREFIX .. 'changes'
local STREAM_LENGTH = 4096

-- store.py looks for this mark.
local function refuse(cause)
  error(redis.error_reply('UNSAFE ' .. cause .. '.'))
end

local function info(section, field)
  local text = redis.pcall('INFO', section)
  if type(text) ~= 'string' then refuse('it denies INFO, so a failover would go unnoticed; allow +info') end
  return string.match(text, field .. ':(%S+)') or refuse('its INFO has no ' .. field)
end

-- A restart or a failover can lose the last writes and keep the rest. Both change the run id.
local function server_id()
  return info('server', 'run_id')
end

-- This is too slow for each grant. It runs with every lease, and before and after a snapshot is loaded.
-- A volatile policy evicts only keys that expire. Those are the leases, and a leader notices their loss.
local function refuse_eviction()
  local policy = info('memory', 'maxmemory_policy')
  if policy ~= 'noeviction' and not string.find(policy, '^volatile%-') then
    redis.pcall('UNLINK', META) -- Keys may be missing already, so the epoch ends, and with it every write.
    refuse('its maxmemory-policy is ' .. policy .. ', which can evict holds; set it to noeviction')
  end
end

-- The current epoch, or nil if there is none that this server can vouch for.
local function current()
  local found = redis.call('HMGET', META, 'epoch', 'server', 'phase', 'seq', 'granted')
  if found[1] and found[2] == server_id() then
    return {epoch = found[1], phase = found[3], seq = tonumber(found[4]), granted = tonumber(found[5])}
  end
end

-- The stamp of a stored grant, or -1. Microseconds fit in a double's 53 bits.
local function attempt_of(value)
  return value and tonumber(string.match(value, '^{"attempt":(%d+)')) or -1
end

-- Writes {kind, key, value} changes to their hashes and, as one entry, to the stream.
-- The value 'null' removes. Nobody follows the stream during an epoch's first listing.
local function commit(state, changes)
  if #changes == 0 then return end
  local fields = {'epoch', state.epoch}
  for _, change in ipairs(changes) do
    local kind, key, value = change[1], change[2], change[3]
    if value == 'null' then
      redis.call('HDEL', PREFIX .. kind, key)
    else
      redis.call('HSET', PREFIX .. kind, key, value)
    end
    fields[#fields + 1] = kind .. ':' .. key
    fields[#fields + 1] = value
  end
  if state.phase ~= 'listing' then
    state.seq = redis.call('HINCRBY', META, 'seq', 1)
    redis.call('XADD', STREAM, 'MAXLEN', '~', STREAM_LENGTH, string.format('%d-0', state.seq), unpack(fields))
  end
end

-- The state, if the caller is still the leading watcher of that epoch.
local function fenced(token, epoch)
  local state = current()
  if state and state.epoch == epoch and redis.call('GET', PREFIX .. 'leader:watcher') == token then
    return state
  end
end
