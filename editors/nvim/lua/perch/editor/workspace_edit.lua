--- Answers `workspace/applyEdit`. Neovim's own handler says "applied" to edits that it skipped.
local buffers = require("perch.editor.buffers")
local client = require("perch.client")
local documents = require("perch.editor.documents")
local files = require("perch.editor.files")
local text = require("perch.editor.text")

local M = {}

local CHANGED = "%s has changed since Perch read it."

---@param uri string
---@param digest string
local function check_digest(uri, digest)
  local path = vim.uri_to_fname(uri)
  -- Loading a file that the edit is about to create would leave Neovim sure that it isn't there.
  local buf = buffers.find(path) or (vim.uv.fs_stat(path) and buffers.load(path))
  if text.digest(buf and text.join(text.of(buf)) or "") ~= digest then
    files.refuse(CHANGED, path)
  end
end

--- The buffer's content after a change. Fails if the buffer can't take it.
---@param buf integer
---@param change lsp.TextDocumentEdit
---@return string
local function outcome(buf, change)
  local path = vim.api.nvim_buf_get_name(buf)
  if not vim.bo[buf].modifiable or vim.bo[buf].readonly then
    files.refuse("%s is read-only in the editor.", path)
  end
  local content = text.apply_edits(text.of(buf), change.edits, assert(client.get()).offset_encoding)
  local encoding = vim.bo[buf].fileencoding
  if encoding ~= "" and not encoding:match("^u[tc][fs]") then
    local stored = vim.iconv(content, "utf-8", encoding)
    if not stored or vim.iconv(stored, encoding, "utf-8") ~= content then
      files.refuse("%s is in " .. encoding .. ", which can't hold the new text.", path)
    end
  end
  return content
end

---@param change lsp.TextDocumentEdit
---@param arriving table<string, true> the URIs that earlier changes create
---@return fun()
local function prepare_text(change, arriving)
  local document = change.textDocument
  local path = vim.uri_to_fname(document.uri)
  if not arriving[document.uri] then
    local open = buffers.find(path)
    if document.version and document.version ~= (open and documents.version(open)) then
      files.refuse(CHANGED, path)
    elseif not open and vim.fn.filereadable(path) == 0 then
      files.refuse("%s can't be read.", path)
    end
    outcome(buffers.load(path), change)
  end
  return function()
    local buf = buffers.load(path)
    text.write(buf, outcome(buf, change))
  end
end

---@class perch.ApplyEditParams: lsp.ApplyWorkspaceEditParams
---@field perch? { expected: table<string, string> }

--- Checks every change before it makes the first.
---@param params perch.ApplyEditParams
local function apply(params)
  if not params.edit.documentChanges then
    error("The edit has no documentChanges.", 0)
  end
  for uri, digest in pairs(vim.tbl_get(params, "perch", "expected") or {}) do
    check_digest(uri, digest)
  end
  local steps, arriving = {}, {}
  for index, change in ipairs(params.edit.documentChanges) do
    steps[index] = change.kind and files[change.kind](change)
      or prepare_text(change --[[@as lsp.TextDocumentEdit]], arriving)
    if change.kind == "create" or change.kind == "rename" then
      arriving[change.newUri or change.uri] = true
    end
  end
  for _, step in ipairs(steps) do
    step()
  end
end

---@param params perch.ApplyEditParams
---@return lsp.ApplyWorkspaceEditResult
function M.apply(params)
  documents.flush() -- typing that the server hasn't heard of makes its version stale
  local applied, problem = pcall(apply, params)
  documents.flush()
  return { applied = applied, failureReason = problem }
end

return M
