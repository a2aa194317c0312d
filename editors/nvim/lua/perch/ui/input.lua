--- Manages the input buffer: its text, the history of sent messages, and sending.
local attachments = require("perch.attachments")
local client = require("perch.client")
local drafts = require("perch.drafts")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local slash = require("perch.slash")

local M = {}

---@type string[] oldest first
local sent = {}
local recalled = 0 -- the index in `sent` of the message that was last recalled

---@return string
function M.text()
  return table.concat(vim.api.nvim_buf_get_lines(panel.buffer("input"), 0, -1, true), "\n")
end

---@param text string
function M.set_text(text)
  local buf, lines = panel.buffer("input"), vim.split(text, "\n")
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    vim.api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
  panel.redraw()
end

--- Makes the input's present text the oldest that |u| can reach.
function M.clear_undo()
  local buf = panel.buffer("input")
  local levels = vim.bo[buf].undolevels
  vim.bo[buf].undolevels = -1
  M.set_text(M.text())
  vim.bo[buf].undolevels = levels
end

--- Adds text below what the user has written.
---@param text string
function M.add_text(text)
  M.set_text(M.text() == "" and text or M.text() .. "\n" .. text)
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
  M.set_text(sent[recalled] or "")
  return true
end

--- Sends a message with the attachments. If that fails, both go back to their chat's draft.
---@param text string
---@param queue? boolean during a turn, wait for its end instead of steering it
function M.send(text, queue)
  sent[#sent + 1], recalled = text ~= sent[#sent] and text or nil, 0
  local subcommand = slash.subcommand(text)
  if subcommand then
    return vim.cmd.Perch({ args = subcommand })
  end
  local context, shown = attachments.context(), session.chat
  context[#context + 1] = attachments.active_file()
  local attached = attachments.take()
  ---@param problem? string
  ---@param chat? perch.Chat
  local function restore_if_failed(problem, _, chat)
    if problem then
      drafts.add((chat or shown or {}).id, text, attached)
      notify.problem(problem)
    end
  end
  if queue and client.get() and not client.supports("perch/chat/queue") then
    return restore_if_failed("The server is too old to queue a message. Run :Perch install.")
  end
  panel.scroll_to_end()
  local params = { text = text, context = context, queue = queue or nil }
  session.request("perch/chat/send", params, restore_if_failed)
end

---@param queue? boolean
function M.submit(queue)
  local text = M.text()
  if vim.trim(text) ~= "" then
    M.set_text("")
    M.send(text, queue)
  end
end

return M
