--- Shows messages outside the panel, with `vim.notify`.
local block = require("perch.ui.block")

local M = {}

--- Shows why something that the user just asked for failed.
---@param text string
function M.problem(text)
  vim.notify("Perch: " .. text, vim.log.levels.WARN)
end

--- Shows the failure of a request, if it failed.
---@param problem? string
function M.if_problem(problem)
  if problem then
    M.problem(problem)
  end
end

--- Shows a message that the user isn't waiting for. It is cut to one line to avoid a hit-enter
--- prompt, which would swallow a key and block every edit until then.
---@param text string
---@param level? integer
function M.background(text, level)
  local mode = vim.fn.mode()
  -- The built-in `vim.notify` would overwrite the command line or "-- INSERT --", so wait.
  local is_builtin = debug.getinfo(vim.notify, "S").source:find("vim/_", 1, true)
  if is_builtin and (mode == "c" or (mode == "i" and vim.o.showmode)) then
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
