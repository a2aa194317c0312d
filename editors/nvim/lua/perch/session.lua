--- Tracks the current chat, which the panel shows, and runs the user's actions on it.
local chats = require("perch.chats")
local client = require("perch.client")
local drafts = require("perch.drafts")
local entries = require("perch.entries")
local install = require("perch.install")
local notify = require("perch.notify")

local M = {}

local NO_WORKTREE = "\nA message that you send now starts a chat in your own files."

---@alias perch.ChatReply fun(problem?: string, chat?: perch.Chat)

---@type perch.Chat?
M.chat = nil
---@type string? why there is no chat
M.problem = nil

---@type perch.ChatReply[]? callbacks that wait for the panel's chat, while it is being created
local creating
---@type perch.Chat? the chat to go back to if the one being loaded can't be opened
local fallback
local created = 0

--- Closes a chat that the user has left, unless that would lose something.
---@param chat? perch.Chat
local function release(chat)
  if not chat or chat == M.chat or chat == fallback or chat.buffered then
    return
  end
  -- The server doesn't store a chat until its first message, so a draft's chat has to stay open.
  local is_only_draft = drafts.has(chat.id) and entries.get(chat.id).title == ""
  if not is_only_draft and vim.list_contains(chats.all(), chat) then
    chats.release(chat)
  end
end

---@param chat? perch.Chat
---@param problem? string
---@param placeholder? string owns the draft while the chat is being created
local function switch(chat, problem, placeholder)
  local left = M.chat
  M.chat, M.problem, creating = chat, problem, nil
  drafts.switch(chat and chat.id or placeholder)
  release(left)
  require("perch.ui.panel").redraw()
end

--- Returns warnings about setup problems that don't stop Perch from working.
---@return string[]
local function setup_warnings()
  local _, warnings = require("perch.config").get()
  if install.is_stale() then
    local advice = install.step() and "It is being updated." or "Run :Perch install."
    table.insert(warnings, "The server is older than the plugin. " .. advice)
  end
  return warnings
end

---@param in_worktree? boolean
---@param done? perch.ChatReply
local function create(in_worktree, done)
  created = created + 1
  local callbacks, placeholder = { done }, "new/" .. created
  switch(nil, nil, placeholder)
  creating = callbacks
  client.request("perch/chat/new", { worktree = in_worktree or nil }, function(problem, result)
    if in_worktree and not problem and not result.worktree then
      problem = "The server is too old for worktrees. Run :Perch install."
    end
    local chat = not problem and chats.get(result.chatId) or nil
    if chat then
      entries.plan_worktree(chat.id, result.worktree)
      chats.set_settings(chat, result.settings)
      for _, warning in ipairs(setup_warnings()) do
        chats.add_notice(chat, "warning", warning)
      end
    end
    drafts.adopt(placeholder, chat and chat.id)
    if creating == callbacks then -- unless the user went to another chat meanwhile
      switch(chat, problem and problem .. (in_worktree and NO_WORKTREE or ""))
    end
    for _, callback in ipairs(callbacks) do
      callback(problem, chat)
    end
  end)
end

--- Returns whether a chat ended with its server, which had not yet stored it.
---@param chat perch.Chat
---@return boolean
local function is_lost(chat)
  return chat.disconnected == true and chat.settings ~= nil and not (chat.turn or chat.before)
end

--- Ensures that there is a current chat and that the running server has loaded it.
---@param done? perch.ChatReply if omitted, the panel shows any failure
function M.ensure(done)
  local chat = M.chat
  if creating then
    creating[#creating + 1] = done
  elseif not chat or is_lost(chat) then
    drafts.disown()
    create(chat ~= nil and entries.worktree(chat.id) ~= nil, done)
  elseif chat.disconnected or not chat.settings then
    done = done or notify.if_problem
    chats.load(chat.id, function(problem, loaded)
      -- If a running server refuses the chat, as after a :cd, retrying won't help.
      done(problem and client.get() and problem .. " Or run :Perch new." or problem, loaded)
    end)
  elseif done then
    done(nil, chat)
  end
end

--- Sends a request with the current chat's id, creating or reloading the chat if needed.
---@param method string
---@param params table
---@param done fun(problem?: string, result?: any, chat?: perch.Chat)
function M.request(method, params, done)
  M.ensure(function(problem, chat)
    if not chat then
      return done(problem)
    end
    params.chatId, chat.sending = chat.id, (chat.sending or 0) + 1
    client.request(method, params, function(failure, result)
      chat.sending = chat.sending - 1
      done(failure, result, chat)
      vim.schedule_wrap(release)(chat) -- if the user has left it meanwhile
    end)
  end)
end

---@param in_worktree? boolean
function M.new(in_worktree)
  create(in_worktree)
end

--- Runs a button's slash command, which doesn't show as the user's message.
---@param command string
---@param chat? perch.Chat by default, the current one
function M.press(command, chat)
  ---@param problem? string
  ---@param target? perch.Chat
  local function send(problem, target)
    if not target then
      return notify.if_problem(problem)
    end
    local method = client.supports("perch/chat/command") and "perch/chat/command"
      or "perch/chat/send"
    client.request(method, { chatId = target.id, text = command }, notify.if_problem)
  end
  if chat and chat ~= M.chat then
    return send(nil, chat)
  end
  require("perch.ui.panel").scroll_to_end()
  M.ensure(send)
end

--- Stops the current chat's turn.
---@return boolean was_running
function M.cancel()
  local is_running = M.chat ~= nil and chats.is_running(M.chat)
  if is_running then
    M.request("perch/chat/cancel", {}, notify.if_problem)
  end
  return is_running
end

--- Stops a background task. Without an id, asks which one if several are running.
---@param id? string or "all"
function M.stop_task(id)
  local chat = M.chat
  local tasks = chat and chats.tasks(chat) or {}
  if not tasks[1] then
    notify.problem("No background task is running in this chat.")
  elseif id or not tasks[2] then
    M.press("/tasks stop " .. (id or tasks[1].taskId))
  else
    vim.ui.select(tasks, {
      prompt = "Stop which task?",
      format_item = require("perch.ui.cards").task_title,
    }, function(task)
      if task then
        M.press("/tasks stop " .. task.taskId, chat)
      end
    end)
  end
end

--- Shows a chat in the panel, leaving the cursor where it is. The panel switches before the chat
--- has loaded, so that what the user types meanwhile goes to this chat.
---@param id string
---@param done? fun() called once it is loaded, if it is still the current chat
function M.resume(id, done)
  local chat, previous = chats.get(id), M.chat
  fallback = previous
  switch(chat)
  if is_lost(chat) then
    M.ensure()
    return require("perch.ui.panel").show()
  end
  chats.load(id, function(problem)
    if fallback == previous then
      fallback = nil
    end
    if problem and M.chat == chat then
      switch(previous, not previous and problem or nil)
    elseif M.chat == chat and done then
      done()
    end
    notify.if_problem(problem)
    release(previous)
    release(chat)
  end)
  require("perch.ui.panel").show()
end

--- Switches to the next chat that has an unanswered prompt, or else to one that is unread.
function M.next_waiting()
  local ids = vim.tbl_map(function(chat)
    return chat.id
  end, chats.waiting())
  for _, entry in ipairs(ids[1] and {} or entries.unread()) do
    table.insert(ids, entry.chatId)
  end
  if not ids[1] then
    return notify.problem("Nothing is waiting for you.")
  end
  local following = vim.iter(ids):find(function(id)
    return M.chat ~= nil and id > M.chat.id
  end)
  M.resume(following or ids[1])
  require("perch.ui.panel").focus()
end

function M.load_older()
  M.ensure(function(problem, chat)
    if chat and chat.before then
      chats.load_older(chat, notify.if_problem)
    end
    notify.if_problem(problem)
  end)
end

--- Drops all that the plugin holds of a deleted chat. If the panel has it, starts a new one.
---@param id string
function M.forget(id)
  chats.forget(id)
  if M.chat and M.chat.id == id then
    M.new()
  end
  drafts.forget(id)
  entries.forget(id)
end

function M.restart()
  client.stop(function()
    client.connect(function(problem)
      notify.if_problem(problem)
      if not problem and (M.chat or M.problem) then
        M.ensure()
      end
    end)
  end)
end

-- Close a chat that the user left running once it finishes, after the other listeners have run.
vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("perch.session", {}),
  pattern = { "PerchUpdate", "PerchChats" },
  callback = function(update)
    local chat = chats.find(update.data.chatId)
    if chat and chat ~= M.chat and chat.turn and not chats.is_running(chat) then
      vim.schedule_wrap(release)(chat)
    end
  end,
})

return M
