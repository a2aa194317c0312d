--- Manages the panel's two windows, which open and close together, and opens files beside them.
local config = require("perch.config")

local M = {}

local MIN_WIDTH = 40
local INPUT_LINES = { least = 2, most = 10 }
local OPTIONS = {
  breakindent = true,
  breakindentopt = "list:-1",
  colorcolumn = "",
  concealcursor = "nc",
  cursorbind = false,
  cursorcolumn = false,
  cursorline = false,
  diff = false,
  fillchars = "eob: ",
  foldcolumn = "0",
  foldenable = false,
  linebreak = true,
  list = false,
  number = false,
  relativenumber = false,
  scrollbind = false,
  scrolloff = 0,
  showbreak = "NONE",
  signcolumn = "no",
  smoothscroll = true,
  spell = false,
  statuscolumn = "",
  winbar = " ",
  winfixbuf = true,
  winfixwidth = true,
  wrap = true,
}

---@type table<"transcript"|"input", integer>?
M.open = nil

---@return integer
local function width()
  local wanted = assert(config.get().width)
  if wanted < 1 then
    wanted = math.max(MIN_WIDTH, vim.o.columns * wanted)
  end
  return math.floor(math.max(1, math.min(wanted, vim.o.columns - 20)))
end

--- Returns this tab's ordinary windows, without the panel's.
---@return integer[]
local function other_windows()
  return vim.tbl_filter(function(win)
    return not vim.tbl_contains(M.open or {}, win) and vim.fn.win_gettype(win) == ""
  end, vim.api.nvim_tabpage_list_wins(0))
end

--- Returns the tallest ordinary window outside the panel.
---@return integer?
function M.largest_other()
  return vim.iter(other_windows()):fold(nil, function(best, win)
    return best and vim.fn.winheight(best) >= vim.fn.winheight(win) and best or win
  end)
end

---@return boolean
function M.is_visible()
  return M.open ~= nil
    and vim.api.nvim_win_is_valid(M.open.input)
    and vim.api.nvim_win_is_valid(M.open.transcript)
    and vim.api.nvim_win_get_tabpage(M.open.input) == vim.api.nvim_get_current_tabpage()
end

--- Closes a window. Neovim's last window can't be closed, so it gets an empty buffer instead.
---@param win integer
function M.close_window(win)
  if vim.api.nvim_win_is_valid(win) and not pcall(vim.api.nvim_win_close, win, true) then
    vim.wo[win].winfixbuf, vim.wo[win].winfixwidth, vim.wo[win].winfixheight = false, false, false
    vim.api.nvim_win_call(win, vim.cmd.enew)
  end
end

function M.close()
  local closing = M.open or {}
  M.open = nil
  vim.tbl_map(M.close_window, closing)
end

--- Opens a buffer in a new window on the side opposite the panel, and enters it.
---@param buf integer
local function open_opposite(buf)
  local side = config.get().side == "right" and "left" or "right"
  vim.api.nvim_open_win(buf, true, { split = side, win = -1 })
  if M.is_visible() then
    vim.api.nvim_win_set_width(M.open.transcript, width())
  end
end

--- Reopens a file window if :bdelete closed the last one. Without the panel, Neovim would have kept
--- that window and shown another buffer in it.
---@param buf integer the one whose window has closed
local function replace_last_window(buf)
  if vim.fn.buflisted(buf) == 0 and M.is_visible() and not other_windows()[1] then
    local latest = vim.iter(vim.fn.getbufinfo({ buflisted = 1 })):fold(nil, function(best, info)
      return best and best.lastused >= info.lastused and best or info
    end)
    open_opposite(latest and latest.bufnr or vim.api.nvim_create_buf(true, false))
  end
end

--- Creates a scratch buffer named `perch://NAME`.
---@param name string
---@return integer
function M.scratch(name)
  local address = "perch://" .. name
  if vim.fn.bufexists(address) == 1 then -- left by :bdelete, or by a restored session
    vim.api.nvim_buf_delete(vim.fn.bufadd(address), { force = true })
  end
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(buf, address)
  vim.bo[buf].modeline = false
  return buf
end

--- Returns the border for a floating window, which needs one for its title: the user's, if any.
---@return "rounded"?
function M.border()
  return vim.list_contains({ "", "none", "shadow" }, vim.o.winborder) and "rounded" or nil
end

--- Sets Perch's window options, replacing those that the window inherited from a file's window.
---@param win integer
function M.reset_options(win)
  for name, value in pairs(OPTIONS) do
    vim.wo[win][0][name] = value
  end
end

--- Opens the windows in this tab, without entering them.
---@param transcript integer
---@param input integer
function M.create(transcript, input)
  M.close()
  local top = vim.api.nvim_open_win(transcript, false, {
    split = config.get().side,
    win = -1,
    width = width(),
  })
  local fits, bottom =
    pcall(vim.api.nvim_open_win, input, false, { split = "below", win = top, height = 3 })
  if not fits then
    M.close_window(top)
    error(bottom, 0)
  end
  local opened = { transcript = top, input = bottom }
  M.reset_options(top)
  M.reset_options(bottom)
  vim.wo[top][0].conceallevel, vim.wo[bottom][0].conceallevel = 2, 0
  vim.wo[bottom][0].statusline, vim.wo[bottom][0].winfixheight = " Message", true
  M.open = opened

  local group = vim.api.nvim_create_augroup("perch.windows", {})
  vim.api.nvim_create_autocmd("WinClosed", {
    group = group,
    pattern = { tostring(top), tostring(bottom) },
    callback = vim.schedule_wrap(function()
      if M.open == opened then
        M.close()
      end
    end),
  })
  vim.api.nvim_create_autocmd("WinClosed", {
    group = group,
    callback = function(event)
      if vim.fn.buflisted(event.buf) == 1 then
        vim.schedule_wrap(replace_last_window)(event.buf)
      end
    end,
  })
  vim.api.nvim_create_autocmd("VimResized", {
    group = group,
    callback = function()
      if M.is_visible() then
        vim.api.nvim_win_set_width(top, width())
      end
    end,
  })
  -- Quitting the last file's window should quit, as it does without the panel.
  vim.api.nvim_create_autocmd("QuitPre", {
    group = group,
    callback = function()
      if M.is_visible() and vim.deep_equal(other_windows(), { vim.api.nvim_get_current_win() }) then
        M.close()
      end
    end,
  })
end

--- Resizes the input window to fit its text.
function M.fit_input()
  local win = assert(M.open).input
  local most = math.min(INPUT_LINES.most, math.floor(vim.o.lines / 3))
  local lines =
    math.max(INPUT_LINES.least, math.min(vim.api.nvim_win_text_height(win, {}).all, most))
  if vim.fn.winheight(win) ~= lines then
    vim.api.nvim_win_set_height(win, lines + 1) -- plus one for the winbar
    if lines < most then
      vim.api.nvim_win_call(win, function()
        vim.fn.winrestview({ topline = 1, skipcol = 0 })
      end)
    end
  end
end

---@param win integer
---@return boolean
local function holds_a_file(win)
  local buf = vim.api.nvim_win_get_buf(win)
  local is_new_file = vim.startswith(vim.api.nvim_buf_get_name(buf), "perch://new/")
  return (vim.bo[buf].buftype == "" or is_new_file) and not vim.wo[win].winfixbuf
end

--- Shows a buffer in a window beside the panel, and moves the cursor there.
---@param buf integer
---@param line? integer
function M.open_buffer(buf, line)
  local current, windows = vim.api.nvim_get_current_win(), other_windows()
  local in_other_window = vim.list_contains(windows, current)
  local previous = in_other_window and current or vim.fn.win_getid(vim.fn.winnr("#"))
  local win
  for _, other in ipairs(vim.list_extend(in_other_window and { current } or {}, windows)) do
    local shown = vim.api.nvim_win_get_buf(other)
    if shown == buf then
      win = other
      break
    elseif holds_a_file(other) then
      win = (not win or other == previous) and other or win
    end
  end
  if win then
    vim.api.nvim_set_current_win(win)
    vim.cmd("hide buffer " .. buf)
  else
    open_opposite(buf)
  end
  vim.bo[buf].buflisted = vim.bo[buf].buftype == ""
  if line then
    vim.cmd(("normal! %dG^zv"):format(math.max(1, math.min(line, vim.fn.line("$")))))
  end
end

return M
