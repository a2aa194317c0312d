--- Messages to the user outside the panel.
local block = require("perch.ui.block")

local M = {}

--- Says why something that the user just asked for failed.
---@param text string
function M.problem(text)
  vim.notify("Perch: " .. text, vim.log.levels.WARN)
end

--- Says something that the user isn't waiting for. It must not cause a hit-enter prompt, which
--- would swallow a key and hold up every edit until then, so it is cut to one line.
---@param text string
---@param level? integer
function M.background(text, level)
  local mode = vim.fn.mode()
  -- The stock notifier writes where the command line and "-- INSERT --" are.
  local stock = debug.getinfo(vim.notify, "S").source:find("vim/_", 1, true)
  if stock and (mode == "c" or (mode == "i" and vim.o.showmode)) then
    vim.api.nvim_create_autocmd("ModeChanged", {
      once = true,
      callback = vim.schedule_wrap(function()
        M.background(text, level)
      end),
    })
    return
  end
  vim.cmd.redraw() -- or this message stacks on the last one
  vim.notify(block.truncate("Perch: " .. text, vim.v.echospace), level)
end

return M
