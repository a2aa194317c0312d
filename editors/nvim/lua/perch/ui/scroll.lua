--- Keeps the end of the transcript in view, until the user scrolls away.
local M = {}

---@type integer[]? the view as `follow` left it
local followed_view

---@param win integer
---@return integer
local function last_line(win)
  return vim.api.nvim_buf_line_count(vim.api.nvim_win_get_buf(win))
end

---@param win integer
---@return integer[]
local function view(win)
  return { win, vim.fn.line("w0", win), vim.fn.line(".", win) }
end

--- Returns whether the window's last visible line, or its cursor, is at or past a line.
---@param win integer
---@param line integer
---@return boolean
function M.has_reached(win, line)
  return vim.fn.line("w$", win) >= line or vim.fn.line(".", win) >= line
end

---@param win integer
---@return boolean
function M.is_following(win)
  if win ~= vim.api.nvim_get_current_win() then
    return vim.deep_equal(followed_view, view(win)) or M.has_reached(win, last_line(win))
  end
  -- In the current window, following moves the cursor, so don't if the user is working with it.
  return vim.fn.mode() == "n"
    and (vim.deep_equal(followed_view, view(win)) or vim.fn.line(".") == last_line(win))
end

--- Scrolls to the end, but not so far that the line `keep` goes off the top.
---@param win integer
---@param keep? integer
function M.follow(win, keep)
  local last, room = last_line(win), vim.fn.winheight(win)
  local top = last + 1
  while top > 1 and room > 0 do
    top = top - 1
    room = room - vim.api.nvim_win_text_height(win, { start_row = top - 1, end_row = top - 1 }).all
  end
  top = room < 0 and math.min(top + 1, last) or top
  local wanted = { topline = top, skipcol = 0, lnum = last, col = 0 }
  if keep and keep < top then
    wanted.topline, wanted.lnum = keep, keep
  elseif room < 0 and top == last then
    wanted.col = vim.fn.col({ last, "$" }, win) - 1 -- a paragraph taller than the window
  end
  vim.api.nvim_win_call(win, function()
    vim.fn.winrestview(wanted)
  end)
  followed_view = view(win)
end

--- Stops following, although the view hasn't moved.
function M.stop_following()
  followed_view = nil
end

return M
