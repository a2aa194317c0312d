--- Reads a buffer's text as the server sees it, and applies exact, minimal changes to it.
local M = {}

---@class perch.Text
---@field lines string[]
---@field newline "\n"|"\r\n"
---@field final boolean whether the last line ends in a newline

---@diagnostic disable-next-line: deprecated
local diff = vim.text.diff or vim.diff

---@param buf integer
---@return "\n"|"\r\n" newline
---@return boolean final
function M.endings(buf)
  return vim.bo[buf].fileformat == "dos" and "\r\n" or "\n", vim.bo[buf].endofline
end

---@param buf integer
---@return perch.Text
function M.of(buf)
  local newline, final = M.endings(buf)
  return { lines = vim.api.nvim_buf_get_lines(buf, 0, -1, true), newline = newline, final = final }
end

---@param text perch.Text
---@return string
function M.join(text)
  return table.concat(text.lines, text.newline) .. (text.final and text.newline or "")
end

--- Returns the content digest that docs/protocol.md defines.
---@param content string
---@return string
function M.digest(content)
  local plain = content:gsub("^\239\187\191", ""):gsub("\r\n", "\n")
  return vim.fn.sha256(plain:sub(-1) == "\n" and plain:sub(1, -2) or plain)
end

--- Returns the text with the edits applied. Raises an error if they overlap.
---@param text perch.Text
---@param edits lsp.TextEdit[]
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return string
function M.apply_edits(text, edits, encoding)
  local content, starts = M.join(text), { 0 }
  for row, line in ipairs(text.lines) do
    starts[row + 1] = starts[row] + #line + #text.newline
  end
  ---@param position lsp.Position
  local function offset(position)
    local line = text.lines[position.line + 1]
    if not line then
      return #content
    end
    return starts[position.line + 1] + vim.str_byteindex(line, encoding, position.character, false)
  end

  local spans = {}
  for index, edit in ipairs(edits) do
    spans[index] =
      { from = offset(edit.range.start), to = offset(edit.range["end"]), index = index }
  end
  table.sort(spans, function(a, b)
    return a.from < b.from or (a.from == b.from and a.index < b.index)
  end)
  local parts, done = {}, 0
  for _, span in ipairs(spans) do
    if span.from < done or span.to < span.from then
      error("The edit's ranges overlap.", 0)
    end
    vim.list_extend(parts, { content:sub(done + 1, span.from), edits[span.index].newText })
    done = span.to
  end
  return table.concat(parts) .. content:sub(done + 1)
end

--- Replaces only the bytes of a line that differ, so that the cursor and marks on it stay in place.
---@param buf integer
---@param row integer 0-based
---@param old string
---@param new string
local function rewrite_line(buf, row, old, new)
  local head, tail, shortest = 0, 0, math.min(#old, #new)
  while head < shortest and old:byte(head + 1) == new:byte(head + 1) do
    head = head + 1
  end
  head = head < #old and head + vim.str_utf_start(old, head + 1) or head
  while tail < shortest - head and old:byte(-tail - 1) == new:byte(-tail - 1) do
    tail = tail + 1
  end
  while tail > 0 and vim.str_utf_start(old, #old - tail + 1) ~= 0 do
    tail = tail - 1
  end
  local marks = vim.fn.getmarklist(buf)
  vim.api.nvim_buf_set_text(buf, row, head, row, #old - tail, { new:sub(head + 1, #new - tail) })
  for _, mark in ipairs(marks) do -- restore the line's marks, which Neovim 0.11 deletes
    if mark.pos[2] == row + 1 and mark.mark:match("^'%l$") then
      vim.api.nvim_buf_set_mark(buf, mark.mark:sub(2), row + 1, mark.pos[3] - 1, {})
    end
  end
end

---@param buf integer
---@param lines string[]
local function rewrite_lines(buf, lines)
  local old = vim.api.nvim_buf_get_lines(buf, 0, -1, true)
  if #lines == 0 then
    return vim.api.nvim_buf_set_lines(buf, 0, -1, true, {})
  end
  local hunks = diff(table.concat(old, "\n") .. "\n", table.concat(lines, "\n") .. "\n", {
    result_type = "indices",
    linematch = 60, -- pairs each changed line with the one most like it
  }) --[[@as integer[][] ]]
  for index = #hunks, 1, -1 do
    local old_start, old_count, new_start, new_count = unpack(hunks[index])
    local row = old_count == 0 and old_start or old_start - 1
    local paired = math.min(old_count, new_count)
    if old_count ~= new_count then
      local rest = vim.list_slice(lines, new_start + paired, new_start + new_count - 1)
      vim.api.nvim_buf_set_lines(buf, row + paired, row + old_count, true, rest)
    end
    for step = 0, paired - 1 do
      rewrite_line(buf, row + step, old[row + step + 1], lines[new_start + step])
    end
  end
end

--- Ends a buffer's undo step by setting 'undolevels', which works only on the current buffer.
---@param buf integer
local function close_undo_step(buf)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd("noautocmd let &l:undolevels = &l:undolevels")
  end)
end

--- Replaces a buffer's text with `content`, as one separate undo step.
---@param buf integer
---@param content string
function M.write(buf, content)
  local lines = vim.split(content, vim.bo[buf].fileformat == "dos" and "\r?\n" or "\n")
  local final = lines[#lines] == ""
  if final then
    table.remove(lines)
  end
  close_undo_step(buf)
  rewrite_lines(buf, lines)
  if vim.bo[buf].endofline ~= final then
    vim.bo[buf].endofline = final
    vim.bo[buf].modified = true
  end
  close_undo_step(buf)
end

return M
