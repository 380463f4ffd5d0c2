-- Loads, touches and swaps a batch of records. `script.rs` describes the arguments and replies,
-- and `layout.rs` the header.

local KEYS, ARGV, call, try, decode = KEYS, ARGV, redis.call, redis.pcall, struct.unpack

local HEADER, PEEK = 21, 4096
local MAGIC_AND_FORMAT = 0xf55301
local ABSENT, VERSION = 1, 2
local TOUCH, PUT, DELETE = 1, 2, 3

local plan = ARGV[1]
local count = #plan / 23

-- One MGET costs far less than a command for each record.
local fetched = {}
if count > 1 then
  fetched = call('MGET', unpack(KEYS, 1, count))
  local strings = 0
  for i = 1, count do
    if fetched[i] then strings = strings + 1 end
  end
  -- To MGET, a key of another type looks missing.
  if strings < count and call('EXISTS', unpack(KEYS, 1, count)) > strings then fetched = {} end
end

-- The start of a value and its whole length, or false if there is none.
local function peek(key)
  local value = try('GETRANGE', key, '0', '4095')
  if type(value) == 'table' then
    if not value.err:find('WRONGTYPE') then error(value) end
    return '', 0
  end
  if value == '' and call('EXISTS', key) == 0 then return false end
  return value, #value < PEEK and #value or call('STRLEN', key)
end

local replies, changed = {}, {}
local at, last_key, last_argument = 1, count, 1

for i = 1, count do
  local key = KEYS[i]
  local expect, action, indexed, want_high, want_low, untouched_since, access
  expect, action, indexed, want_high, want_low, untouched_since, access, at =
    decode('>BBBI4I4I6I6', plan, at)

  local index, id, due, new_value, ttl
  if indexed == 1 then
    index, id, due = KEYS[last_key + 1], ARGV[last_argument + 1], ARGV[last_argument + 2]
    last_key, last_argument = last_key + 1, last_argument + 2
  end
  if action == PUT then
    new_value, ttl = ARGV[last_argument + 1], ARGV[last_argument + 2]
    last_argument = last_argument + 2
  end

  local value, length = fetched[i], nil
  if value == nil or changed[key] then
    value, length = peek(key)
  elseif value then
    length = #value
  end

  -- A damaged record has version 0 and was never accessed. A newer format meets no condition.
  local high, low, accessed, whole, newer = 0, 0, 0, false, false
  if value then
    if length >= HEADER then
      local tag, h, l, a, data_length = decode('>I3I4I4I6I4', value)
      whole = tag == MAGIC_AND_FORMAT and data_length == length - HEADER
      if whole then high, low, accessed = h, l, a end
    end
    if not whole and length >= 3 then
      local tag = decode('>I3', value)
      newer = tag > MAGIC_AND_FORMAT and tag < MAGIC_AND_FORMAT + 255
    end
  end

  local met = expect == ABSENT
  if value then
    met = expect == VERSION and high == want_high and low == want_low
      and accessed <= untouched_since and not newer
  end

  -- The index goes first: it alone can refuse, and then nothing has changed.
  local refusal
  if met and index then
    if action == PUT then
      refusal = try('ZADD', index, due, id)
    elseif action == TOUCH then
      refusal = try('ZADD', index, 'GT', due, id)
    else
      refusal = try('ZREM', index, id)
    end
  end

  if not met then
    if value and not whole and not newer then
      value = ''
    elseif value and #value < length then
      value = call('GET', key)
    end
    replies[i] = value
  elseif refusal and type(refusal) == 'table' then
    replies[i] = refusal
  elseif action == TOUCH then
    if access > accessed and whole then
      call('SETRANGE', key, '11', plan:sub(at - 6, at - 1))
      accessed, changed[key] = access, true
    end
    replies[i] = accessed
  else
    if action == DELETE then
      call('DEL', key)
    else
      if ttl == '' then call('SET', key, new_value) else call('SET', key, new_value, 'PX', ttl) end
      if accessed > access then call('SETRANGE', key, '11', value:sub(12, 17)) end
    end
    replies[i], changed[key] = 0, true
  end
end

return replies
