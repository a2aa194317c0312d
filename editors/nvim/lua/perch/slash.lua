--- Recognises commands in the input, and runs the slash commands that are the editor's own.
local client = require("perch.client")

local M = {}

local LIST_MS = 2000

---@type table<string, { subcommand: string, description?: string, takes_word?: boolean }>
local OWN = {
  new = { subcommand = "new", description = "Start a new chat" },
  clear = { subcommand = "new" },
  resume = { subcommand = "chats", description = "List and search the chats", takes_word = true },
  chats = { subcommand = "chats", takes_word = true },
  history = { subcommand = "chats", takes_word = true },
  login = { subcommand = "login", description = "Enter a provider's key", takes_word = true },
  rename = { subcommand = "rename", description = "Rename this chat", takes_word = true },
  fork = { subcommand = "fork", description = "Go on in a copy of this chat" },
  export = { subcommand = "export", description = "Open this chat as text", takes_word = true },
  copy = { subcommand = "copy", description = "Copy the last answer" },
}

--- Returns whether a message is a command, by the server's rules: `!COMMAND`, or a slash, a name,
--- and then a space or the end. So "/etc/hosts is odd" and "![a](a.png)" are ordinary messages.
---@param text string
---@return boolean
function M.is_command(text)
  -- Lua patterns know only ASCII, so replace other letters first. The class 2 is a word character,
  -- and those above 3 are scripts such as Han.
  local ascii = vim.trim(text):gsub("[\194-\244][\128-\191]*", function(character)
    local class = vim.fn.charclass(character)
    return (class == 2 or class > 3) and "a" or class == 0 and " " or nil
  end)
  local is_shell = ascii:find("^![^[!=]") ~= nil
  return is_shell or (ascii .. " "):find("^/%w[%w_:-]*%s") ~= nil
end

--- Returns whether the server has a command of that name, such as a skill of the user's. It blocks,
--- or a message typed straight after `/new` would go to the old chat.
---@param name string
---@return boolean
local function is_servers(name)
  local running = client.supports("perch/commands/list") and client.get()
  ---@diagnostic disable-next-line: param-type-mismatch
  local reply = running and running:request_sync("perch/commands/list", vim.empty_dict(), LIST_MS)
  return vim.iter(reply and reply.result and reply.result.commands or {}):any(function(command)
    return command.name == name
  end)
end

--- Returns the arguments of `:Perch` that a message stands for, if it is one of the editor's commands.
---@param text string
---@return string[]?
function M.subcommand(text)
  local name, rest = vim.trim(text):match("^/(%l+)(.*)$")
  local own, word = OWN[name], (rest or ""):match("^ +([^\n]+)$")
  local fits = own
    and (rest == "" or word and own.takes_word and (name == "rename" or not word:find(" ")))
  if fits and not is_servers(name) then
    return { own.subcommand, word }
  end
end

--- Adds the editor's commands that start with the text to the server's completions.
---@param text string the input up to the cursor
---@param items { text: string, description?: string }[]
function M.add_completions(text, items)
  for name, own in vim.spairs(OWN) do
    local is_listed = vim.iter(items):any(function(item)
      return vim.trim(item.text) == "/" .. name
    end)
    if own.description and vim.startswith("/" .. name, text) and not is_listed then
      table.insert(items, { text = "/" .. name, description = own.description })
    end
  end
end

return M
