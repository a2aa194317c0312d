--- Defers work while the command-line window is open, since it forbids changing windows or buffers.
local M = {}

--- Runs `action` now, or as soon as the command-line window has closed.
---@param action fun()
function M.when_closed(action)
  if vim.fn.getcmdwintype() == "" then
    return action()
  end
  vim.api.nvim_create_autocmd("CmdwinLeave", {
    once = true,
    callback = vim.schedule_wrap(function()
      M.when_closed(action)
    end),
  })
end

return M
