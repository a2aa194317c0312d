--- Keeps the open files of a worktree up to date. Its chat writes them on disk, not in buffers.
local buffers = require("perch.editor.buffers")
local conflicts = require("perch.editor.conflicts")

local M = {}

--- Rereads the worktree's buffers whose files have changed, unless they have unsaved text.
---@param uri string the worktree's folder
function M.reload(uri)
  local stale = {}
  for buf in pairs(buffers.under(vim.uri_to_fname(uri))) do
    if not (vim.bo[buf].modified or conflicts.has_same_content(buf)) then
      table.insert(stale, vim.uri_from_bufnr(buf))
    end
  end
  if stale[1] then
    buffers.reload({ uris = stale })
  end
end

return M
