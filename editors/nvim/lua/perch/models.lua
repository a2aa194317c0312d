--- Fetches a chat's model menu, and runs the commands that set up a model.
local chats = require("perch.chats")
local client = require("perch.client")
local format = require("perch.ui.format")
local install = require("perch.install")
local notify = require("perch.notify")
local paths = require("perch.paths")

local M = {}

local finished_setups = 0 -- how many `local` or `login` terminals have exited

--- Returns a key made of everything that is known to affect a chat's model menu.
---@param chat perch.Chat
---@return string
local function cache_key(chat)
  local settings, turn = assert(chat.settings), chat.turn
  return format.join(
    settings.model,
    settings.effort,
    settings.agent,
    chat.usage and chat.usage.model,
    turn and turn.stopReason == "error" and turn.id,
    tostring(finished_setups)
  )
end

--- Requests the chat's model menu, and stores it in `chat.menu`.
---@param chat perch.Chat
---@param done? fun(problem?: string)
function M.fetch(chat, done)
  local key = cache_key(chat)
  chat.menu_key = key
  client.request("perch/models/list", { chatId = chat.id }, function(problem, menu)
    if menu and (chat.menu_key == key or not chat.menu) then
      chats.set_menu(chat, menu)
    end
    if done then
      done(problem)
    end
  end)
end

--- Fetches the menu if it may be out of date. It never starts a server.
---@param chat? perch.Chat
function M.refresh_if_stale(chat)
  local can_ask = chat
    and chat.settings
    and not chat.disconnected
    and client.supports("perch/models/list")
  if chat and can_ask and chat.menu_key ~= cache_key(chat) then
    M.fetch(chat)
  end
end

--- Runs `perch-lsp local` or `perch-lsp login` in a terminal, because both are interactive, and an
--- API key must not end up in the command-line history.
---@param name "local"|"login"
---@param argument? string
function M.set_up(name, argument)
  local cmd = install.command(name)
  if not cmd then
    return notify.problem(
      ("Run `perch-lsp %s` in a terminal. See :help perch-server."):format(name)
    )
  end
  if argument then
    -- The argument is a file, a provider or a model to download. Only a file is expanded.
    table.insert(cmd, name == "local" and paths.from_argument(argument) or argument)
  end
  vim.api.nvim_open_win(vim.api.nvim_create_buf(false, true), true, { split = "below", win = -1 })
  vim.fn.jobstart(cmd, {
    term = true,
    cwd = client.cwd(),
    on_exit = function()
      finished_setups = finished_setups + 1
      require("perch.ui.panel").redraw()
    end,
  })
  vim.cmd.startinsert()
end

return M
