-- Loads, touches and swaps a batch of records. `script.rs` describes the arguments and replies,
-- and `layout.rs` the header. Lua hashes every string that it sees, so this reads only headers
-- unless the caller needs a value.

local KEYS, ARGV, call, try, decode = KEYS, ARGV, redis.call, redis.pcall, struct.unpack

local TOUCH, PUT, DELETE, PATCH = 1, 2, 3, 4
local DAY = 86400000
-- A stamp is a header's magic, format and version, as two numbers.
local ABSENT, VERSION_ZERO = 0, 0xf55301000000

-- A key of another type counts as an empty string, which is a damaged record.
local function fetch(key)
  local value = try('GET', key)
  if type(value) ~= 'table' then return value end
  if not value.err:find('WRONGTYPE') then error(value) end
  return ''
end

local function is_damaged(value)
  local format = value:sub(1, 2) == '\245S' and value:byte(3) or 0
  if format ~= 1 then return format < 1 end
  return #value < 21 or decode('>I4', value, 18) ~= #value - 21
end

local plan, at, argument, replies = ARGV[1], 1, 2, {}

for i = 1, #plan / 25 do
  local key = KEYS[i]
  local action, index, high, low, untouched_since, access
  action, index, high, low, untouched_since, access, at = decode('>BBI6I5I6I6', plan, at)

  local id, due, value, ttl, offset, far
  if index > 0 then id, due, argument = ARGV[argument], ARGV[argument + 1], argument + 2 end
  if action == PUT then value, ttl, argument = ARGV[argument], ARGV[argument + 1], argument + 2 end
  if action == PATCH then
    value, offset, argument = ARGV[argument], ARGV[argument + 1], argument + 2
    if offset ~= '' then far, argument = ARGV[argument], argument + 1 end
  end

  local met, header, accessed, created, found = false, nil, 0, false, nil
  if high ~= ABSENT then
    header = try('GETRANGE', key, '0', '16')
    if #header == 17 then
      local stored_high, stored_low
      stored_high, stored_low, accessed = decode('>I6I5I6', header)
      met = stored_high == high and stored_low == low and accessed <= untouched_since
    end
  elseif action == PUT then
    if ttl == '' then
      created = call('SET', key, value, 'NX')
    else
      created = call('SET', key, value, 'NX', 'PX', ttl)
    end
    met = created
  end
  if not met then
    found, header, accessed = fetch(key), nil, 0
    if found then
      met = high == VERSION_ZERO and low == 0 and is_damaged(found)
    else
      met = high == ABSENT and action == DELETE
    end
  end

  -- The index alone can refuse, and then nothing may have changed.
  local indexed = 0
  if met and index > 0 then
    if action == PUT then
      indexed = try('ZADD', KEYS[index], due, id)
    elseif action == TOUCH then
      indexed = try('ZADD', KEYS[index], 'GT', due, id)
    else
      indexed = try('ZREM', KEYS[index], id)
    end
  end

  if not met then
    replies[i] = found
  elseif indexed ~= 0 and indexed ~= 1 then
    if created then call('DEL', key) end
    replies[i] = indexed
  elseif action == TOUCH then
    if access > accessed and header then
      call('SETRANGE', key, '11', plan:sub(at - 6, at - 1))
      accessed = access
    end
    -- The settings may have lengthened the session's life since its time to live was set.
    if due then call('PEXPIREAT', key, string.format('%.0f', due + DAY), 'GT') end
    replies[i] = accessed
  elseif action == PATCH and call('SETRANGE', key, '0', value) - 21 ~= decode('>I4', value, 18) then
    -- The value was cut behind its header. It stays damaged, and is not padded to look whole.
    replies[i] = ''
  else
    if action == DELETE then
      -- WAIT covers earlier writes only if this one reaches the replicas, which a no-op does not.
      if high == ABSENT then call('SET', key, '') end
      call('DEL', key)
    elseif not created then
      if action == PATCH then
        if far then call('SETRANGE', key, offset, far) end
      elseif ttl == '' then
        call('SET', key, value)
      else
        call('SET', key, value, 'PX', ttl)
      end
      if accessed > access then call('SETRANGE', key, '11', header:sub(12)) end
    end
    replies[i] = 0
  end
end

return replies
