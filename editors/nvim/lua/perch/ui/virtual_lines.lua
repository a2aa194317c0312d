--- Shows a few sentences below a line of a file, as virtual lines.
local block = require("perch.ui.block")
local render = require("perch.review.render")

local M = {}

local BAR = "▎ "
local MAX_WIDTH, MAX_ROWS = 100, 12

--- Breaks text into rows at spaces, since Neovim doesn't wrap virtual lines.
---@param text string
---@param width integer
---@return string[]
local function wrap(text, width)
  local rows = {}
  for _, line in ipairs(block.split(text)) do
    local row = ""
    -- Mark the space in a command with a control character, so that no row ends there.
    local marked = block.printable((line:gsub("\t", "  "))):gsub(":Perch ", ":Perch\1")
    for piece in marked:gmatch("%s*%S+") do
      local word = piece:gsub("\1", " ")
      if row ~= "" and vim.fn.strdisplaywidth(row .. word) > width then
        table.insert(rows, row)
        row, word = "", vim.trim(word)
      end
      row = row .. word
    end
    table.insert(rows, row)
  end
  return rows
end

--- Returns the columns that a buffer's narrowest window in this tab has for text.
---@param buf integer
---@return integer
local function width_of(buf)
  local win = vim.fn.bufwinid(buf)
  local shown = win ~= -1 and vim.fn.winwidth(win) - vim.fn.getwininfo(win)[1].textoff
  return math.floor(math.min(render.layout(buf).width, shown or MAX_WIDTH, MAX_WIDTH))
end

---@param buf integer
---@param namespace integer
---@param line integer 1-based
---@param bar string the highlight group of the bar at the left
---@param paragraphs perch.Chunk[] a long one is cut
function M.draw(buf, namespace, line, bar, paragraphs)
  local rows, width = {}, width_of(buf) - 4 -- the bar, and a sign column that may yet appear
  for _, paragraph in ipairs(paragraphs) do
    local wrapped = wrap(paragraph[1], width)
    if #wrapped > MAX_ROWS then
      wrapped[MAX_ROWS] = ("… and %d more lines"):format(#wrapped - MAX_ROWS + 1)
    end
    for _, text in ipairs(vim.list_slice(wrapped, 1, MAX_ROWS)) do
      table.insert(rows, { { BAR, bar }, { text, paragraph[2] } })
    end
  end
  vim.api.nvim_buf_set_extmark(buf, namespace, line - 1, 0, { virt_lines = rows })
end

return M
