--- Lists and dismisses the findings of `/review`, which the server publishes as diagnostics.
local buffers = require("perch.editor.buffers")
local notify = require("perch.notify")

local M = {}

local SOURCE = "Perch review"

--- Puts the findings in the quickfix list, at their present lines.
function M.list()
  local found = vim.tbl_filter(function(diagnostic)
    return diagnostic.source == SOURCE
  end, vim.diagnostic.get())
  if not found[1] then
    return notify.problem("There are no findings. Send /review to look for some.")
  end
  vim.fn.setqflist({}, " ", { title = SOURCE, items = vim.diagnostic.toqflist(found) })
  vim.cmd("botright copen " .. math.max(3, math.min(#found, 10)))
end

--- Returns how far a finding's diagnostic has moved down, with the user's typing, since its card
--- was made. Of several with the same text, it takes the nearest.
---@param finding perch.Item
---@return integer
function M.lines_moved(finding)
  local path = vim.uri_to_fname(finding.uri)
  local nearest
  for _, diagnostic in ipairs(vim.diagnostic.get(buffers.find(path) or buffers.add(path))) do
    local moved = diagnostic.lnum + 1 - finding.line
    local is_same = diagnostic.source == SOURCE and diagnostic.message == finding.text
    if is_same and math.abs(moved) < math.abs(nearest or math.huge) then
      nearest = moved
    end
  end
  return nearest or 0
end

--- Asks why a finding is dismissed. Doesn't call back if the user cancels.
---@param dismiss fun(reason?: string)
function M.ask_reason(dismiss)
  vim.ui.input({ prompt = "Why dismiss it? (optional) " }, function(reason)
    if reason then
      dismiss(reason:find("%S") and vim.trim(reason) or nil)
    end
  end)
end

return M
