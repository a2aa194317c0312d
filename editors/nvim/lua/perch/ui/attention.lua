--- Tells the user about turns that they can't see, and tells the server which chat they have read.
local chats = require("perch.chats")
local client = require("perch.client")
local entries = require("perch.entries")
local format = require("perch.ui.format")
local notify = require("perch.notify")
local scroll = require("perch.ui.scroll")
local session = require("perch.session")
local windows = require("perch.ui.windows")
local wording = require("perch.ui.wording")

local M = {}

local has_focus = true

--- Returns whether the panel shows that chat to the user.
---@param id string
---@return boolean
function M.is_in_view(id)
  return has_focus and windows.is_visible() and session.chat ~= nil and session.chat.id == id
end

--- Marks the panel's chat as read, if it is unread and in view.
function M.mark_read()
  local chat = session.chat
  local entry = chat and not chat.disconnected and entries.get(chat.id)
  if entry and entry.unread and M.is_in_view(entry.chatId) then
    entries.update({ chat = vim.tbl_extend("force", entry, { unread = false }) })
    client.request("perch/chat/read", { chatId = entry.chatId }, function() end)
  end
end

--- Notifies the user that a turn needs an answer or has ended, unless they can see that.
---@param chat perch.Chat
---@param event "waiting"|"ended"
function M.notify_if_unseen(chat, event)
  if M.is_in_view(chat.id) and scroll.is_following(windows.open.transcript) then
    return
  end
  local name = wording.quoted(wording.title(chat))
  if event == "waiting" then
    local prompt = chat.prompts[#chat.prompts]
    local subject = prompt.question or prompt.title or prompt.plan.title
    subject = prompt.helper and ("%s asks: %s"):format(prompt.helper, subject) or subject
    local command = chat == session.chat and ":Perch" or ":Perch next"
    local text = ("%s: %s (%s): %s"):format(name, wording.WAITING, command, subject)
    notify.background(text, vim.log.levels.WARN)
  elseif not assert(chat.turn).inline then -- an inline edit shows its end in the file
    notify.background(("%s: %s."):format(name, format.status(assert(chat.turn))))
  end
end

vim.api.nvim_create_autocmd({ "FocusGained", "FocusLost" }, {
  group = vim.api.nvim_create_augroup("perch.attention", {}),
  callback = function(event)
    has_focus = event.event == "FocusGained"
    M.mark_read()
  end,
})

return M
