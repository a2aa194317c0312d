--- Builds the window bars and status lines of the panel and the views.
local block = require("perch.ui.block")
local chats = require("perch.chats")
local entries = require("perch.entries")
local format = require("perch.ui.format")
local install = require("perch.install")
local notes = require("perch.notes.state")
local pending = require("perch.review.pending")
local wording = require("perch.ui.wording")

local M = {}

--- Returns text that a 'winbar' or a 'statusline' shows literally.
---@param text string
---@return string
function M.literal(text)
  return (block.printable(text):gsub("%%", "%%%%"))
end

--- Returns a 'winbar' value that shows the chunks.
---@param chunks perch.Chunk[]
---@return string
local function bar(chunks)
  local parts = vim.tbl_map(function(chunk)
    return ("%%#%s#%s"):format(chunk[2] or "PerchBar", M.literal(chunk[1]))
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

--- Joins as many parts as fit in a row, and at least one.
---@param parts perch.Chunk[]
---@param width integer
---@return perch.Chunk[] row
---@return perch.Chunk[] rest
local function fill(parts, width)
  local row = {}
  for index, part in ipairs(parts) do
    if row[1] and width_of(row) + 3 + width_of({ part }) > width then
      return row, vim.list_slice(parts, index)
    end
    vim.list_extend(row, { { row[1] and " · " or " " }, part })
  end
  return row, {}
end

--- Returns what the top bar says of a chat, in order.
---@param chat perch.Chat
---@param omit { mode?: boolean, provider?: boolean }
---@return perch.Chunk[] parts
---@return perch.Chunk permissions the part with the permissions
local function settings_parts(chat, omit)
  local settings, menu, parts = assert(chat.settings), chat.menu or {}, {}
  ---@param text string|false|nil
  ---@param group? string
  local function add(text, group)
    parts[#parts + 1] = text and { text, group } or nil
  end
  local tasks, unchecked = #chats.tasks(chat), settings.permissions == "take-the-wheel"
  local model = menu.current or settings.model
  add(entries.worktree(chat.id) and "worktree", "PerchPath")
  add(tasks > 0 and "● " .. block.plural(tasks, "task"), "PerchRunning")
  add(notes.all()[1] and block.plural(#notes.all(), "note"), "PerchUser")
  add(settings.agent ~= "assistant" and wording.setting("agent", settings.agent), "PerchUser")
  add(not omit.mode and wording.setting("mode", settings.mode))
  add(wording.setting("permissions", settings.permissions), unchecked and "PerchWarning" or nil)
  local permissions = parts[#parts]
  add(settings.autoEdits and not unchecked and wording.setting("edits", "auto"))
  add(settings.flock and wording.setting("flock", "on"), "PerchRunning")
  local name = omit.provider and model:match("[^/]*$") or model
  add(wording.setting("model", name) .. (model ~= settings.model and " (roost)" or ""))
  add(menu.effort and wording.setting("effort", menu.effort))
  return parts, permissions
end

--- Returns the bar above the transcript, and a status line with the settings that it has no room
--- for. The usual mode gives way to the permissions, and the model's provider to what follows it.
---@param chat? perch.Chat
---@param problem? string
---@param width integer
---@return string winbar
---@return string statusline
function M.settings(chat, problem, width)
  if not (chat and chat.settings) then
    local step = install.step()
    local state = step and ("Installing: %s…"):format(step) or problem and "Perch"
    return bar({ { " " .. (state or chat and "Loading…" or "Starting…") } }), " Perch"
  end
  local parts, permissions = settings_parts(chat, {})
  local _, rest = fill(parts, width)
  local omit = { mode = vim.list_contains(rest, permissions) and chat.settings.mode == "agents" }
  _, rest = fill(settings_parts(chat, omit), width)
  omit.provider = select(2, fill(rest, width))[1] ~= nil
  local row, overflow = fill(settings_parts(chat, omit), width)
  local below = vim.tbl_map(function(chunk)
    return M.literal(chunk[1])
  end, (fill(overflow, width)))
  return bar(row), below[1] and table.concat(below) .. "%<" or " Perch"
end

--- Formats how full the context is, and what the whole chat has cost.
---@param usage? perch.Item
---@return perch.Chunk
local function usage_chunk(usage)
  local used, limit = usage and usage.contextTokens, usage and usage.contextLimit
  local share = used and limit and limit > 0 and math.ceil(used * 100 / limit)
  local context = used and "Context: " .. (share and share .. "%" or format.tokens(used))
  local text = format.join(context, usage and format.dollars(usage.chatCostUsd))
  return { text, (share or 0) >= 80 and "PerchWarning" or "PerchDim" }
end

--- Returns what most needs the user's attention, if anything does.
---@param chat? perch.Chat
---@param attached string[]
---@param answer_hint? string
---@return perch.Chunk?
local function next_action(chat, attached, answer_hint)
  local others = vim.tbl_filter(function(other)
    return other ~= chat
  end, chats.waiting())
  if answer_hint then
    return { (" %s: %s"):format(wording.WAITING, answer_hint), "PerchWarning" }
  elseif attached[1] then
    return { " + " .. table.concat(attached, ", "), "PerchPath" }
  elseif others[1] then
    local name = wording.quoted(wording.title(others[1]))
    local who = others[2] and #others .. " other chats wait" or name .. " waits"
    return { (" %s: :Perch next"):format(who), "PerchWarning" }
  elseif chat and chats.is_running(chat) then
    return { " " .. wording.WORKING, "PerchRunning" }
  elseif notes.all()[1] then
    return { (" %s: :Perch send-notes"):format(block.plural(#notes.all(), "note")), "PerchUser" }
  elseif pending.files()[1] then
    return { " Pending changes: :Perch review", "PerchPath" }
  end
end

--- Returns the bar above the input: what the user can do now, or else the chat's title. The context
--- and the cost follow if they fit.
---@param chat? perch.Chat
---@param attached string[]
---@param answer_hint? string how to answer the prompt, once its keys are enabled
---@param width integer
---@return string
function M.hint(chat, attached, answer_hint, width)
  local right = usage_chunk(chat and chat.usage)
  local room = math.max(2, width - width_of({ right }) - 4)
  local left = next_action(chat, attached, answer_hint)
    or { " " .. block.truncate(chat and wording.title(chat) or "", room), "PerchDim" }
  local gap = width - width_of({ left, right }) - 1
  return bar(gap >= 2 and { left, { (" "):rep(gap) }, right } or { left })
end

--- Returns the bar above a view.
---@param title string
---@param hint string
---@return string
function M.titled(title, hint)
  return bar({ { " " .. title, "PerchTitle" }, { "   " .. hint, "PerchDim" } })
end

return M
