--- Names settings, chats and their states, in the words that Perch's other front ends use.
local block = require("perch.ui.block")
local drafts = require("perch.drafts")
local entries = require("perch.entries")
local format = require("perch.ui.format")

local M = {}

M.WORKING, M.WAITING, M.DONE = "Working", "Waiting for you", "Done"

local NAME_WIDTH = 24

M.SETTINGS = {
  mode = "Mode",
  permissions = "Permissions",
  edits = "Edits",
  model = "Model",
  subagentModel = "Subagent model",
  effort = "Effort",
  flock = "Flock",
  agent = "Agent",
}
local VALUES = {
  mode = { agents = "Agents", plan = "Plan", ask = "Ask" },
  permissions = {
    plan = "Read only",
    default = "Ask first",
    ["auto-review"] = "Auto Review",
    ["take-the-wheel"] = "Take the Wheel",
  },
  edits = { ask = "Ask first", auto = "Applied without asking" },
  subagentModel = { inherit = "Same as the chat" },
  effort = {
    off = "Off",
    low = "Low",
    medium = "Medium",
    high = "High",
    xhigh = "Xhigh",
    max = "Max",
    flock = "Flock",
  },
  flock = { on = "On", off = "Off" },
}

---@param name perch.Setting
---@param value string as the protocol has it
---@return string
function M.value(name, value)
  return VALUES[name] and VALUES[name][value] or value
end

--- Returns a setting with its label, such as "Permissions: Ask first".
---@param name perch.Setting
---@param value string
---@return string
function M.setting(name, value)
  return ("%s: %s"):format(M.SETTINGS[name], M.value(name, value))
end

--- Returns a chat's title, or else its first message.
---@param chat perch.Chat
---@return string
function M.title(chat)
  local title = entries.get(chat.id).title
  local first = title == ""
    and vim.iter(chat.items):find(function(item)
      return item.kind == "userMessage"
    end)
  return first and first.text or title ~= "" and title or "New chat"
end

--- Returns a title in quotes, cut to leave room for the rest of a message.
---@param title string
---@return string
function M.quoted(title)
  return ("“%s”"):format(block.truncate(title:gsub("%s+", " "), NAME_WIDTH))
end

---@param count integer
---@return string
function M.pending(count)
  return "pending changes in " .. block.plural(count, "file")
end

--- Returns the title of a listed chat. One that has only a draft is named after that.
---@param entry perch.ChatEntry
---@return string
function M.entry_title(entry)
  local draft = drafts.text(entry.chatId):match("%S[^\n]*")
  return entry.title ~= "" and entry.title or draft or "New chat"
end

--- Returns a listed chat's state, or nil if it is idle and read.
---@param entry perch.ChatEntry
---@return string?
function M.entry_state(entry)
  local state = entry.statusText or entry.running and M.WORKING or nil
  return state and entry.unread and not entry.running and state .. ", unread" or state
end

--- Returns the rest of what a list says about a chat, the most pressing first.
---@param entry perch.ChatEntry
---@return string
function M.entry_details(entry)
  local tasks, files, queued = entry.tasks or 0, entry.pendingFiles or 0, #(entry.queued or {})
  return format.join(
    (entry.worktree or entries.worktree(entry.chatId)) and "worktree",
    tasks > 0 and block.plural(tasks, "task"),
    files > 0 and M.pending(files),
    queued > 0 and queued .. " queued",
    drafts.has(entry.chatId) and "draft",
    format.dollars(entry.costUsd),
    entry.updatedAt and format.age(entry.updatedAt)
  )
end

--- Returns a listed chat as one line.
---@param entry perch.ChatEntry
---@return string
function M.entry(entry)
  local details = format.join(M.entry_state(entry), M.entry_details(entry))
  return block.printable(("%s (%s)"):format(M.entry_title(entry), details))
end

return M
