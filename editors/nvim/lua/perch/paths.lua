--- Resolves paths that the user typed or the model wrote.
local client = require("perch.client")
local entries = require("perch.entries")

local M = {}

--- Resolves a file argument of `:Perch`. It is tried literally before it is expanded, since a
--- backslash may escape a space or, on Windows, separate folders.
---@param argument string
---@return string? path nil unless it can be read
function M.from_argument(argument)
  local path = vim.fn.fnamemodify(argument, ":p")
  if not vim.uv.fs_stat(path) then
    path = vim.fn.fnamemodify(vim.fn.expandcmd(argument), ":p")
  end
  return vim.fn.filereadable(path) == 1 and path or nil
end

--- Makes a path from the panel's chat absolute. A relative one is in the chat's worktree, if it has
--- one, or else in the project.
---@param path string
---@return string
function M.from_chat(path)
  local chat = require("perch.session").chat
  local worktree = chat and entries.get(chat.id).worktree
  return vim.fn.isabsolutepath(path) == 1 and vim.fs.abspath(path)
    or vim.fs.joinpath(worktree and vim.uri_to_fname(worktree) or client.root(), path)
end

--- Returns the file and line that the text under the cursor names, as in `cart.py:12`.
---@return { path: string, line?: integer }?
function M.under_cursor()
  local name = vim.fn.expand("<cfile>"):gsub(":%d.*", "") -- on Windows, a name can hold a colon
  local path = M.from_chat(name)
  if vim.fn.filereadable(path) == 1 then
    local rest = vim.api.nvim_get_current_line():sub(math.max(1, vim.fn.col(".") - #name))
    return { path = path, line = tonumber(rest:match(vim.pesc(name) .. ":?(%d*)") or "") }
  end
end

return M
