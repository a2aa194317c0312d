--- Amounts and times, in words.
local M = {}

---@param count integer
---@return string
function M.tokens(count)
  if count >= 1e6 then
    return ("%.1fM"):format(count / 1e6)
  end
  return count >= 1000 and ("%.1fk"):format(count / 1000) or tostring(count)
end

---@param amount? number
---@return string? text nil where the price is unknown
function M.dollars(amount)
  return amount and (amount > 0 and amount < 0.1 and "$%.4f" or "$%.2f"):format(amount)
end

--- Facts in a row, without those that are nil, false or empty.
---@param ... string|false|nil
---@return string
function M.join(...)
  local facts = {}
  for place = 1, select("#", ...) do
    local fact = select(place, ...)
    facts[#facts + 1] = fact and fact ~= "" and fact or nil
  end
  return table.concat(facts, " · ")
end

--- An ISO 8601 time, as `os.time` counts.
---@param time string
---@return integer?
local function parse(time)
  local year, month, day, hour, min, sec = time:match("^(%d+)-(%d+)-(%d+)T(%d+):(%d+):(%d+)")
  if not year then
    return nil
  end
  local sign, hours, minutes = time:match("([+-])(%d%d):(%d%d)$")
  local offset = sign and (sign .. "60") * (hours * 60 + minutes) or 0
  -- Both are UTC read as local standard time, so the error is the same in each.
  local past = { year = year, month = month, day = day, hour = hour, min = min, sec = sec }
  past.isdst = false
  local now = os.time()
  return now - os.time(os.date("!*t", now) --[[@as osdateparam]]) + os.time(past) - offset
end

--- How long ago an ISO 8601 time was.
---@param time string
---@return string
function M.age(time)
  local seconds = os.time() - (parse(time) or os.time())
  for _, unit in ipairs({ { 86400, "d" }, { 3600, "h" }, { 60, "min" } }) do
    if seconds >= unit[1] then
      return ("%d %s ago"):format(math.floor(seconds / unit[1]), unit[2])
    end
  end
  return "just now"
end

--- An ISO 8601 time by the local clock, to the minute.
---@param time string
---@return string
function M.local_time(time)
  local seconds = parse(time)
  return seconds and os.date("%Y-%m-%d %H:%M", seconds) --[[@as string]] or time
end

return M
