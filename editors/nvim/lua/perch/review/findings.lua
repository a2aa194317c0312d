--- Lists and dismisses the findings of `/review`, which the server publishes as diagnostics.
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
