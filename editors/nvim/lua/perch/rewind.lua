--- Implements `:Perch rewind`: picks a turn and a scope, and asks the server to rewind.
local block = require("perch.ui.block")
local chats = require("perch.chats")
local client = require("perch.client")
local input = require("perch.ui.input")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local slash = require("perch.slash")

local M = {}

M.SCOPES = {
  { "both", "revert Perch's changes, and forget the turns" },
  { "files", "revert Perch's changes, and keep the chat" },
  { "chat", "forget the turns, and keep the files" },
}

--- Returns the message that started each turn, newest first, without commands.
---@param chat perch.Chat
---@return perch.Item[]
local function turn_messages(chat)
  local found, seen = {}, {}
  for _, item in ipairs(chat.items) do
    if item.kind == "userMessage" and not seen[item.turnId] then
      seen[item.turnId] = true
      if not slash.is_command(item.text) then
        table.insert(found, 1, item)
      end
    end
  end
  return found
end

---@param message perch.Item
---@return string
local function label(message)
  return block.truncate(message.text:gsub("%s+", " "), 60)
end

---@param chat perch.Chat
---@param message perch.Item
---@param scope? string asked for if absent
local function rewind(chat, message, scope)
  if not scope then
    return vim.ui.select(M.SCOPES, {
      prompt = ("Go back to before “%s”"):format(label(message)),
      format_item = function(choice)
        return table.concat(choice, ": ")
      end,
    }, function(choice)
      if choice then
        rewind(chat, message, choice[1])
      end
    end)
  end
  panel.show()
  panel.scroll_to_end()
  local params = { chatId = chat.id, turnId = message.turnId, scope = scope }
  client.request("perch/chat/rewind", params, function(problem)
    if problem then
      notify.problem(problem)
    elseif scope ~= "files" and chat == session.chat and input.text() == "" then
      input.add_text(message.text)
    end
  end)
end

---@param chat perch.Chat
---@param scope? string
local function pick(chat, scope)
  local choices = turn_messages(chat)
  if chat.before then
    table.insert(choices, { text = "Earlier turns…" })
  elseif not choices[1] then
    return notify.problem("There is no turn to go back to.")
  end
  vim.ui.select(choices, { prompt = "Go back to before", format_item = label }, function(choice)
    if choice and choice.turnId then
      rewind(chat, choice, scope)
    elseif choice then
      chats.load_older(chat, function(problem)
        if problem then
          return notify.problem(problem)
        end
        pick(chat, scope)
      end)
    end
  end)
end

--- Starts a rewind, asking for the turn and the scope if they are not given.
---@param turn_id? string
---@param scope? string
function M.start(turn_id, scope)
  session.ensure(function(problem, chat)
    if not chat then
      return notify.problem(assert(problem))
    end
    local message = vim.iter(turn_messages(chat)):find(function(item)
      return item.turnId == turn_id
    end)
    if message then
      rewind(chat, message, scope)
    else
      pick(chat, scope)
    end
  end)
end

return M
