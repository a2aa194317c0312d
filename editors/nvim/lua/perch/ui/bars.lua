--- Builds one-line texts: the window bars of the panel and views, and the history picker's entries.
local block = require("perch.ui.block")
local chats = require("perch.chats")
local format = require("perch.ui.format")
local install = require("perch.install")
local notes = require("perch.notes.state")
local pending = require("perch.review.pending")

local M = {}

--- Returns a 'winbar' value that shows the chunks literally, with `%` escaped.
---@param chunks perch.Chunk[]
---@return string
local function bar(chunks)
  local parts = vim.tbl_map(function(chunk)
    return ("%%#%s#%s"):format(chunk[2] or "PerchBar", block.printable(chunk[1]):gsub("%%", "%%%%"))
  end, chunks)
  return table.concat(parts) .. "%#PerchBar#%<"
end

---@param chunks perch.Chunk[]
---@return integer
local function width_of(chunks)
  return vim.iter(chunks):fold(0, function(sum, chunk)
    return sum + vim.fn.strdisplaywidth(chunk[1])
  end)
end

--- Formats the chat's settings. A higher `brevity`, from 0 to 4, omits more of the obvious parts.
---@param chat perch.Chat
---@param brevity integer
---@return perch.Chunk[]
local function settings_row(chat, brevity)
  local settings, menu, row = assert(chat.settings), chat.menu or {}, {}
  ---@param text string|false|nil
  ---@param group? string
  local function add(text, group)
    if text then
      vim.list_extend(row, { { row[1] and " · " or " " }, { text, group } })
    end
  end
  local tasks, unchecked = #chats.tasks(chat), settings.permissions == "take-the-wheel"
  local permissions = settings.permissions
    .. (settings.autoEdits and not unchecked and " +edits" or "")
  local model = menu.current or settings.model
  local name = brevity >= 1 and model:match("[^/]*$") or model
  add(tasks > 0 and "● " .. block.plural(tasks, "task"), "PerchRunning")
  add(notes.all()[1] and block.plural(#notes.all(), "note"), "PerchUser")
  add(settings.agent ~= "assistant" and settings.agent, "PerchUser")
  add((brevity < 3 or settings.mode ~= "agents") and settings.mode)
  add(
    (brevity < 4 or permissions ~= "default") and permissions,
    unchecked and "PerchWarning" or nil
  )
  add(settings.flock and "Flock", "PerchRunning")
  add(brevity < 2 and settings.model == "roost" and menu.current and "roost: " .. name or name)
  add(menu.effort)
  return row
end

--- Returns the bar above the transcript: running tasks, notes, agent, modes, model and effort.
---@param chat? perch.Chat
---@param problem? string
---@param width integer
---@return string
function M.settings(chat, problem, width)
  if not (chat and chat.settings) then
    local state = install.is_installing() and "Installing the server…" or problem and "Perch"
    return bar({ { " " .. (state or "Starting…") } })
  end
  local brevity = 0
  while brevity < 4 and width_of(settings_row(chat, brevity)) > width do
    brevity = brevity + 1
  end
  return bar(settings_row(chat, brevity))
end

--- Formats how full the context is, and what the whole chat has cost.
---@param usage? perch.Item
---@return perch.Chunk
local function usage_chunk(usage)
  local used, limit = usage and usage.contextTokens, usage and usage.contextLimit
  local share = used and limit and limit > 0 and math.ceil(used * 100 / limit)
  local context = used and "ctx " .. (share and share .. "%" or format.tokens(used))
  local text = format.join(context, usage and format.dollars(usage.chatCostUsd))
  return { text, (share or 0) >= 80 and "PerchWarning" or "PerchDim" }
end

--- Returns a hint on what the user can do now, and perhaps a shorter one for a narrow panel.
---@param chat? perch.Chat
---@param attached string[]
---@param answer_hint? string
---@return perch.Chunk, string?
local function next_action(chat, attached, answer_hint)
  local others = vim.tbl_filter(function(other)
    return other ~= chat
  end, chats.waiting())
  if answer_hint then
    return { " Waiting: " .. answer_hint, "PerchWarning" }
  elseif attached[1] then
    return { " + " .. table.concat(attached, ", "), "PerchPath" }
  elseif others[1] then
    local who = #others == 1 and "Another chat waits" or #others .. " other chats wait"
    return { (" %s: :Perch next"):format(who), "PerchWarning" }
  elseif chat and chats.is_running(chat) then
    return { " <CR> steer · <C-c> stop", "PerchDim" }, " <C-c> stop"
  elseif notes.all()[1] then
    return { (" %s: :Perch send-notes"):format(block.plural(#notes.all(), "note")), "PerchUser" }
  elseif pending.files()[1] then
    local files = block.plural(#pending.files(), "file")
    return { (" %s to review: :Perch review"):format(files), "PerchPath" }
  end
  return { " <CR> send · <C-j> new line", "PerchDim" }, " <CR> send"
end

--- Returns the bar above the input: what the user can do now and, if it fits, the context and cost.
---@param chat? perch.Chat
---@param attached string[]
---@param answer_hint? string how to answer the prompt, once its keys are enabled
---@param width integer
---@return string
function M.hint(chat, attached, answer_hint, width)
  local left, shorter = next_action(chat, attached, answer_hint)
  local right = usage_chunk(chat and chat.usage)
  if shorter and width_of({ left, right }) + 3 > width then
    left = { shorter, left[2] }
  end
  local gap = width - width_of({ left, right }) - 1
  return bar(gap >= 2 and { left, { (" "):rep(gap) }, right } or { left })
end

--- Returns the bar above the Learning or Traces view.
---@param title string
---@param hint string
---@return string
function M.titled(title, hint)
  return bar({ { " " .. title, "PerchTitle" }, { "   " .. hint, "PerchDim" } })
end

---@param chat { title: string, updatedAt: string, running: boolean }
---@return string
function M.chat_label(chat)
  local title = block.printable(chat.title ~= "" and chat.title or "Untitled")
  return ("%s (%s)"):format(title, chat.running and "running" or format.age(chat.updatedAt))
end

return M
