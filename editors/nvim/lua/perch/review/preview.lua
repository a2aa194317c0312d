--- What it takes to show a proposed edit to a file that is out of sight: a window for as long as
--- the prompt waits, and a buffer that stands in for a file that doesn't exist yet.
local block = require("perch.ui.block")
local windows = require("perch.ui.windows")

local M = {}

local LEAST_HEIGHT = 8 -- of a window that is worth splitting

---@type table<string, { win: integer, buf: integer }> by prompt
local opened = {}
---@type table<string, table<string, integer>> by prompt and URI
local drafts = {}

--- The text of a file that is yet to be created. A buffer with its real name would be the file,
--- to the server and to `:wall`.
---@param id string the prompt's
---@param file perch.ProposedFile
---@param lines string[]
---@return integer
function M.new_file_buffer(id, file, lines)
  drafts[id] = drafts[id] or {}
  local buf = drafts[id][file.uri]
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf = vim.api.nvim_create_buf(false, true)
    drafts[id][file.uri] = buf
    local name = "perch://new/" .. block.printable(file.path)
    vim.api.nvim_buf_set_name(buf, vim.fn.bufexists(name) == 0 and name or name .. " " .. buf)
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
    vim.bo[buf].modeline, vim.bo[buf].modifiable = false, false
    vim.bo[buf].filetype = vim.filetype.match({ filename = file.path, buf = buf }) or ""
  end
  return buf
end

--- Shows a line of a buffer. The window that the user is in stays as it is.
---@param id string the prompt's
---@param buf integer
---@param line integer
function M.show(id, buf, line)
  local win, beside = vim.fn.bufwinid(buf), windows.largest_other()
  if win == -1 and beside and vim.fn.winheight(beside) >= LEAST_HEIGHT then
    -- Where Neovim refuses the split, the card still has the diff.
    local split, made = pcall(vim.api.nvim_open_win, buf, false, { split = "below", win = beside })
    win = split and made or -1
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

--- Removes what was made for a prompt, but for a window that the user has taken over.
---@param id string
function M.close(id)
  local own, made = opened[id], vim.tbl_values(drafts[id] or {})
  opened[id], drafts[id] = nil, nil
  if own and vim.api.nvim_win_is_valid(own.win) then
    local buf = vim.api.nvim_win_get_buf(own.win)
    local in_use = buf ~= own.buf or own.win == vim.api.nvim_get_current_win()
    if vim.list_contains(made, buf) or not in_use then
      pcall(vim.api.nvim_win_close, own.win, false) -- it may be the last one by now
    end
  end
  for _, buf in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_valid, made)) do
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      vim.api.nvim_win_call(win, function()
        vim.cmd(vim.fn.buflisted(0) == 1 and "silent buffer #" or "enew")
      end)
    end
    vim.api.nvim_buf_delete(buf, { force = true })
  end
end

return M
