--- Draws a hunk in a buffer. One side is the buffer's own lines, and the other is virtual lines.
local block = require("perch.ui.block")

local M = {}

---@alias perch.Segment [string, boolean] text, and whether it differs from the other side

---@class perch.Side
---@field text "oldText"|"newText"
---@field parts "oldParts"|"newParts"
---@field line string the highlight group of its lines
---@field word string the highlight group of the words that differ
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
-- Lower than syntax highlighting, which keeps its colours, and than the signs of diagnostics.
local LINE_PRIORITY, WORD_PRIORITY, SIGN_PRIORITY = 40, 45, 8

--- Splits one side of a hunk into lines, and each line into changed and unchanged segments.
---@param hunk perch.Hunk
---@param side perch.Side
---@return perch.Segment[][]
local function segments_of(hunk, side)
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

---@param segments perch.Segment[]
---@return string
local function join(segments)
  return table.concat(vim.tbl_map(function(segment)
    return segment[1]
  end, segments))
end

---@param hunk perch.Hunk
---@param side "old"|"new"
---@return string[]
function M.lines(hunk, side)
  return vim.tbl_map(join, segments_of(hunk, SIDES[side]))
end

---@class perch.Layout the space that a buffer's windows have for virtual lines
---@field width number the column at which to break them, since Neovim doesn't wrap virtual lines
---@field gutter integer the columns before the text, or 0 where a sign can't be drawn in them

---@param buf integer
---@return perch.Layout
function M.layout(buf)
  local width, gutter = math.huge, nil
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    local info, wraps = vim.fn.getwininfo(win)[1], vim.wo[win].wrap
    -- Skip other tabs' windows: they haven't been redrawn, so they still lack the sign column.
    if info and info.tabnr == vim.fn.tabpagenr() and vim.fn.win_gettype(win) ~= "autocmd" then
      width = wraps and math.min(width, math.max(2, info.width - info.textoff)) or width
      -- All windows share the virtual lines, and without 'wrap' a sign would scroll with the text.
      gutter = wraps and (gutter or info.textoff) == info.textoff and info.textoff or 0
    end
  end
  return { width = width, gutter = gutter or 0 }
end

--- Appends the screen rows of one virtual line, with tabs expanded as they are in the buffer.
---@param rows table[]
---@param segments perch.Segment[]
---@param side perch.Side
---@param tabstop integer
---@param layout perch.Layout
local function add_virtual_rows(rows, segments, side, tabstop, layout)
  local row, column, used, sign = {}, 0, 0, side.sign[1]
  local function finish_row()
    if layout.gutter > 0 then
      table.insert(row, 1, { sign .. (" "):rep(layout.gutter - 1), side.sign[2] })
    end
    table.insert(row, { (" "):rep(vim.o.columns), side.line })
    table.insert(rows, row)
    row, used, sign = {}, 0, " "
  end
  for _, segment in ipairs(segments) do
    local group = segment[2] and { side.line, side.word } or side.line
    local text = block.printable(segment[1])
    local in_one_piece = used + #text <= layout.width and not text:find("[\t\128-\255]")
    for piece in text:gmatch(in_one_piece and ".+" or ".[\128-\191]*") do
      local shown = piece == "\t" and (" "):rep(tabstop - column % tabstop) or piece
      local cells = shown:byte() < 128 and #shown or vim.api.nvim_strwidth("a" .. shown) - 1
      if used + cells > layout.width then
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
---@param region perch.HunkRegion
---@param side perch.Side
local function highlight_buffer_lines(buf, namespace, region, side)
  vim.api.nvim_buf_set_extmark(buf, namespace, region.first, 0, {
    end_row = region.stop,
    hl_group = side.line,
    hl_eol = true,
    priority = LINE_PRIORITY,
  })
  vim.api.nvim_buf_set_extmark(buf, namespace, region.first, 0, {
    end_row = region.stop - 1,
    sign_text = side.sign[1],
    sign_hl_group = side.sign[2],
    priority = SIGN_PRIORITY,
  })
  local lines = vim.api.nvim_buf_get_lines(buf, region.first, region.stop, false)
  for number, segments in ipairs(segments_of(region.hunk, side)) do
    local column = 0
    for _, segment in ipairs(join(segments) == lines[number] and segments or {}) do
      if segment[2] then
        vim.api.nvim_buf_set_extmark(buf, namespace, region.first + number - 1, column, {
          end_col = column + #segment[1],
          hl_group = side.word,
          priority = WORD_PRIORITY,
        })
      end
      column = column + #segment[1]
    end
  end
end

--- Draws a hunk, with the old lines above the new ones.
---@param buf integer
---@param namespace integer
---@param region perch.HunkRegion
---@param layout perch.Layout
---@return integer rows how many virtual rows it put above the buffer's first line
function M.draw(buf, namespace, region, layout)
  local count, rows = vim.api.nvim_buf_line_count(buf), {}
  local other = SIDES[region.buffer_side == "old" and "new" or "old"]
  if region.note then
    vim.api.nvim_buf_set_extmark(buf, namespace, math.min(region.first, count - 1), 0, {
      virt_text = { region.note },
      hl_mode = "combine",
    })
  end
  for _, line in ipairs(region.hunk.conflicts or {}) do
    local row = math.min(region.first + line - region.hunk.range.start.line, count - 1)
    vim.api.nvim_buf_set_extmark(buf, namespace, row, 0, {
      virt_text = { { " your change: a reject asks what to do", "PerchWarning" } },
      hl_mode = "combine",
      sign_text = "!",
      sign_hl_group = "PerchWarning",
      priority = SIGN_PRIORITY + 1,
    })
  end
  if region.hidden then
    return 0
  end
  for _, segments in ipairs(segments_of(region.hunk, other)) do
    add_virtual_rows(rows, segments, other, vim.bo[buf].tabstop, layout)
  end
  local has_lines = region.stop > region.first
  if has_lines then
    highlight_buffer_lines(buf, namespace, region, SIDES[region.buffer_side])
  end
  local above = region.first < count and not (has_lines and region.buffer_side == "old")
  vim.api.nvim_buf_set_extmark(buf, namespace, above and region.first or region.stop - 1, 0, {
    virt_lines = rows,
    virt_lines_above = above,
    virt_lines_leftcol = layout.gutter > 0,
    virt_lines_overflow = "scroll",
    sign_text = not has_lines and (above and "‾" or "_") or nil,
    sign_hl_group = not has_lines and other.sign[2] or nil,
    priority = SIGN_PRIORITY,
  })
  return above and region.first == 0 and #rows or 0
end

return M
