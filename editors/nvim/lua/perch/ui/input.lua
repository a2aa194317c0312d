--- Manages the input buffer: its text, the history of sent messages, and sending.
local attachments = require("perch.attachments")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")

local M = {}

---@type string[] oldest first
local sent = {}
local recalled = 0 -- the index in `sent` of the message that was last recalled

---@return string
function M.text()
  return table.concat(vim.api.nvim_buf_get_lines(panel.buffer("input"), 0, -1, true), "\n")
end

---@param text string
local function set_text(text)
  local buf, lines = panel.buffer("input"), vim.split(text, "\n")
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    vim.api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
  panel.redraw()
end

--- Adds text below what the user has written.
---@param text string
function M.add_text(text)
  set_text(M.text() == "" and text or M.text() .. "\n" .. text)
end

--- Returns whether the input holds a recalled message that the user hasn't edited.
---@return boolean
function M.is_recalled()
  return M.text() == sent[recalled]
end

--- Recalls the previous or next sent message, unless that would replace the user's own text.
---@param step 1|-1
---@return boolean done
function M.recall(step)
  local from = M.text() == "" and #sent + 1 or M.is_recalled() and recalled
  local at_edge = vim.fn.line(".") == (step < 0 and 1 or vim.fn.line("$"))
  if not (from and at_edge and sent[math.min(from, from + step)]) then
    return false
  end
  recalled = from + step
  set_text(sent[recalled] or "")
  return true
end

--- Sends a message with the attachments. If that fails, both are restored to the input.
---@param text string
function M.send(text)
  local context = attachments.context()
  context[#context + 1] = attachments.active_file()
  local restore_attachments = attachments.drop()
  sent[#sent + 1], recalled = text ~= sent[#sent] and text or nil, 0
  panel.scroll_to_end()
  session.send(text, context, function(problem)
    if problem then
      restore_attachments()
      set_text(M.text() == "" and text or text .. "\n" .. M.text())
      notify.problem(problem)
    end
  end)
end

function M.submit()
  local text = M.text()
  if vim.trim(text) ~= "" then
    set_text("")
    M.send(text)
  end
end

return M
