--- Shows the end of an inline edit's preview in a floating window, while its place is off screen.
local block = require("perch.ui.block")
local windows = require("perch.ui.windows")

local M = {}

local MAX_HEIGHT = 8
local ENOUGH_ROWS = 5 -- with room for this much of the preview in the file, it needs no window

---@type { win: integer, buf: integer, file_buf: integer }?
local open

--- Returns whether some of an edit's lines are in a window, but not the preview below them.
---@param win integer
---@param edit perch.InlineEdit
---@return boolean
local function is_cut_off(win, edit)
  local info, preview = vim.fn.getwininfo(win)[1], assert(edit.preview)
  if not edit.span:overlaps({ vim.fn.line("w0", win), vim.fn.line("w$", win) }) then
    return false
  end
  local row = vim.fn.screenpos(win, preview.span:lines()[2], 1).row
  local room = info.winrow + info.winbar + info.height - 1 - row
  local is_above = preview.is_insertion and not preview.is_at_end
  return row == 0 or not is_above and room < math.min(ENOUGH_ROWS, #block.split(preview.text))
end

local function close()
  local closing = open
  open = nil
  if closing then
    windows.close_window(closing.win)
  end
end

---@param win integer the file's window
---@param lines string[]
local function show(win, lines)
  local info, file_buf = vim.fn.getwininfo(win)[1], vim.api.nvim_win_get_buf(win)
  local height = math.max(1, math.min(#lines, MAX_HEIGHT, math.floor(info.height / 2) - 2))
  local is_cursor_high = vim.api.nvim_win_call(win, vim.fn.winline) <= info.height / 2
  local config = {
    relative = "win",
    win = win,
    row = is_cursor_high and math.max(0, info.height - height - 2) or 0,
    col = math.max(0, info.textoff - 1),
    width = math.max(1, info.width - info.textoff - 2),
    height = height,
  }
  if open and vim.api.nvim_win_is_valid(open.win) then
    vim.api.nvim_win_set_config(open.win, config)
    open.file_buf = file_buf
  else
    local buf = windows.scratch("inline-preview")
    vim.bo[buf].bufhidden, vim.bo[buf].tabstop = "wipe", vim.bo[file_buf].tabstop
    local float = vim.api.nvim_open_win(
      buf,
      false,
      vim.tbl_extend("error", config, {
        style = "minimal",
        border = windows.border(),
        title = " The new lines so far ",
        focusable = false,
        noautocmd = true,
      })
    )
    vim.wo[float][0].wrap, vim.wo[float][0].winhighlight = false, "NormalFloat:PerchDiffAdd"
    open = { win = float, buf = buf, file_buf = file_buf }
  end
  local last = vim.tbl_map(block.printable, vim.list_slice(lines, #lines - height + 1))
  vim.api.nvim_buf_set_lines(open.buf, 0, -1, true, last)
end

--- Opens, updates or closes the window for a buffer's edits.
---@param buf integer
---@param edits perch.InlineEdit[]
function M.update(buf, edits)
  local win = vim.api.nvim_get_current_buf() == buf and vim.api.nvim_get_current_win()
    or vim.fn.bufwinid(buf)
  local edit = vim.iter(win ~= -1 and edits or {}):find(function(one)
    return one.preview ~= nil and one.preview.text ~= "" and is_cut_off(win, one)
  end)
  if vim.fn.getcmdwintype() ~= "" then
    return -- no window can be opened or closed
  elseif edit then
    show(win, block.split(edit.preview.text))
  elseif open and open.file_buf == buf then
    close()
  end
end

return M
