--- Answers `perch/editor/imports` with the edits that other servers want made before a move.
local client = require("perch.client")
local positions = require("perch.lsp_bridge.positions")
local servers = require("perch.lsp_bridge.servers")

local M = {}

local METHOD = "workspace/willRenameFiles"
local DEADLINE_MS = 5000

--- Returns the text edits of a workspace edit, with ranges in Perch's encoding.
---@param edit lsp.WorkspaceEdit
---@param encoding perch.Encoding that of its ranges
---@return table[]? edits nil if it also creates, moves or deletes files
function M.text_edits(edit, encoding)
  local converter, edits = positions.converter(), {}
  local changes = edit.documentChanges or {}
  for uri, in_file in vim.spairs(not edit.documentChanges and edit.changes or {}) do
    table.insert(changes, { textDocument = { uri = uri }, edits = in_file })
  end
  for _, change in ipairs(changes) do
    if change.kind then
      return nil
    end
    local uri = change.textDocument.uri
    for _, one in ipairs(change.edits) do
      local range = converter:range(uri, one.range, encoding, assert(client.get()).offset_encoding)
      table.insert(edits, { uri = uri, range = range, newText = one.newText })
    end
  end
  return edits
end

--- Returns the edits of the first server that has any. Two servers' edits would overlap.
---@async
---@param params { oldUri: string, newUri: string }
function M.answer(params)
  local deadline, failure = vim.uv.now() + DEADLINE_MS, nil
  for _, server in ipairs(vim.lsp.get_clients()) do
    if vim.tbl_get(server.server_capabilities, "workspace", "fileOperations", "willRename") then
      local reply, failed
      server:request(METHOD, { files = { params } }, function(problem, result)
        reply, failed = result or {}, problem
      end)
      servers.wait(deadline, function()
        return reply ~= nil
      end)
      local edits = M.text_edits(reply or {}, server.offset_encoding)
      if edits and edits[1] then
        return { edits = edits }
      elseif failed or not reply then
        failure = ("%s: %s"):format(server.name, failed and failed.message or "no answer in time")
      end
    end
  end
  if failure then
    return servers.failure(failure)
  end
  return { edits = {} }
end

return M
