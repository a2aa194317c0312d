--- Reads text from a terminal buffer, with the lines that the terminal broke joined again.
local M = {}

local MAX_ROWS, MAX_BYTES = 1000, 64 * 1024

--- Returns a terminal's columns, which are those of its widest window, or nil if it is hidden.
---@param buf integer
---@return integer?
function M.width(buf)
  return vim.iter(vim.fn.win_findbuf(buf)):fold(nil, function(widest, win)
    local info = vim.fn.getwininfo(win)[1]
    local is_real = info and vim.fn.win_gettype(win) ~= "autocmd"
    return is_real and math.max(widest or 0, info.width - info.textoff) or widest
  end)
end

--- Returns the number of a buffer's last line that isn't blank, or 0.
---@param buf integer
---@return integer
function M.last_line(buf)
  local line = vim.api.nvim_buf_line_count(buf)
  while line > 0 and not vim.fn.getbufoneline(buf, line):find("%S") do
    line = line - 1
  end
  return line
end

--- Returns the text between two places, or its end if it is long. A row that fills the width is
--- joined with the next, since the server can't recognise a secret that is broken in two.
---@param buf integer
---@param from [integer, integer] a line from 1, and the number of screen cells before it
---@param to [integer, integer] the same; it is not included
---@param width? integer
---@return string
function M.text(buf, from, to, width)
  local first = math.max(from[1], to[1] - MAX_ROWS)
  local lines, line = {}, ""
  for number, row in ipairs(vim.fn.getbufline(buf, first, to[1])) do
    local is_full = vim.api.nvim_strwidth(row) == width
    if first + number - 1 == to[1] then
      row = vim.fn.matchstr(row, ([[^.*\%%<%dv]]):format(to[2] + 2))
    end
    if first + number - 1 == from[1] then
      row = vim.fn.matchstr(row, ([[\%%>%dv.*]]):format(from[2]))
    end
    line = line .. row
    if not is_full then
      lines[#lines + 1], line = line:match("^(.*%S)") or "", ""
    end
  end
  local text = table.concat(lines, "\n") .. "\n" .. line
  if #text > MAX_BYTES then
    local cut = #text - MAX_BYTES + 1
    text = text:sub(cut + vim.str_utf_start(text, cut)):gsub("^[^\n]*\n(.)", "%1")
  end
  return text:match("^(.*%S)") or ""
end

return M
