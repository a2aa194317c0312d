--- Paths as people and models write them.
local client = require("perch.client")

local M = {}

--- The file that an argument of `:Perch` names. It is first taken as it stands, since a backslash
--- escapes a space in one path and parts the folders of another.
---@param argument string
---@return string? path nil unless it can be read
function M.from_argument(argument)
  local path = vim.fn.fnamemodify(argument, ":p")
  if not vim.uv.fs_stat(path) then
    path = vim.fn.fnamemodify(vim.fn.expandcmd(argument), ":p")
  end
  return vim.fn.filereadable(path) == 1 and path or nil
end

--- The whole of a path that may start at the root.
---@param path string
---@return string
function M.from_root(path)
  return vim.fn.isabsolutepath(path) == 1 and vim.fs.abspath(path)
    or vim.fs.joinpath(client.root(), path)
end

--- The file that the text under the cursor names, as in `cart.py:12`.
---@return { path: string, line?: integer }?
function M.under_cursor()
  local name = vim.fn.expand("<cfile>"):gsub(":%d.*", "") -- on Windows, a name can hold a colon
  local path = M.from_root(name)
  if vim.fn.filereadable(path) == 1 then
    local rest = vim.api.nvim_get_current_line():sub(math.max(1, vim.fn.col(".") - #name))
    return { path = path, line = tonumber(rest:match(vim.pesc(name) .. ":?(%d*)") or "") }
  end
end

return M
