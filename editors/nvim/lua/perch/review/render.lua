--- How a hunk looks in a buffer. One side of it is the buffer's own lines; the other is virtual.
local block = require("perch.ui.block")

local M = {}

---@alias perch.Segment [string, boolean] text, and whether it differs from the other side

---@class perch.Side
---@field text "oldText"|"newText"
---@field parts "oldParts"|"newParts"
---@field line string the highlight group of its lines
---@field word string and of the words that differ
---@field sign [string, string]

---@type table<"old"|"new", perch.Side>
local SIDES = {
  old = {
    text = "oldText",
    parts = "oldParts",
    line = "PerchDiffDelete",
    word = "PerchDiffDeleteText",
    sign = { "-", "PerchSignDelete" },
  },
  new = {
    text = "newText",
    parts = "newParts",
    line = "PerchDiffAdd",
    word = "PerchDiffAddText",
    sign = { "+", "PerchSignAdd" },
  },
}
-- Below syntax, which keeps its colours, and below the signs of diagnostics.
local LINE_PRIORITY, WORD_PRIORITY, SIGN_PRIORITY = 40, 45, 8

--- One side of a hunk as lines of runs.
---@param hunk perch.Hunk
---@param side perch.Side
---@return perch.Segment[][]
local function runs_of(hunk, side)
  local text, parts, lines = hunk[side.text], hunk[side.parts] or {}, { {} }
  for index, part in ipairs(parts[1] and parts or { text }) do
    for number, piece in ipairs(vim.split(part, "\r?\n")) do
      if number > 1 then
        table.insert(lines, {})
      end
      table.insert(lines[#lines], { piece, index % 2 == 0 })
    end
  end
  if text == "" or vim.endswith(text, "\n") then
    table.remove(lines)
  end
  return lines
end

---@param runs perch.Segment[]
---@return string
local function join(runs)
  return table.concat(vim.tbl_map(function(run)
    return run[1]
  end, runs))
end

---@param hunk perch.Hunk
---@param side "old"|"new"
---@return string[]
function M.lines(hunk, side)
  return vim.tbl_map(join, runs_of(hunk, SIDES[side]))
end

---@class perch.Layout what a buffer's windows leave for virtual lines
---@field width number the columns after which they are broken, since Neovim doesn't wrap them
---@field gutter integer the columns before the text, or 0 where a sign can't be drawn in them

---@param buf integer
---@return perch.Layout
function M.layout(buf)
  local width, gutter = math.huge, nil
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    local info, wraps = vim.fn.getwininfo(win)[1], vim.wo[win].wrap
    -- A window of another tab hasn't been drawn, so it still lacks the column for the signs.
    if info and info.tabnr == vim.fn.tabpagenr() and vim.fn.win_gettype(win) ~= "autocmd" then
      width = wraps and math.min(width, math.max(2, info.width - info.textoff)) or width
      -- One drawing serves every window, and without 'wrap' the sign would scroll with the text.
      gutter = wraps and (gutter or info.textoff) == info.textoff and info.textoff or 0
    end
  end
  return { width = width, gutter = gutter or 0 }
end

--- Adds the screen rows of one line, with its tabs as wide as they would be in the buffer.
---@param rows table[]
---@param runs perch.Segment[]
---@param side perch.Side
---@param tabstop integer
---@param room perch.Layout
local function add_virtual(rows, runs, side, tabstop, room)
  local row, column, used, sign = {}, 0, 0, side.sign[1]
  local function finish_row()
    if room.gutter > 0 then
      table.insert(row, 1, { sign .. (" "):rep(room.gutter - 1), side.sign[2] })
    end
    table.insert(row, { (" "):rep(vim.o.columns), side.line })
    table.insert(rows, row)
    row, used, sign = {}, 0, " "
  end
  for _, run in ipairs(runs) do
    local group = run[2] and { side.line, side.word } or side.line
    local text = block.printable(run[1])
    local in_one_piece = used + #text <= room.width and not text:find("[\t\128-\255]")
    for piece in text:gmatch(in_one_piece and ".+" or ".[\128-\191]*") do
      local shown = piece == "\t" and (" "):rep(tabstop - column % tabstop) or piece
      local cells = shown:byte() < 128 and #shown or vim.api.nvim_strwidth("a" .. shown) - 1
      if used + cells > room.width then
        finish_row()
      end
      if row[1] and row[#row][2] == group then
        row[#row][1] = row[#row][1] .. shown
      else
        table.insert(row, { shown, group })
      end
      column, used = column + cells, used + cells
    end
  end
  finish_row()
end

---@param buf integer
---@param namespace integer
---@param spot perch.HunkRegion
---@param side perch.Side
local function draw_real(buf, namespace, spot, side)
  vim.api.nvim_buf_set_extmark(buf, namespace, spot.first, 0, {
    end_row = spot.stop,
    hl_group = side.line,
    hl_eol = true,
    priority = LINE_PRIORITY,
  })
  vim.api.nvim_buf_set_extmark(buf, namespace, spot.first, 0, {
    end_row = spot.stop - 1,
    sign_text = side.sign[1],
    sign_hl_group = side.sign[2],
    priority = SIGN_PRIORITY,
  })
  local lines = vim.api.nvim_buf_get_lines(buf, spot.first, spot.stop, false)
  for number, runs in ipairs(runs_of(spot.hunk, side)) do
    local column = 0
    for _, run in ipairs(join(runs) == lines[number] and runs or {}) do
      if run[2] then
        vim.api.nvim_buf_set_extmark(buf, namespace, spot.first + number - 1, column, {
          end_col = column + #run[1],
          hl_group = side.word,
          priority = WORD_PRIORITY,
        })
      end
      column = column + #run[1]
    end
  end
end

--- Draws a hunk, with the old lines above the new ones.
---@param buf integer
---@param namespace integer
---@param spot perch.HunkRegion
---@param room perch.Layout
---@return integer rows how many virtual rows it put above the buffer's first line
function M.draw(buf, namespace, spot, room)
  local count, rows = vim.api.nvim_buf_line_count(buf), {}
  local other = SIDES[spot.buffer_side == "old" and "new" or "old"]
  if spot.note then
    vim.api.nvim_buf_set_extmark(buf, namespace, math.min(spot.first, count - 1), 0, {
      virt_text = { spot.note },
      hl_mode = "combine",
    })
  end
  if spot.hidden then
    return 0
  end
  for _, runs in ipairs(runs_of(spot.hunk, other)) do
    add_virtual(rows, runs, other, vim.bo[buf].tabstop, room)
  end
  local has_lines = spot.stop > spot.first
  if has_lines then
    draw_real(buf, namespace, spot, SIDES[spot.buffer_side])
  end
  local above = spot.first < count and not (has_lines and spot.buffer_side == "old")
  vim.api.nvim_buf_set_extmark(buf, namespace, above and spot.first or spot.stop - 1, 0, {
    virt_lines = rows,
    virt_lines_above = above,
    virt_lines_leftcol = room.gutter > 0,
    virt_lines_overflow = "scroll",
    sign_text = not has_lines and (above and "‾" or "_") or nil,
    sign_hl_group = not has_lines and other.sign[2] or nil,
    priority = SIGN_PRIORITY,
  })
  return above and spot.first == 0 and #rows or 0
end

return M
