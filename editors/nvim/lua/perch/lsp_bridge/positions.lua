--- Converts positions from one server's position encoding to another's.
local buffers = require("perch.editor.buffers")

local M = {}

---@alias perch.Encoding "utf-8"|"utf-16"|"utf-32"

---@class perch.Converter
---@field private files table<string, string[]> a cache of each file's lines, by URI
local Converter = {}
Converter.__index = Converter

---@return perch.Converter
function M.converter()
  return setmetatable({ files = {} }, Converter)
end

---@param uri string
---@return string[]
local function read(uri)
  local path = vim.uri_to_fname(uri)
  local buf = buffers.find(path)
  return buf and vim.api.nvim_buf_get_lines(buf, 0, -1, true)
    or vim.fn.filereadable(path) == 1 and vim.fn.readfile(path)
    or {}
end

---@param uri string
---@param position lsp.Position
---@param from perch.Encoding
---@param to perch.Encoding
---@return lsp.Position
function Converter:position(uri, position, from, to)
  if from == to or position.character == 0 then
    return position
  end
  self.files[uri] = self.files[uri] or read(uri)
  local line = self.files[uri][position.line + 1] or ""
  local byte = vim.str_byteindex(line, from, position.character, false)
  return { line = position.line, character = vim.str_utfindex(line, to, byte, false) }
end

---@param uri string
---@param range lsp.Range
---@param from perch.Encoding
---@param to perch.Encoding
---@return lsp.Range
function Converter:range(uri, range, from, to)
  return {
    start = self:position(uri, range.start, from, to),
    ["end"] = self:position(uri, range["end"], from, to),
  }
end

return M
