--- Stores the list entry of each chat that has been open here: its title, state and queue. An entry
--- outlives the closing of its chat. Every change fires `User PerchChats`.
local M = {}

---@type table<string, perch.ChatEntry>
local entries = {}
---@type table<string, string> the URIs of worktrees that a chat's first message has yet to create
local planned_worktrees = {}

---@param id? string
local function emit_change(id)
  vim.api.nvim_exec_autocmds("User", {
    pattern = "PerchChats",
    modeline = false,
    data = { chatId = id },
  })
end

--- Returns a chat's entry, which is empty if the server has sent none.
---@param id string
---@return perch.ChatEntry
function M.get(id)
  return entries[id] or { chatId = id, title = "" }
end

--- Handles `perch/chat/status`.
---@param params { chat: perch.ChatEntry }
function M.update(params)
  local id = params.chat.chatId
  entries[id] = params.chat
  if params.chat.worktree then
    planned_worktrees[id] = nil
  end
  emit_change(id)
end

---@param id string
function M.forget(id)
  entries[id], planned_worktrees[id] = nil, nil
  emit_change()
end

---@param id string
---@param uri? string
function M.plan_worktree(id, uri)
  planned_worktrees[id] = uri
end

--- Returns the URI of a chat's worktree, even if it has yet to be created.
---@param id string
---@return string?
function M.worktree(id)
  return M.get(id).worktree or planned_worktrees[id]
end

--- Returns the entries of the chats whose last turn the user hasn't seen, sorted by id.
---@return perch.ChatEntry[]
function M.unread()
  local found = {}
  for _, entry in vim.spairs(entries) do
    found[#found + 1] = entry.unread and not entry.running and entry or nil
  end
  return found
end

return M
