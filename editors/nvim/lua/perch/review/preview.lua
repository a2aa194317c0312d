--- Previews a proposed edit to a file that isn't visible: opens a window until the prompt is
--- answered, and creates a scratch buffer for a file that doesn't exist yet.
local block = require("perch.ui.block")
local windows = require("perch.ui.windows")

local M = {}

local MIN_SPLIT_HEIGHT = 8 -- a shorter window is not split

---@type table<string, { win: integer, buf: integer }> by prompt
local opened = {}
---@type table<string, table<string, integer>> by prompt and URI
local new_files = {}

--- Returns a scratch buffer with the text of a file to be created. It doesn't get the file's real
--- name, or the server and `:wall` would treat it as that file.
---@param id string the prompt's id
---@param file perch.ProposedFile
---@param lines string[]
---@return integer
function M.new_file_buffer(id, file, lines)
  new_files[id] = new_files[id] or {}
  local buf = new_files[id][file.uri]
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf = vim.api.nvim_create_buf(false, true)
    new_files[id][file.uri] = buf
    local name = "perch://new/" .. block.printable(file.path)
    vim.api.nvim_buf_set_name(buf, vim.fn.bufexists(name) == 0 and name or name .. " " .. buf)
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
    vim.bo[buf].modeline, vim.bo[buf].modifiable = false, false
    vim.bo[buf].filetype = vim.filetype.match({ filename = file.path, buf = buf }) or ""
  end
  return buf
end

--- Shows a line of a buffer, in a new split if needed. The current window is left unchanged.
---@param id string the prompt's id
---@param buf integer
---@param line integer
function M.show(id, buf, line)
  local win, beside = vim.fn.bufwinid(buf), windows.largest_other()
  if win == -1 and beside and vim.fn.winheight(beside) >= MIN_SPLIT_HEIGHT then
    -- If Neovim refuses the split, the card still shows the diff.
    local split, created =
      pcall(vim.api.nvim_open_win, buf, false, { split = "below", win = beside })
    win = split and created or -1
    opened[id] = split and { win = win, buf = buf } or nil
  end
  if win ~= -1 and win ~= vim.api.nvim_get_current_win() then
    vim.api.nvim_win_call(win, function()
      if line < vim.fn.line("w0") or line >= vim.fn.line("w$") or opened[id] then
        local topline = math.max(1, line - math.floor(vim.fn.winheight(0) / 3))
        vim.fn.winrestview({ lnum = line, col = 0, topline = topline })
      end
    end)
  end
end

--- Closes a prompt's preview window and scratch buffers, except a window that the user is using.
---@param id string
function M.close(id)
  local preview, created = opened[id], vim.tbl_values(new_files[id] or {})
  opened[id], new_files[id] = nil, nil
  if preview and vim.api.nvim_win_is_valid(preview.win) then
    local buf = vim.api.nvim_win_get_buf(preview.win)
    local in_use = buf ~= preview.buf or preview.win == vim.api.nvim_get_current_win()
    if vim.list_contains(created, buf) or not in_use then
      pcall(vim.api.nvim_win_close, preview.win, false) -- it may be the last one by now
    end
  end
  for _, buf in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_valid, created)) do
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      vim.api.nvim_win_call(win, function()
        vim.cmd(vim.fn.buflisted(0) == 1 and "silent buffer #" or "enew")
      end)
    end
    vim.api.nvim_buf_delete(buf, { force = true })
  end
end

return M
