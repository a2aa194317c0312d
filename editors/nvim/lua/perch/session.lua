--- Tracks the current chat, which the panel shows, and runs the user's actions on it.
local chats = require("perch.chats")
local client = require("perch.client")
local install = require("perch.install")
local notify = require("perch.notify")

local M = {}

---@alias perch.ChatReply fun(problem?: string, chat?: perch.Chat)

---@type perch.Chat?
M.chat = nil
---@type string? why there is no chat
M.problem = nil

---@type perch.ChatReply[]? callbacks that wait for the chat being created
local creating

---@param problem? string
local function report(problem)
  if problem then
    notify.problem(problem)
  end
end

---@param chat? perch.Chat
---@param problem? string
local function switch(chat, problem)
  if M.chat and M.chat ~= chat then
    chats.release(M.chat)
  end
  M.chat, M.problem = chat, problem
  require("perch.ui.panel").redraw()
end

--- Returns warnings about setup problems that don't stop Perch from working.
---@return string[]
local function setup_warnings()
  local _, warnings = require("perch.config").get()
  if install.is_stale() then
    table.insert(warnings, "The server is older than the plugin. Run :Perch install.")
  end
  return warnings
end

---@param done perch.ChatReply
local function create(done)
  if creating then
    return table.insert(creating, done)
  end
  creating = { done }
  switch(nil)
  client.request("perch/chat/new", {}, function(problem, result)
    local callbacks, chat = creating, result and chats.get(result.chatId)
    creating = nil
    if chat then
      chats.set_settings(chat, result.settings)
      for _, warning in ipairs(setup_warnings()) do
        chats.add_notice(chat, "warning", warning)
      end
    end
    if not M.chat then -- unless the user went to another chat meanwhile
      switch(chat, problem)
    end
    for _, callback in ipairs(callbacks) do
      callback(problem, chat)
    end
  end)
end

--- Ensures that there is a current chat and that the running server has loaded it.
---@param done? perch.ChatReply if omitted, the panel shows any failure
function M.ensure(done)
  local chat = M.chat
  if chat and not chat.disconnected then
    return done and done(nil, chat)
  elseif chat and (chat.turn or chat.before) then
    done = done or report
    return chats.load(chat.id, function(problem, loaded)
      -- If a running server refuses the chat, as after a :cd, retrying won't help.
      done(problem and client.get() and problem .. " Or run :Perch new." or problem, loaded)
    end)
  end
  create(done or function() end)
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
    params.chatId = chat.id
    client.request(method, params, function(failure, result)
      done(failure, result, chat)
    end)
  end)
end

function M.new()
  create(function() end)
end

---@param text string
---@param context perch.Context[]
---@param done fun(problem?: string)
function M.send(text, context, done)
  M.request("perch/chat/send", { text = text, context = context }, done)
end

function M.cancel()
  if M.chat and chats.is_running(M.chat) then
    M.request("perch/chat/cancel", {}, report)
  end
end

--- Stops a background task. Without an id, asks which one if several are running.
---@param id? string or "all"
function M.stop_task(id)
  local tasks = M.chat and chats.tasks(M.chat) or {}
  if not tasks[1] then
    notify.problem("No background task is running in this chat.")
  elseif id or not tasks[2] then
    M.send("/tasks stop " .. (id or tasks[1].taskId), {}, report)
  else
    vim.ui.select(tasks, {
      prompt = "Stop which task?",
      format_item = require("perch.ui.cards").task_title,
    }, function(task)
      if task then
        M.stop_task(task.taskId)
      end
    end)
  end
end

--- Shows a chat in the panel, leaving the cursor where it is.
---@param id string
---@param done? fun() called once it is shown
function M.resume(id, done)
  chats.load(id, function(problem, chat)
    if problem then
      return notify.problem(problem)
    end
    switch(chat)
    require("perch.ui.panel").show()
    if done then
      done()
    end
  end)
end

--- Lets the user pick one of the workspace's chats.
function M.history()
  client.request("perch/chat/list", {}, function(problem, result)
    if problem or not result.chats[1] then
      return notify.problem(problem or "There are no earlier chats in this project.")
    end
    vim.ui.select(result.chats, {
      prompt = "Perch chats",
      format_item = require("perch.ui.bars").chat_label,
    }, function(choice)
      if choice then
        M.resume(choice.chatId)
      end
    end)
  end)
end

--- Switches to the next chat that has an unanswered prompt.
function M.next_waiting()
  local waiting = chats.waiting()
  if not waiting[1] then
    return notify.problem("Nothing is waiting for you.")
  end
  local following = vim.iter(waiting):find(function(chat)
    return M.chat ~= nil and chat.id > M.chat.id
  end)
  local chat = following or waiting[1]
  if not chat.settings then -- an inline edit's chat, which was never loaded
    return M.resume(chat.id, require("perch.ui.panel").focus)
  end
  switch(chat)
  require("perch.ui.panel").focus()
end

function M.load_older()
  M.ensure(function(problem, chat)
    if chat and chat.before then
      chats.load_older(chat, report)
    end
    report(problem)
  end)
end

function M.restart()
  client.stop(function()
    client.connect(function(problem)
      report(problem)
      if not problem and (M.chat or M.problem) then
        M.ensure()
      end
    end)
  end)
end

-- Close a chat that the user left running once it finishes, after the other listeners have run.
vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("perch.session", {}),
  pattern = "PerchUpdate",
  callback = function(update)
    local chat = chats.get(update.data.chatId)
    if chat ~= M.chat and chat.turn and not chats.is_running(chat) then
      vim.schedule(function()
        if chat ~= M.chat and not chat.buffered and vim.list_contains(chats.all(), chat) then
          chats.release(chat)
        end
      end)
    end
  end,
})

return M
