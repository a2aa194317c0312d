--- Which model would take a chat's next turn, and getting one where there is none.
local chats = require("perch.chats")
local client = require("perch.client")
local format = require("perch.ui.format")
local install = require("perch.install")
local notify = require("perch.notify")
local paths = require("perch.paths")

local M = {}

local setups = 0 -- that have ended

--- All that is known to change a chat's menu.
---@param chat perch.Chat
---@return string
local function circumstances(chat)
  local settings, turn = assert(chat.settings), chat.turn
  return format.join(
    settings.model,
    settings.effort,
    settings.agent,
    chat.usage and chat.usage.model,
    turn and turn.stopReason == "error" and turn.id,
    tostring(setups)
  )
end

--- Sets the chat's `menu`.
---@param chat perch.Chat
---@param done? fun(problem?: string)
function M.fetch(chat, done)
  local asked = circumstances(chat)
  chat.menu_key = asked
  client.request("perch/models/list", { chatId = chat.id }, function(problem, menu)
    if menu and (chat.menu_key == asked or not chat.menu) then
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
  if chat and can_ask and chat.menu_key ~= circumstances(chat) then
    M.fetch(chat)
  end
end

--- Runs `perch-lsp local` or `perch-lsp login` in a terminal: both ask questions, and a key must
--- not pass through the command line's history.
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
    -- Unless it is a file, it names a provider or a model to download.
    table.insert(cmd, name == "local" and paths.from_argument(argument) or argument)
  end
  vim.api.nvim_open_win(vim.api.nvim_create_buf(false, true), true, { split = "below", win = -1 })
  vim.fn.jobstart(cmd, {
    term = true,
    cwd = client.cwd(),
    on_exit = function()
      setups = setups + 1
      require("perch.ui.panel").redraw()
    end,
  })
  vim.cmd.startinsert()
end

return M
