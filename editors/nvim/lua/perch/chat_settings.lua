--- Lists the values of a chat's settings, and changes them by command or with a picker.
local block = require("perch.ui.block")
local chats = require("perch.chats")
local client = require("perch.client")
local models = require("perch.models")
local notify = require("perch.notify")
local session = require("perch.session")
local wording = require("perch.ui.wording")

local M = {}

---@alias perch.Setting "mode"|"permissions"|"edits"|"model"|"subagentModel"|"effort"|"flock"|"agent"
---@alias perch.SettingValue [string, string?] a value and its description

---@type table<string, perch.SettingValue[]>
local FIXED_VALUES = {
  mode = {
    { "agents", "plan and act" },
    { "plan", "propose a plan and wait for approval" },
    { "ask", "read and answer" },
  },
  permissions = {
    { "default", "ask before edits and commands" },
    { "auto-review", "run what can be undone; a reviewer model judges the rest" },
    { "plan", "change nothing" },
    { "take-the-wheel", "run everything without asking" },
  },
  edits = {
    { "ask", "each edit waits for you" },
    { "auto", "commands still wait for you" },
  },
  flock = { { "on" }, { "off" } },
}
local EFFORT_DESCRIPTIONS = {
  off = "no thinking; the cheapest",
  low = "for short, well-scoped work",
  medium = "balanced, with fewer tool calls",
  high = "the default",
}
local OTHER_MODEL = { "Another…", "type its name" }

--- Returns a setting's values, as far as they are known without asking the server.
---@param name string
---@return perch.SettingValue[]
function M.values(name)
  local menu = session.chat and session.chat.menu or { models = {}, efforts = {} }
  if name == "model" or name == "subagentModel" then
    local listed = vim.tbl_map(function(model)
      return { model.name, model.detail ~= "" and model.detail or nil }
    end, menu.models)
    return name == "model" and listed or vim.list_extend({ { "inherit" } }, listed)
  elseif name == "effort" then
    local efforts = vim.tbl_map(function(effort)
      return { effort, EFFORT_DESCRIPTIONS[effort] }
    end, menu.efforts)
    return vim.list_extend(efforts, { { "flock", "switch a team of workers on or off" } })
  end
  return FIXED_VALUES[name] or {}
end

---@param name perch.Setting
---@param value string
local function set(name, value)
  local params = { [name] = value }
  if name == "edits" or name == "flock" then
    local one, other = FIXED_VALUES[name][1][1], FIXED_VALUES[name][2][1]
    if value ~= one and value ~= other then
      return notify.problem((":Perch %s takes `%s` or `%s`."):format(name, one, other))
    end
    params = name == "edits" and { autoEdits = value == "auto" } or { flock = value == "on" }
  elseif name == "effort" and value:lower() ~= "flock" then
    params.flock = false -- as /effort does
  end
  session.request("perch/chat/configure", params, function(problem, result, chat)
    if problem then
      return notify.problem(problem)
    end
    chats.set_settings(assert(chat), result.settings)
    local is_in_bar = name ~= "subagentModel" and require("perch.ui.panel").is_visible()
    if not is_in_bar then
      notify.background(wording.setting(name, value))
    end
  end)
end

---@param chat perch.Chat
local function toggle_flock(chat)
  set("flock", chat.settings.flock and "off" or "on")
end

---@param name perch.Setting
---@param chat perch.Chat
---@param values perch.SettingValue[]
local function pick(name, chat, values)
  local settings = assert(chat.settings)
  local current = name == "effort" and chat.menu.effort
    or name == "subagentModel" and chat.menu.subagentModel
    or name == "edits" and (settings.autoEdits and "auto" or "ask")
    or settings[name]
  vim.ui.select(values, {
    prompt = wording.SETTINGS[name],
    format_item = function(value)
      local chosen = value[1] == current
        or (name == "effort" and value[1] == "flock" and settings.flock)
      local label = wording.value(name, value[1]) .. (chosen and " (chosen)" or "")
      return block.printable(label .. (value[2] and ": " .. value[2] or ""))
    end,
  }, function(value)
    if value == OTHER_MODEL then
      vim.ui.input({ prompt = "Model (provider/name): " }, function(typed)
        if typed and vim.trim(typed) ~= "" then
          set(name, vim.trim(typed))
        end
      end)
    elseif value and name == "effort" and value[1] == "flock" then
      toggle_flock(chat)
    elseif value then
      set(name, value[1])
    end
  end)
end

--- Fetches the list of agents, and lets the user pick one.
---@param chat perch.Chat
local function pick_agent(chat)
  client.request("perch/learning/list", {}, function(problem, result)
    if problem then
      return notify.problem(problem)
    end
    local values = vim.tbl_map(function(agent)
      return { agent }
    end, result.agents)
    pick("agent", chat, values)
  end)
end

--- Changes a setting of the current chat. Without a value, opens a picker, or toggles Flock.
---@param name perch.Setting
---@param value? string
function M.configure(name, value)
  if value then
    return set(name, value)
  end
  session.ensure(function(problem, chat)
    if not chat then
      notify.problem(assert(problem))
    elseif name == "flock" then
      toggle_flock(chat)
    elseif name == "agent" then
      pick_agent(chat)
    elseif FIXED_VALUES[name] then
      pick(name, chat, FIXED_VALUES[name])
    else
      models.fetch(chat, function(failure)
        if failure then
          return notify.problem(failure)
        elseif name == "subagentModel" and not chat.menu.subagentModel then
          return notify.problem("The server is too old for that. Run :Perch install.")
        end
        pick(
          name,
          chat,
          vim.list_extend(M.values(name), name ~= "effort" and { OTHER_MODEL } or {})
        )
      end)
    end
  end)
end

return M
