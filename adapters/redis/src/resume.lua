#!lua flags=no-writes
-- Lists the due entries of an index that sort after one which may be gone by now.

local index, by, limit, score, member = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]

-- Lua's own `>` follows the locale, and Redis sorts by bytes.
local function follows(a, b)
  for i = 1, #a do
    local x, y = a:byte(i), b:byte(i) or -1
    if x ~= y then return x > y end
  end
  return false
end

-- Any number of entries may share a score, so search among those by rank.
local low = redis.call('ZCOUNT', index, '-inf', '(' .. score)
local high = redis.call('ZCOUNT', index, '-inf', score)
while low < high do
  local middle = math.floor((low + high) / 2)
  if follows(redis.call('ZRANGE', index, middle, middle)[1], member) then
    high = middle
  else
    low = middle + 1
  end
end

local stop = math.min(low + limit, redis.call('ZCOUNT', index, '-inf', by))
if stop <= low then return {} end
return redis.call('ZRANGE', index, low, stop - 1, 'WITHSCORES')
