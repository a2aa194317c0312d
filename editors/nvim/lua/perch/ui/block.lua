--- Builds blocks: lines of text with their highlights and <CR> targets, independent of any buffer.
local M = {}

---@alias perch.Chunk [string, string?] text and its highlight group

---@class perch.Target what <CR> does on a line
---@field uri? string
---@field path? string relative to the chat's folder; in a diff of several files, it overrides `uri`
---@field line? integer
---@field action? "older"
---@field subcommand? string of `:Perch`
---@field send? string a slash command to run
---@field queued? perch.QueuedRef
---@field hunk? perch.Hunk a proposed hunk

---@class perch.Block
---@field lines string[]
---@field marks [integer, integer, vim.api.keyset.set_extmark][] row and column, 0-based
---@field targets table<integer, perch.Target> by line, 1-based
---@field uri? string the file that the whole block is about
---@field item? perch.Item the chat item that it shows
---@field foldable? boolean
---@field compact? boolean needs no blank line between it and another compact block
local Block = {}
Block.__index = Block

-- Characters that draw nothing, or that reorder or break the text around them.
local INVISIBLE = {
  { 0x80, 0x9F },
  { 0xAD, 0xAD },
  { 0x61C, 0x61C },
  { 0x180E, 0x180E },
  { 0x200B, 0x200F },
  { 0x2028, 0x202E },
  { 0x2060, 0x206F },
  { 0xFEFF, 0xFEFF },
  { 0xE0000, 0xE007F },
}

---@param character string
---@return string?
local function escape_invisible(character)
  local code = vim.fn.char2nr(character)
  for _, range in ipairs(INVISIBLE) do
    if code >= range[1] and code <= range[2] then
      return ("<U+%04X>"):format(code)
    end
  end
end

--- Returns text as one line, with control and invisible characters spelled out, as in `^M`.
---@param text string
---@return string
function M.printable(text)
  local plain = text:gsub("[%z\1-\8\10-\31\127]", function(control)
    return "^" .. string.char((control:byte() + 64) % 128)
  end)
  return (plain:gsub("[\194\216\225\226\239\243][\128-\191]+", escape_invisible))
end

--- Returns text as one printable line, cut to a display width.
---@param text string
---@param width integer
---@return string
function M.truncate(text, width)
  text = M.printable(text)
  if vim.fn.strdisplaywidth(text) <= width then
    return text
  end
  local cut = vim.fn.strcharpart(text, 0, width - 1)
  while cut ~= "" and vim.fn.strdisplaywidth(cut) >= width do
    cut = vim.fn.strcharpart(cut, 0, vim.fn.strchars(cut) - 1)
  end
  return cut .. "…"
end

---@param number integer
---@param noun string
---@return string
function M.plural(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

---@param text? string
---@return string[]
function M.split(text)
  local trimmed = (text or ""):gsub("\n$", "")
  return trimmed == "" and {} or vim.split(trimmed, "\n", { plain = true })
end

---@return perch.Block
function M.new()
  return setmetatable({ lines = {}, marks = {}, targets = {} }, Block)
end

--- Adds a line.
---@param chunks perch.Chunk[]
---@param target? perch.Target|table the views have their own kinds
function Block:add(chunks, target)
  local line = ""
  for _, chunk in ipairs(chunks) do
    local from = #line
    line = line .. M.printable(chunk[1])
    if chunk[2] and #line > from then
      table.insert(self.marks, { #self.lines, from, { end_col = #line, hl_group = chunk[2] } })
    end
  end
  table.insert(self.lines, line)
  self.targets[#self.lines] = target
end

--- Adds multi-line text after a prefix, and indents the later lines to align with the first.
---@param prefix perch.Chunk
---@param text? string
---@param group? string
---@param repeated? boolean repeat the prefix on every line
function Block:paragraph(prefix, text, group, repeated)
  for number, line in ipairs(M.split(text)) do
    local indent = { (" "):rep(vim.fn.strdisplaywidth(prefix[1])) }
    self:add({ (number == 1 or repeated) and prefix or indent, { line, group } })
  end
end

--- Sets the target of every line from `first` on.
---@param first integer
---@param target table
function Block:set_target(first, target)
  for line = first, #self.lines do
    self.targets[line] = target
  end
end

--- Indents the block under a subagent's card. It copies the marks, which Markdown blocks share.
---@return perch.Block
function Block:indent()
  local gutter, marks = "  │ ", {}
  for row, line in ipairs(self.lines) do
    self.lines[row] = gutter .. line
    table.insert(marks, { row - 1, 0, { end_col = #gutter, hl_group = "PerchDim" } })
  end
  for _, mark in ipairs(self.marks) do
    local end_col = mark[3].end_col and mark[3].end_col + #gutter
    local style = vim.tbl_extend("force", mark[3], { end_col = end_col })
    table.insert(marks, { mark[1], mark[2] + #gutter, style })
  end
  self.marks, self.compact = marks, true
  return self
end

--- Highlights the whole width of the last line.
---@param group string
function Block:highlight_line(group)
  table.insert(self.marks, { #self.lines - 1, 0, { line_hl_group = group } })
end

--- Adds a unified diff. Each line's target is its position in the file.
---@param diff? string
---@param uri? string
---@param side "+"|"-" which side of the diff the buffer now holds
function Block:diff(diff, uri, side)
  local line, path = 1, nil
  for _, text in ipairs(M.split(diff)) do
    local sign = text:sub(1, 1)
    line = tonumber(text:match("^@@.-%" .. side .. "(%d+)")) or line
    local dim = (sign == "@" or sign == "\\") and "PerchDim" or nil
    path = text:match("^=== (.-) %(.*%)$") or text:match("^=== (.+)") or path
    self:add(
      { { "  " }, { text, sign == "=" and "PerchPath" or dim } },
      { uri = uri, path = path, line = line }
    )
    if sign == "+" or sign == "-" then
      self:highlight_line(sign == "+" and "PerchDiffAdd" or "PerchDiffDelete")
    end
    if sign == side or sign == " " then
      line = line + 1
    end
  end
end

return M
