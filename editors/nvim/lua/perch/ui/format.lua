--- Formats statuses, token counts, costs and times for display.
local M = {}

--- Returns the server's wording of an item's status, or the raw value from a server that has none.
---@param item perch.Item
---@return string
function M.status(item)
  return item.statusText or item.stopReason or item.status or ""
end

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

--- Joins the arguments with " · ", skipping those that are nil, false or empty.
---@param ... string|false|nil
---@return string
function M.join(...)
  local parts = {}
  for index = 1, select("#", ...) do
    local part = select(index, ...)
    parts[#parts + 1] = part and part ~= "" and part or nil
  end
  return table.concat(parts, " · ")
end

--- Converts an ISO 8601 time to a timestamp like that of `os.time`.
---@param time string
---@return integer?
local function parse(time)
  local year, month, day, hour, min, sec = time:match("^(%d+)-(%d+)-(%d+)T(%d+):(%d+):(%d+)")
  if not year then
    return nil
  end
  local sign, hours, minutes = time:match("([+-])(%d%d):(%d%d)$")
  local offset = sign and (sign .. "60") * (hours * 60 + minutes) or 0
  -- `os.time` reads both UTC times below as local standard time, so the two errors cancel.
  local past = { year = year, month = month, day = day, hour = hour, min = min, sec = sec }
  past.isdst = false
  local now = os.time()
  return now - os.time(os.date("!*t", now) --[[@as osdateparam]]) + os.time(past) - offset
end

--- Formats how long ago an ISO 8601 time was, such as "3 h ago".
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

--- Puts a daily cron schedule into words. Any other is shown as it is.
---@param cron string
---@return string
function M.schedule(cron)
  local minute, hour = cron:match("^(%d+) (%d+) %* %* %*$")
  return minute and ("every day at %02d:%02d"):format(hour, minute)
    or "on the cron schedule " .. cron
end

--- Formats an ISO 8601 time in the local time zone, to the minute.
---@param time string
---@return string
function M.local_time(time)
  local seconds = parse(time)
  return seconds and os.date("%Y-%m-%d %H:%M", seconds) --[[@as string]] or time
end

return M
