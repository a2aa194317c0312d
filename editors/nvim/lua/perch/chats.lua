--- Stores each chat's state, as the server reports it. Every change fires `User PerchUpdate`.
local client = require("perch.client")
local entries = require("perch.entries")

local M = {}

local PAGE_SIZE = 200
-- What unfinished items become when the server exits, and so can't send their status itself.
local INTERRUPTED_TURN =
  { status = "ended", stopReason = "error", statusText = "Stopped by an error" }
local INTERRUPTED_ITEM = { status = "cancelled", statusText = "stopped" }

---@class perch.Chat
---@field id string
---@field items perch.Item[] in the order of their creation; a changed item is a new table
---@field index table<string, integer> each item's position in `items`, by its id
---@field prompts perch.Prompt[] the unanswered prompts, oldest first
---@field settings? perch.Settings
---@field turn? perch.Item the latest turn
---@field usage? perch.Item the last one with a context size, plus the chat's latest cost
---@field menu? perch.ModelMenu
---@field menu_key? string the cache key of the last request for `menu`
---@field before? any the cursor for loading the next older page
---@field disconnected? boolean its server has exited, so it must be loaded again
---@field buffered? perch.Update[] updates received while the chat is loading
---@field rewound_at? integer the `seq` of the last update that rewound or restored a turn
---@field sending? integer how many of its requests are unanswered; one may start a turn

---@type table<string, perch.Chat>
local chats = {}
---@type table<string, thread> the suspended handlers of the server's requests, by prompt id
local open_requests = {}

---@param chat perch.Chat
---@param event? "waiting"|"ended"
local function emit_update(chat, event)
  vim.api.nvim_exec_autocmds("User", {
    pattern = "PerchUpdate",
    modeline = false,
    data = { chatId = chat.id, event = event },
  })
end

--- Adds an item to a chat, or merges a partial update into the existing item.
---@param chat perch.Chat
---@param item perch.Item
local function merge_item(chat, item)
  local position = chat.index[item.id] or #chat.items + 1
  local merged = vim.tbl_extend("force", chat.items[position] or {}, item)
  for _, key in ipairs(item.cleared or {}) do
    merged[key] = nil
  end
  merged.cleared = nil
  if item.status then -- Neovim 0.11 drops the null that clears a temporary remark
    merged.remark = item.remark
  end
  if merged.append then
    merged.text, merged.append = (merged.text or "") .. merged.append, nil
  end
  chat.items[position], chat.index[item.id] = merged, position
  if merged.kind == "turn" and (not chat.turn or position >= chat.index[chat.turn.id]) then
    chat.turn = merged
  elseif merged.kind == "usage" then
    -- A turn that only ran a side job reports no context size, so keep the previous one.
    local known = merged.contextTokens and merged or chat.usage or merged
    chat.usage = vim.tbl_extend("force", known, {})
    chat.usage.chatCostUsd = merged.chatCostUsd
  end
end

---@param chat perch.Chat
---@param items perch.Item[]
local function set_items(chat, items)
  chat.items, chat.index, chat.turn, chat.usage = {}, {}, nil, nil
  for _, item in ipairs(items) do
    merge_item(chat, item)
  end
end

--- Returns the state of a chat, creating an empty one if needed.
---@param id string
---@return perch.Chat
function M.get(id)
  chats[id] = chats[id] or { id = id, items = {}, index = {}, prompts = {} }
  return chats[id]
end

--- Returns the state of a chat, if the plugin has any.
---@param id? string
---@return perch.Chat?
function M.find(id)
  return chats[id]
end

---@param id string
function M.forget(id)
  chats[id] = nil
end

---@param chat perch.Chat
---@return boolean
function M.is_running(chat)
  return chat.turn ~= nil and chat.turn.status ~= "ended"
end

--- Returns the chat's running background tasks.
---@param chat perch.Chat
---@return perch.Item[]
function M.tasks(chat)
  return vim.tbl_filter(function(item)
    return item.kind == "task" and item.status == "running"
  end, chat.items)
end

--- Returns all loaded chats, sorted by id.
---@return perch.Chat[]
function M.all()
  local found = {}
  for _, chat in vim.spairs(chats) do
    table.insert(found, chat)
  end
  return found
end

--- Returns the chats that have an unanswered prompt.
---@return perch.Chat[]
function M.waiting()
  return vim.tbl_filter(function(chat)
    return chat.prompts[1] ~= nil
  end, M.all())
end

---@param chat perch.Chat
---@param settings perch.Settings
function M.set_settings(chat, settings)
  chat.settings = settings
  emit_update(chat)
end

---@param chat perch.Chat
---@param menu perch.ModelMenu
function M.set_menu(chat, menu)
  chat.menu = menu
  emit_update(chat)
end

--- Adds a notice that exists only in the plugin. The server doesn't store it.
---@param chat perch.Chat
---@param level "warning"|"error"
---@param text string
function M.add_notice(chat, level, text)
  merge_item(chat, { id = text, kind = "notice", level = level, text = text })
  emit_update(chat)
end

--- Loads a chat again after a rewind, since only the server knows which items remain.
---@param chat perch.Chat
local function reload(chat)
  M.load(chat.id, function(problem)
    if problem and not chat.disconnected then
      M.add_notice(chat, "error", problem)
    end
  end)
end

--- Handles `perch/chat/update`.
---@param update perch.Update
function M.update(update)
  local chat, item = M.get(update.chatId), update.item
  if item.rewound or (item.rewound == false and not item.status) then
    chat.rewound_at = update.seq
    return not chat.buffered and reload(chat) or nil
  elseif chat.buffered then
    table.insert(chat.buffered, update)
  end
  local was_running = M.is_running(chat)
  merge_item(chat, item)
  chat.settings = item.settings or chat.settings
  local worktree = entries.get(chat.id).worktree
  if worktree and item.status then -- a call, a task or a turn may have ended
    require("perch.editor.worktree_files").reload(worktree)
  end
  emit_update(chat, was_running and not M.is_running(chat) and "ended" or nil)
end

--- Handles a prompt request, and keeps it open until the prompt is dismissed: replying earlier
--- would count as a rejection. The answer is sent separately with `perch/prompt/answer`, which also
--- works for a prompt that came with a loaded chat.
---@async
---@param prompt perch.Prompt
function M.hold_prompt(prompt)
  local chat = M.get(prompt.chatId)
  if not M.find_prompt(prompt) then
    table.insert(chat.prompts, prompt)
  end
  open_requests[prompt.promptId] = coroutine.running()
  emit_update(chat, "waiting")
  coroutine.yield()
end

--- Returns a prompt's position among its chat's unanswered prompts.
---@param prompt { promptId: string, chatId: string }
---@return integer?
function M.find_prompt(prompt)
  for position, other in ipairs(M.get(prompt.chatId).prompts) do
    if other.promptId == prompt.promptId then
      return position
    end
  end
end

--- Handles `perch/prompt/dismiss`.
---@param prompt { promptId: string, chatId: string }
function M.dismiss_prompt(prompt)
  local position, thread = M.find_prompt(prompt), open_requests[prompt.promptId]
  open_requests[prompt.promptId] = nil
  if thread then
    coroutine.resume(thread)
  end
  if position then
    table.remove(chats[prompt.chatId].prompts, position)
    emit_update(chats[prompt.chatId])
  end
end

--- Loads a chat from the server. It requests at least as many items as are already loaded, since a
--- turn or a task among the older ones may still be running.
---@param id string
---@param done fun(problem?: string, chat?: perch.Chat)
function M.load(id, done)
  local chat = M.get(id)
  chat.buffered = chat.buffered or {}
  local params = { chatId = id, limit = PAGE_SIZE + #chat.items }
  client.request("perch/chat/load", params, function(problem, page)
    local buffered = chat.buffered
    chat.buffered = nil
    if problem then
      return done(problem)
    elseif not buffered then
      return done(nil, chat) -- a concurrent load finished first
    end
    set_items(chat, page.items)
    chat.settings, chat.before, chat.disconnected = page.settings, page.before, nil
    for _, update in ipairs(buffered) do
      if update.seq > page.seq then
        merge_item(chat, update.item)
      end
    end
    for _, prompt in ipairs(page.prompts) do
      if not M.find_prompt(prompt) then
        table.insert(chat.prompts, prompt)
      end
    end
    entries.update({ chat = page.chat or { chatId = id, title = page.title or "" } })
    if (chat.rewound_at or 0) > page.seq then
      reload(chat)
    end
    emit_update(chat)
    done(nil, chat)
  end)
end

---@param chat perch.Chat
---@param done fun(problem?: string)
function M.load_older(chat, done)
  local before = chat.before
  client.request("perch/chat/load", { chatId = chat.id, before = before }, function(problem, page)
    if page and chat.before == before then
      set_items(chat, vim.list_extend(page.items, chat.items))
      chat.before = page.before
      emit_update(chat)
    end
    done(problem)
  end)
end

--- Closes a chat so that another editor can open it, unless a turn or a task is running, or a
--- message is queued or on its way.
---@param chat perch.Chat
function M.release(chat)
  local queued = entries.get(chat.id).queued or {}
  if not (M.is_running(chat) or (chat.sending or 0) > 0 or M.tasks(chat)[1] or queued[1]) then
    chats[chat.id] = nil
    -- The server closes an inline edit's chat itself. Closing it here could stop a refinement.
    local is_inline = chat.turn and chat.turn.inline
    if not (chat.disconnected or is_inline) and client.supports("perch/chat/close") then
      client.request("perch/chat/close", { chatId = chat.id }, function() end)
    end
  end
end

--- Handles the server's exit: drops all prompts, and marks running turns and items as ended.
---@param reason string
function M.disconnect(reason)
  open_requests = {}
  for _, chat in pairs(chats) do
    chat.prompts, chat.disconnected, chat.rewound_at, chat.menu_key = {}, true, nil, nil
    for _, item in ipairs(chat.items) do
      if vim.list_contains({ "queued", "running", "waiting" }, item.status) then
        local change = item.kind == "turn" and INTERRUPTED_TURN or INTERRUPTED_ITEM
        merge_item(chat, vim.tbl_extend("force", item, change))
      end
    end
    if chat.turn or chat.before then
      M.add_notice(chat, "error", reason .. " Send a message to start it again and go on.")
    end
    emit_update(chat)
  end
end

return M
