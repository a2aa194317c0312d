--- What the server has said of each chat. Every change fires `User PerchUpdate`.
local client = require("perch.client")

local M = {}

local PAGE = 200

---@class perch.Chat
---@field id string
---@field items perch.Item[] in the order of their creation; a changed item is a new table
---@field index table<string, integer> each item's place, by its id
---@field prompts perch.Prompt[] those that wait, oldest first
---@field settings? perch.Settings
---@field turn? perch.Item the latest turn
---@field usage? perch.Item the latest that tells of the context, with the chat's latest cost
---@field menu? perch.ModelMenu
---@field menu_key? string the circumstances in which the menu was last asked for
---@field before? any where the next older page ends
---@field disconnected? boolean the server that had it has gone, so it must be loaded again
---@field buffered? perch.Update[] updates that came while it was being loaded
---@field rewound_at? integer the `seq` of the last update that rewound a turn or brought one back

---@type table<string, perch.Chat>
local chats = {}
---@type table<string, thread> the server's open requests, by prompt
local held = {}

---@param chat perch.Chat
---@param event? "waiting"|"ended"
local function announce(chat, event)
  vim.api.nvim_exec_autocmds("User", {
    pattern = "PerchUpdate",
    modeline = false,
    data = { chatId = chat.id, event = event },
  })
end

---@param chat perch.Chat
---@param item perch.Item
local function put(chat, item)
  local place = chat.index[item.id] or #chat.items + 1
  local merged = vim.tbl_extend("force", chat.items[place] or {}, item)
  for _, key in ipairs(item.cleared or {}) do
    merged[key] = nil
  end
  merged.cleared = nil
  if item.status then -- Neovim 0.11 drops the null that ends a passing remark
    merged.remark = item.remark
  end
  if merged.append then
    merged.text, merged.append = (merged.text or "") .. merged.append, nil
  end
  chat.items[place], chat.index[item.id] = merged, place
  if merged.kind == "turn" and (not chat.turn or place >= chat.index[chat.turn.id]) then
    chat.turn = merged
  elseif merged.kind == "usage" then
    -- A turn that only ran a side job says nothing of the context.
    local known = merged.contextTokens and merged or chat.usage or merged
    chat.usage = vim.tbl_extend("force", known, {})
    chat.usage.chatCostUsd = merged.chatCostUsd
  end
end

---@param chat perch.Chat
---@param items perch.Item[]
local function fill(chat, items)
  chat.items, chat.index, chat.turn, chat.usage = {}, {}, nil, nil
  for _, item in ipairs(items) do
    put(chat, item)
  end
end

---@param id string
---@return perch.Chat
function M.get(id)
  chats[id] = chats[id] or { id = id, items = {}, index = {}, prompts = {} }
  return chats[id]
end

---@param chat perch.Chat
---@return boolean
function M.is_running(chat)
  return chat.turn ~= nil and chat.turn.status ~= "ended"
end

--- The background tasks that still run.
---@param chat perch.Chat
---@return perch.Item[]
function M.tasks(chat)
  return vim.tbl_filter(function(item)
    return item.kind == "task" and item.status == "running"
  end, chat.items)
end

--- The chats that this editor holds, by id.
---@return perch.Chat[]
function M.all()
  local found = {}
  for _, chat in vim.spairs(chats) do
    table.insert(found, chat)
  end
  return found
end

--- The chats that have a prompt waiting.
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
  announce(chat)
end

---@param chat perch.Chat
---@param menu perch.ModelMenu
function M.set_menu(chat, menu)
  chat.menu = menu
  announce(chat)
end

--- Adds a notice of the plugin's own, which the server doesn't keep.
---@param chat perch.Chat
---@param level "warning"|"error"
---@param text string
function M.add_notice(chat, level, text)
  put(chat, { id = text, kind = "notice", level = level, text = text })
  announce(chat)
end

--- Loads a chat again after a rewind, since only the server knows what is left of it.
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
  put(chat, item)
  chat.settings = item.settings or chat.settings
  announce(chat, was_running and not M.is_running(chat) and "ended" or nil)
end

--- Handles the request of a prompt. The answer goes by `perch/prompt/answer`, which also works for
--- a prompt that came with a loaded chat. An earlier reply would be a rejection, so this waits.
---@async
---@param prompt perch.Prompt
function M.hold_prompt(prompt)
  local chat = M.get(prompt.chatId)
  if not M.find_prompt(prompt) then
    table.insert(chat.prompts, prompt)
  end
  held[prompt.promptId] = coroutine.running()
  announce(chat, "waiting")
  coroutine.yield()
end

--- The place of a prompt among those that wait in its chat.
---@param prompt { promptId: string, chatId: string }
---@return integer?
function M.find_prompt(prompt)
  for place, other in ipairs(M.get(prompt.chatId).prompts) do
    if other.promptId == prompt.promptId then
      return place
    end
  end
end

--- Handles `perch/prompt/dismiss`.
---@param prompt { promptId: string, chatId: string }
function M.dismiss_prompt(prompt)
  local place, thread = M.find_prompt(prompt), held[prompt.promptId]
  held[prompt.promptId] = nil
  if thread then
    coroutine.resume(thread)
  end
  if place then
    table.remove(chats[prompt.chatId].prompts, place)
    announce(chats[prompt.chatId])
  end
end

--- Reaches as far back as is held already: a turn or a task that began there may still run.
---@param id string
---@param done fun(problem?: string, chat?: perch.Chat)
function M.load(id, done)
  local chat = M.get(id)
  chat.buffered = chat.buffered or {}
  local params = { chatId = id, limit = PAGE + #chat.items }
  client.request("perch/chat/load", params, function(problem, page)
    local early = chat.buffered
    chat.buffered = nil
    if problem then
      return done(problem)
    elseif not early then
      return done(nil, chat) -- another load came first
    end
    fill(chat, page.items)
    chat.settings, chat.before, chat.disconnected = page.settings, page.before, nil
    for _, update in ipairs(early) do
      if update.seq > page.seq then
        put(chat, update.item)
      end
    end
    for _, prompt in ipairs(page.prompts) do
      if not M.find_prompt(prompt) then
        table.insert(chat.prompts, prompt)
      end
    end
    if (chat.rewound_at or 0) > page.seq then
      reload(chat)
    end
    announce(chat)
    done(nil, chat)
  end)
end

---@param chat perch.Chat
---@param done fun(problem?: string)
function M.load_older(chat, done)
  local before = chat.before
  client.request("perch/chat/load", { chatId = chat.id, before = before }, function(problem, page)
    if page and chat.before == before then
      fill(chat, vim.list_extend(page.items, chat.items))
      chat.before = page.before
      announce(chat)
    end
    done(problem)
  end)
end

--- Lets go of a chat, unless it is at work, so that another window can take it.
---@param chat perch.Chat
function M.release(chat)
  if not (M.is_running(chat) or M.tasks(chat)[1]) then
    chats[chat.id] = nil
    if not chat.disconnected and client.supports("perch/chat/close") then
      client.request("perch/chat/close", { chatId = chat.id }, function() end)
    end
  end
end

--- The server has gone, and its turns and prompts with it.
---@param reason string
function M.disconnect(reason)
  held = {}
  for _, chat in pairs(chats) do
    chat.prompts, chat.disconnected, chat.rewound_at, chat.menu_key = {}, true, nil, nil
    for _, item in ipairs(chat.items) do
      if vim.list_contains({ "queued", "running", "waiting" }, item.status) then
        local ended = { status = "ended", stopReason = "error" }
        local change = item.kind == "turn" and ended or { status = "cancelled" }
        put(chat, vim.tbl_extend("force", item, change))
      end
    end
    if chat.turn or chat.before then
      M.add_notice(chat, "error", reason .. " Send a message to start it again and go on.")
    end
    announce(chat)
  end
end

return M
