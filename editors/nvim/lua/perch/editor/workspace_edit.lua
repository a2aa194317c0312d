--- Handles `workspace/applyEdit`. Neovim's own handler reports skipped edits as applied.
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
  -- Don't load a file that the edit will create: Neovim would go on treating it as missing.
  local buf = buffers.find(path) or (vim.uv.fs_stat(path) and buffers.load(path))
  if text.digest(buf and text.join(text.of(buf)) or "") ~= digest then
    files.refuse(CHANGED, path)
  end
end

--- Returns a buffer's text after a change. Raises an error if it is read-only or can't encode it.
---@param buf integer
---@param change lsp.TextDocumentEdit
---@return string
local function edited_content(buf, change)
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

--- Validates a text change, and returns a function that applies it.
---@param change lsp.TextDocumentEdit
---@param created table<string, true> the URIs that earlier changes create
---@return fun()
local function prepare_text(change, created)
  local document = change.textDocument
  local path = vim.uri_to_fname(document.uri)
  if not created[document.uri] then
    local open = buffers.find(path)
    if document.version and document.version ~= (open and documents.version(open)) then
      files.refuse(CHANGED, path)
    elseif not open and vim.fn.filereadable(path) == 0 then
      files.refuse("%s can't be read.", path)
    end
    edited_content(buffers.load(path), change)
  end
  return function()
    local buf = buffers.load(path)
    text.write(buf, edited_content(buf, change))
  end
end

---@class perch.ApplyEditParams: lsp.ApplyWorkspaceEditParams
---@field perch? { expected: table<string, string> }

--- Applies a workspace edit, validating every change before it makes the first.
---@param params perch.ApplyEditParams
local function apply(params)
  if not params.edit.documentChanges then
    error("The edit has no documentChanges.", 0)
  end
  for uri, digest in pairs(vim.tbl_get(params, "perch", "expected") or {}) do
    check_digest(uri, digest)
  end
  local steps, created = {}, {}
  for index, change in ipairs(params.edit.documentChanges) do
    steps[index] = change.kind and files[change.kind](change)
      or prepare_text(change --[[@as lsp.TextDocumentEdit]], created)
    if change.kind == "create" or change.kind == "rename" then
      created[change.newUri or change.uri] = true
    end
  end
  for _, step in ipairs(steps) do
    step()
  end
end

---@param params perch.ApplyEditParams
---@return lsp.ApplyWorkspaceEditResult
function M.apply(params)
  documents.flush() -- send any typing first, so that the version check sees it
  local applied, problem = pcall(apply, params)
  documents.flush()
  return { applied = applied, failureReason = problem }
end

return M
