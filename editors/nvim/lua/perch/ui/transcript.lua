--- Draws a chat into the transcript buffer, rewriting only the blocks that changed.
local cards = require("perch.ui.cards")
local chats = require("perch.chats")
local chat_entries = require("perch.entries")
local plan_editor = require("perch.ui.plan_editor")
local prompt_card = require("perch.ui.prompt_card")
local proposals = require("perch.review.proposals")
local subagent_card = require("perch.ui.subagent_card")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.transcript")
local TRAILING = { turn = 1, usage = 2 } -- these are drawn at the end of their turn, in this order

---@class perch.Entry
---@field key string
---@field block perch.Block
---@field gap 0|1 blank lines above it

---@type perch.Entry[] what the buffer holds, without the entries that have no lines
local shown = {}
---@type table<string, { inputs: any[], block: perch.Block }> each block and its inputs
local cache = {}
---@type table<string, boolean>
local toggled = {}

--- Returns a chat's items in display order, with those of subagents apart.
---@param chat perch.Chat
---@return perch.Item[] top_level
---@return table<string, perch.Item[]> work each subagent's items, by its id
local function reading_order(chat)
  local last, trailing, order, children = {}, {}, {}, {}
  for index, item in ipairs(chat.items) do
    last[item.turnId or item.id] = index
  end
  for index, item in ipairs(chat.items) do
    local turn = item.turnId or item.id
    trailing[turn] = trailing[turn] or {}
    if item.parentId then
      children[item.parentId] = children[item.parentId] or {}
      table.insert(children[item.parentId], item)
    elseif TRAILING[item.kind] then
      trailing[turn][TRAILING[item.kind]] = item
    else
      table.insert(order, item)
    end
    if last[turn] == index then
      order[#order + 1] = trailing[turn][TRAILING.turn]
      order[#order + 1] = trailing[turn][TRAILING.usage]
    end
  end
  return order, children
end

--- Returns the entries to show, rendering only the blocks whose inputs have changed.
---@param chat? perch.Chat
---@param problem? string
---@param keys_enabled boolean
---@return perch.Entry[]
local function entries_of(chat, problem, keys_enabled)
  local entries, retained = {}, {}
  ---@param key string
  ---@param inputs any[] at most four
  ---@param make fun(): perch.Block
  ---@param force_gap? boolean
  local function add(key, inputs, make, force_gap)
    local old = cache[key] and cache[key].inputs
    local same = old ~= nil
    for index = 1, 4 do
      same = same and old[index] == inputs[index]
    end
    retained[key] = same and cache[key] or { inputs = inputs, block = make() }
    local block, above = retained[key].block, entries[#entries]
    if block.lines[1] then
      local gap = above and (force_gap or not (above.block.compact and block.compact)) and 1 or 0
      table.insert(entries, { key = key, block = block, gap = gap })
    end
  end

  if chat then
    local prompt = chat.prompts[1]
    if chat.before then
      add("older", {}, cards.older)
    end
    local top_level, children = reading_order(chat)
    ---@param item perch.Item
    local function add_item(item)
      local key = chat.id .. "/" .. item.id
      local display = { toggled = toggled[key], latest = item == chat.turn }
      local live = chat.turn and item.turnId == chat.turn.id and chat.turn.status ~= "ended"
      -- Hide these items while a prompt waits, since its card shows the same.
      local redundant = item.status == "proposed" or item.status == "waiting" or TRAILING[item.kind]
      if not (prompt and live and redundant) or item.kind == "helper" then
        add(key, { item, display.toggled, display.latest }, function()
          local card = cards.item(item, display)
          return item.parentId and card:indent() or card
        end, item.kind == "turn")
      end
      if item.kind == "helper" and display.toggled then
        local nested = children[item.id] or {}
        vim.iter(nested):each(add_item)
        add(key .. "/report", { item, nested[#nested] }, function()
          return subagent_card.report(item, nested[#nested]):indent()
        end)
      end
    end
    vim.iter(top_level):each(add_item)
    local listed = chat_entries.get(chat.id)
    for _, message in ipairs(listed.queued or {}) do
      add("queued/" .. message.id, { message.text }, function()
        return cards.queued({ chatId = chat.id, id = message.id, text = message.text })
      end)
    end
    if listed.worktree and not chats.is_running(chat) then
      add("worktree", {}, function()
        return cards.worktree(true)
      end)
    end
    if prompt then
      local proposal = proposals.of(prompt)
      local changes = proposal and proposal.accepted or plan_editor.version(prompt)
      add("prompt", { prompt, #chat.prompts, keys_enabled, changes }, function()
        return prompt_card.make(prompt, #chat.prompts, keys_enabled)
      end)
    end
  end
  if not (entries[1] or chat and chat.buffered) then
    add("welcome", { problem }, function()
      return cards.welcome(problem)
    end)
  end
  if chat and not chat.turn and chat_entries.worktree(chat.id) and not chat.buffered then
    add("planned worktree", {}, function()
      return cards.worktree(false)
    end)
  end
  if chat and chat.menu and not (chat.menu.current or chats.is_running(chat)) then
    add("no model", { chat.menu }, function()
      return cards.no_model(chat.menu)
    end)
  end
  cache = retained
  return entries
end

---@param entry perch.Entry
---@return integer
local function height(entry)
  return entry.gap + #entry.block.lines
end

---@param entry? perch.Entry
---@return string[]
local function lines_of(entry)
  return entry and vim.list_extend(entry.gap == 1 and { "" } or {}, entry.block.lines) or {}
end

--- Returns the first row of an entry whose highlights have changed. A long answer has thousands of
--- them and grows only at its end, so most need not be set again.
---@param old perch.Entry
---@param new perch.Entry
---@return number
local function first_changed_highlight(old, new)
  local before, after = old.block.marks, new.block.marks
  local first, differs = old.gap == new.gap and math.huge or 0, false
  for index = 1, math.max(#before, #after) do
    local was, now = before[index] or { math.huge }, after[index] or { math.huge }
    differs = differs or was[1] ~= now[1] or was[2] ~= now[2] or was[3] ~= now[3]
    first = differs and math.min(first, new.gap + was[1], new.gap + now[1]) or first
  end
  return first
end

--- Replaces one entry's lines in the buffer with another's. Either entry may be nil.
---@param buf integer
---@param row integer
---@param old? perch.Entry
---@param new? perch.Entry
local function replace(buf, row, old, new)
  local before, after, same = lines_of(old), lines_of(new), 0
  while same < #before and before[same + 1] == after[same + 1] do
    same = same + 1
  end
  local retained = old and new and math.min(same, first_changed_highlight(old, new)) or 0
  if retained < #before then
    vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, row + retained, row + #before)
  end
  if same < math.max(#before, #after) then
    vim.api.nvim_buf_set_lines(
      buf,
      row + same,
      row + #before,
      true,
      vim.list_slice(after, same + 1)
    )
  end
  for _, mark in ipairs(new and new.block.marks or {}) do
    local below = assert(new).gap + mark[1]
    if below >= retained then
      vim.api.nvim_buf_set_extmark(buf, NAMESPACE, row + below, mark[2], mark[3])
    end
  end
end

--- Forgets what was drawn. Call it when the buffer is replaced with an empty one.
function M.reset()
  shown = {}
end

---@param buf integer
---@param chat? perch.Chat
---@param problem? string why there is no chat
---@param keys_enabled boolean whether the prompt's keys work yet
function M.draw(buf, chat, problem, keys_enabled)
  local entries, index_of = entries_of(chat, problem, keys_enabled), {}
  for index, entry in ipairs(shown) do
    index_of[entry.key] = index
  end
  vim.bo[buf].modifiable = true
  local row, next_old = 0, 1
  for _, entry in ipairs(entries) do
    local index, old = index_of[entry.key], nil
    if index and index >= next_old then
      for gone = next_old, index - 1 do
        replace(buf, row, shown[gone], nil)
      end
      old, next_old = shown[index], index + 1
    end
    if not old or old.block ~= entry.block or old.gap ~= entry.gap then
      replace(buf, row, old, entry)
    end
    row = row + height(entry)
  end
  if vim.api.nvim_buf_line_count(buf) > row then
    vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, row, -1)
    vim.api.nvim_buf_set_lines(buf, row, -1, true, {})
  end
  vim.bo[buf].modifiable = false
  shown = entries
end

--- Returns the entry at a line of the buffer, and the line on which its block starts.
---@param line integer 1-based
---@return perch.Entry?, integer
local function locate(line)
  local row = 0
  for _, entry in ipairs(shown) do
    if line <= row + height(entry) then
      return entry, row + entry.gap + 1
    end
    row = row + height(entry)
  end
  return nil, row
end

--- Returns a line's target, and the URI of the file that its block is about.
---@param line integer
---@return perch.Target?, string?
function M.target(line)
  local entry, first = locate(line)
  if entry then
    return entry.block.targets[line - first + 1], entry.block.uri
  end
end

--- Returns the chat item that a line belongs to.
---@param line integer
---@return perch.Item?
function M.item(line)
  local entry = locate(line)
  return entry and entry.block.item
end

--- Returns the line on which a turn starts, if it is drawn.
---@param turn_id? string
---@return integer?
function M.line_of_turn(turn_id)
  local row = 0
  for _, entry in ipairs(shown) do
    if entry.block.item and entry.block.item.turnId == turn_id then
      return row + entry.gap + 1
    end
    row = row + height(entry)
  end
end

--- Folds or unfolds the block at a line.
---@param line integer
---@return integer? first the block's first line, if it folds
function M.toggle(line)
  local entry, first = locate(line)
  if entry and entry.block.foldable then
    toggled[entry.key] = not toggled[entry.key]
    return first
  end
end

--- Returns the height of the prompt's card at the end of the buffer, if there is one.
---@return integer?
function M.prompt_height()
  local last = shown[#shown]
  return last and last.key == "prompt" and #last.block.lines or nil
end

return M
