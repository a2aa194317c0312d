--- Edits, sends and removes the messages that wait for a turn to end.
local client = require("perch.client")
local drafts = require("perch.drafts")
local floating_input = require("perch.ui.floating_input")
local notify = require("perch.notify")

local M = {}

---@class perch.QueuedRef
---@field chatId string
---@field id string
---@field text string

---@type string[] the edited texts so far, oldest first
local history = {}

--- Opens a floating input at the cursor. If the message leaves the queue meanwhile, the new text
--- goes to its chat's draft.
---@param message perch.QueuedRef
function M.edit(message)
  floating_input.open({
    title = "Queued message",
    action = "save",
    lines = { vim.fn.line("."), vim.fn.line(".") },
    text = message.text,
    history = history,
    has_mentions = true,
    done = function(text)
      if not text or text == "" or text == message.text then
        return
      end
      local params = { chatId = message.chatId, id = message.id, text = text }
      client.request("perch/chat/queue", params, function(problem)
        if problem then
          drafts.add(message.chatId, text)
          notify.problem(problem)
        end
      end)
    end,
  })
end

---@param message perch.QueuedRef
function M.send_now(message)
  local params = { chatId = message.chatId, id = message.id, send = true }
  client.request("perch/chat/queue", params, notify.if_problem)
end

--- Removes a message, and leaves its text in the unnamed register, as `x` does elsewhere.
---@param message perch.QueuedRef
function M.remove(message)
  vim.fn.setreg('"', vim.split(message.text, "\n"), "c")
  local params = { chatId = message.chatId, id = message.id }
  client.request("perch/chat/queue", params, notify.if_problem)
end

return M
