--- Tracks runs of whole lines in buffers as the user types, and converts them to and from ranges.
local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.spans")

---@class perch.Span
---@field buf integer
---@field private mark integer
local Span = {}
Span.__index = Span

--- Returns the lines that a range touches. An empty range touches its own line.
---@param range lsp.Range
---@return perch.Lines
function M.lines(range)
  local first, ending = range.start.line + 1, range["end"]
  return { first, math.max(first, ending.line + math.min(ending.character, 1)) }
end

--- Returns the range of whole lines, which is the same in every position encoding.
---@param lines perch.Lines
---@return lsp.Range
function M.range(lines)
  return {
    start = { line = lines[1] - 1, character = 0 },
    ["end"] = { line = lines[2], character = 0 },
  }
end

--- Starts tracking some lines. A line that is opened above or below them stays outside.
---@param buf integer
---@param lines perch.Lines
---@return perch.Span
function M.track(buf, lines)
  local count = vim.api.nvim_buf_line_count(buf)
  local mark = vim.api.nvim_buf_set_extmark(buf, NAMESPACE, math.min(lines[1], count) - 1, 0, {
    end_row = math.min(lines[2], count),
  })
  return setmetatable({ buf = buf, mark = mark }, Span)
end

--- Returns where the lines are now. If they were all deleted, that is the line after them.
---@return perch.Lines
function Span:lines()
  local row, _, details =
    unpack(vim.api.nvim_buf_get_extmark_by_id(self.buf, NAMESPACE, self.mark, { details = true }))
  local count = vim.api.nvim_buf_line_count(self.buf)
  local first = math.min(row + 1, count)
  local last = details and details.end_row + math.min(details.end_col, 1) or first
  return { first, math.max(first, math.min(last, count)) }
end

---@param lines perch.Lines
---@return boolean
function Span:overlaps(lines)
  local own = self:lines()
  return own[1] <= lines[2] and own[2] >= lines[1]
end

function Span:release()
  if vim.api.nvim_buf_is_valid(self.buf) then
    vim.api.nvim_buf_del_extmark(self.buf, NAMESPACE, self.mark)
  end
end

return M
