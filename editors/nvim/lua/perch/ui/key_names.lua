--- Names the user's own keys for subcommands, for the hints that are shown in files.
local M = {}

--- Returns the key that the user has mapped to a subcommand, if any.
---@param name string
---@return string?
function M.find(name)
  local wanted = { ("<plug>(perch-%s)"):format(name), ("<cmd>perch %s<cr>"):format(name) }
  local maps = vim.list_extend(vim.api.nvim_buf_get_keymap(0, "n"), vim.api.nvim_get_keymap("n"))
  for _, map in ipairs(maps) do
    if vim.list_contains(wanted, (map.rhs or ""):lower()) and not map.lhs:find("^<Plug>") then
      return (map.lhs:gsub(" ", "<Space>"))
    end
  end
end

--- Returns the user's key and what it does, or else the command.
---@param name string the subcommand
---@param action string
---@return string
function M.hint(name, action)
  local key = M.find(name)
  return key and ("%s %s"):format(key, action) or ":Perch " .. name
end

return M
