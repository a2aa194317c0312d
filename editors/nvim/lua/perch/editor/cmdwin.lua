--- The command-line window, which allows no change of windows or buffers while it is open.
local M = {}

--- Acts now, or once that window has closed.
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
