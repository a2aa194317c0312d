--- Asks for a sentence in a small floating window, beside the lines that it is about.
local completion = require("perch.ui.completion")
local highlights = require("perch.ui.highlights")
local windows = require("perch.ui.windows")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.floating_input")
local MAX_WIDTH, MAX_HEIGHT = 72, 6

---@class perch.InputRequest
---@field title string
---@field action string what <CR> does, in a word
---@field lines perch.Lines of the current window; they are highlighted meanwhile
---@field text? string to start with
---@field history string[] for <Up>, oldest first; the text is added to it, even if it is cancelled
---@field has_mentions? boolean `@` completes
---@field done fun(text?: string) called with the trimmed text, or with nil if it was cancelled

---@type fun(submitted: boolean)? closes the input that is open
local finish

--- Places the input above the lines, or else below them, or else at the cursor.
---@param lines perch.Lines
---@return vim.api.keyset.win_config
local function placement(lines)
  local info = vim.fn.getwininfo(vim.api.nvim_get_current_win())[1]
  local top = info.winrow + info.winbar
  local first = vim.fn.screenpos(0, lines[1], 1).row
  -- Count from the next line, so as not to cover a message in virtual lines.
  local last = lines[2] < vim.fn.line("$") and vim.fn.screenpos(0, lines[2] + 1, 1).row - 1
    or vim.fn.screenpos(0, lines[2], 1).row
  local above = first - top >= 3
  local fits_below = last > 0 and last + 3 < top + info.height
  return {
    relative = "editor",
    anchor = above and "SW" or "NW",
    row = above and first - 1 or fits_below and last or top + vim.fn.winline() - 1,
    col = info.wincol - 1 + info.textoff,
    width = math.max(20, math.min(MAX_WIDTH, info.width - info.textoff - 2)),
    height = 1,
  }
end

---@param buf integer
---@return string
local function text_of(buf)
  return vim.trim(table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n"))
end

--- Resizes the current window to fit its text.
local function fit()
  local height = vim.api.nvim_win_text_height(0, {}).all
  vim.api.nvim_win_set_height(0, math.min(height, MAX_HEIGHT))
  if height <= MAX_HEIGHT then
    vim.fn.winrestview({ topline = 1, skipcol = 0 })
  end
end

--- Replaces the current buffer's text, and puts the cursor at its end.
---@param text string
local function set_text(text)
  local lines = vim.split(text, "\n")
  vim.api.nvim_buf_set_lines(0, 0, -1, true, lines)
  vim.api.nvim_win_set_cursor(0, { #lines, #lines[#lines] })
  fit()
end

---@param buf integer
---@param history string[]
local function map_keys(buf, history)
  ---@param modes string|string[]
  ---@param key string
  ---@param description string
  ---@param action string|function
  local function map(modes, key, description, action)
    local options = { buffer = buf, nowait = true, desc = "Perch: " .. description }
    vim.keymap.set(modes, key, action, options)
  end
  -- Leave Insert mode first, or the cursor in the file would move a column to the left.
  local close = "<C-\\><C-n><Cmd>lua require('perch.ui.floating_input').close(%s)<CR>"
  map("n", "<CR>", "submit", close:format(true))
  vim.keymap.set("i", "<CR>", function()
    return vim.fn.complete_info({ "selected" }).selected >= 0 and "<C-y>" or close:format(true)
  end, { buffer = buf, expr = true, desc = "Perch: submit" })
  map({ "n", "i" }, "<C-c>", "cancel", close:format(false))
  map("n", "<Esc>", "cancel", close:format(false))
  map("n", "q", "cancel", close:format(false))
  map("i", "<C-j>", "new line", "<CR>")
  map("i", "<S-CR>", "new line", "<CR>")
  local recalled = #history + 1
  for key, step in pairs({ ["<Up>"] = -1, ["<Down>"] = 1 }) do
    map("i", key, "recall a text", function()
      local is_unedited = text_of(buf) == (history[recalled] or "")
      if is_unedited and history[math.min(recalled, recalled + step)] then
        recalled = recalled + step
        set_text(history[recalled] or "")
      else
        vim.api.nvim_feedkeys(vim.keycode(key), "ni", false)
      end
    end)
  end
end

--- Closes the input, and returns the cursor to the file.
---@param submitted boolean
function M.close(submitted)
  if finish then
    finish(submitted)
  end
end

---@param request perch.InputRequest
function M.open(request)
  M.close(false)
  highlights.define()
  local file_win, file_buf = vim.api.nvim_get_current_win(), vim.api.nvim_get_current_buf()
  local buf = windows.scratch("floating-input")
  local config = vim.tbl_extend("error", placement(request.lines), {
    style = "minimal",
    border = windows.border(),
    title = (" %s "):format(request.title),
    footer = { { (" <CR> %s · <C-c> cancel "):format(request.action), "PerchDim" } },
    footer_pos = "right",
  })
  local win = vim.api.nvim_open_win(buf, true, config)
  vim.wo[win][0].wrap, vim.wo[win][0].linebreak, vim.wo[win][0].winfixbuf = true, true, true
  vim.bo[buf].bufhidden, vim.bo[buf].textwidth = "wipe", 0
  vim.api.nvim_buf_set_extmark(file_buf, NAMESPACE, request.lines[1] - 1, 0, {
    end_row = request.lines[2],
    hl_group = "PerchSelection",
    hl_eol = true,
  })
  map_keys(buf, request.history)
  vim.bo[buf].filetype = "perchfloat"
  set_text(request.text or "")
  vim.cmd("startinsert!")

  local group = vim.api.nvim_create_augroup("perch.floating_input", {})
  ---@param submitted boolean
  ---@param is_leaving? boolean the cursor is on its way out, and no window may be closed yet
  local function close(submitted, is_leaving)
    local text = text_of(buf)
    finish = nil
    vim.api.nvim_del_augroup_by_id(group)
    if text ~= "" and text ~= request.history[#request.history] then
      table.insert(request.history, text)
    end
    if vim.api.nvim_buf_is_valid(file_buf) then
      vim.api.nvim_buf_clear_namespace(file_buf, NAMESPACE, 0, -1)
    end
    if is_leaving then
      vim.cmd.stopinsert()
      vim.schedule_wrap(windows.close_window)(win)
    else
      vim.fn.win_gotoid(file_win)
      windows.close_window(win)
    end
    request.done(submitted and vim.api.nvim_buf_is_loaded(file_buf) and text or nil)
  end
  finish = close
  vim.api.nvim_create_autocmd(
    { "TextChanged", "TextChangedI" },
    { group = group, buffer = buf, callback = fit }
  )
  if request.has_mentions then
    vim.bo[buf].completeopt = "menuone,noselect"
    vim.api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, {
      group = group,
      buffer = buf,
      callback = function()
        -- A menu on a recalled text would capture the next <Up>.
        if not vim.list_contains(request.history, text_of(buf)) then
          completion.offer(buf, true)
        end
      end,
    })
  end
  vim.api.nvim_create_autocmd({ "WinLeave", "BufUnload" }, {
    group = group,
    buffer = buf,
    callback = function()
      close(false, true)
    end,
  })
end

return M
