--- Shows a read-only list in a window across the bottom. Chats, Learning and Traces use it.
local bars = require("perch.ui.bars")
local highlights = require("perch.ui.highlights")
local windows = require("perch.ui.windows")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.view")

---@class perch.View
---@field private name string
---@field private keys table<string, [string, fun()]> each key's description and action
---@field private buf? integer
---@field private targets table<integer, table>
local View = {}
View.__index = View

---@type perch.View? the view that was entered last
local latest

local function close()
  windows.close_window(vim.api.nvim_get_current_win())
end

---@param name string
---@param keys table<string, [string, fun()]>
---@return perch.View
function M.new(name, keys)
  return setmetatable({ name = name, keys = keys, targets = {} }, View)
end

--- Returns the windows that show the view, in any tab.
---@return integer[]
function View:windows()
  return self.buf and vim.fn.win_findbuf(self.buf) or {}
end

---@private
---@return integer
function View:buffer()
  if self.buf and vim.api.nvim_buf_is_loaded(self.buf) then
    return self.buf
  end
  local buf = windows.scratch(self.name)
  self.buf, self.targets = buf, {}
  vim.bo[buf].undolevels, vim.bo[buf].modifiable, vim.bo[buf].bufhidden = -1, false, "wipe"
  vim.bo[buf].formatlistpat = [[^\s*\(\d\+\. \|[📝🧠!·] \)]]
  local keys = vim.tbl_extend("keep", self.keys, {
    q = { "close", close },
    ["g?"] = { "help", ("<Cmd>botright help perch-%s<CR>"):format(self.name) },
  })
  for key, action in pairs(keys) do
    vim.keymap.set(
      "n",
      key,
      action[2],
      { buffer = buf, nowait = true, desc = "Perch: " .. action[1] }
    )
  end
  vim.bo[buf].filetype = "perch" .. self.name
  return buf
end

--- Enters the view's window in this tab, opening one if needed. Any other view is closed.
function View:enter()
  vim.tbl_map(windows.close_window, latest and latest ~= self and latest:windows() or {})
  latest = self
  local buf = self:buffer()
  if vim.fn.bufwinid(buf) == -1 then
    highlights.define()
    local height = math.floor(vim.o.lines / 2)
    local win = vim.api.nvim_open_win(buf, false, { split = "below", win = -1, height = height })
    windows.reset_options(win)
    vim.wo[win][0].cursorline, vim.wo[win][0].winfixwidth = true, false
    vim.wo[win][0].winfixheight = true
    vim.wo[win][0].statusline = " Perch " .. self.name
  end
  vim.api.nvim_set_current_win(vim.fn.bufwinid(buf))
  vim.cmd.stopinsert()
end

--- Replaces the view's content, if it is open. The cursor stays on the target with the same `id`.
---@param title string
---@param hint string
---@param page perch.Block
function View:draw(title, hint, page)
  local buf, wins = self.buf, self:windows()
  if not (buf and wins[1]) then
    return
  end
  local was_on = vim.tbl_map(function(win)
    return self.targets[vim.fn.line(".", win)] or {}
  end, wins)
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, page.lines)
  vim.bo[buf].modifiable = false
  for _, mark in ipairs(page.marks) do
    vim.api.nvim_buf_set_extmark(buf, NAMESPACE, mark[1], mark[2], mark[3])
  end
  self.targets = page.targets
  for index, win in ipairs(wins) do
    vim.wo[win][0].winbar = bars.titled(title, hint)
    local id, now = was_on[index].id, self.targets[vim.fn.line(".", win)] or {}
    if id and id ~= now.id then
      self:go_to(id, win)
    end
  end
end

--- Returns the target of the cursor's line.
---@return table?
function View:target()
  return self.targets[vim.fn.line(".")]
end

--- Moves the cursor to the first line of the target with this id, if there is one.
---@param id string|integer
---@param win? integer
function View:go_to(id, win)
  for line = 1, vim.api.nvim_buf_line_count(assert(self.buf)) do
    if self.targets[line] and self.targets[line].id == id then
      return vim.api.nvim_win_set_cursor(win or 0, { line, 0 })
    end
  end
end

return M
