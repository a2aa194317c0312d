--- The buffer that shows a chat. Only the blocks that changed are written again.
local cards = require("perch.ui.cards")
local chats = require("perch.chats")
local prompt_card = require("perch.ui.prompt_card")
local proposals = require("perch.review.proposals")
local subagent_card = require("perch.ui.subagent_card")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.transcript")
local TRAILING = { turn = 1, usage = 2 } -- these end their turn, in this order

---@class perch.Entry
---@field key string
---@field block perch.Block
---@field gap 0|1 blank lines above it

---@type perch.Entry[] what the buffer holds, without the entries that have no lines
local shown = {}
---@type table<string, { inputs: any[], block: perch.Block }> each block, and what it was made from
local made = {}
---@type table<string, boolean>
local toggled = {}

--- The items in the order in which they are read.
---@param chat perch.Chat
---@return perch.Item[] own
---@return table<string, perch.Item[]> work each helper's, by its id
local function reading_order(chat)
  local last, trailing, order, work = {}, {}, {}, {}
  for place, item in ipairs(chat.items) do
    last[item.turnId or item.id] = place
  end
  for place, item in ipairs(chat.items) do
    local turn = item.turnId or item.id
    trailing[turn] = trailing[turn] or {}
    if item.parentId then
      work[item.parentId] = work[item.parentId] or {}
      table.insert(work[item.parentId], item)
    elseif TRAILING[item.kind] then
      trailing[turn][TRAILING[item.kind]] = item
    else
      table.insert(order, item)
    end
    if last[turn] == place then
      order[#order + 1] = trailing[turn][TRAILING.turn]
      order[#order + 1] = trailing[turn][TRAILING.usage]
    end
  end
  return order, work
end

---@param chat? perch.Chat
---@param problem? string
---@param armed boolean
---@return perch.Entry[]
local function entries_of(chat, problem, armed)
  local entries, kept = {}, {}
  ---@param key string
  ---@param inputs any[] at most four
  ---@param make fun(): perch.Block
  ---@param apart? boolean
  local function add(key, inputs, make, apart)
    local old = made[key] and made[key].inputs
    local same = old ~= nil
    for place = 1, 4 do
      same = same and old[place] == inputs[place]
    end
    kept[key] = same and made[key] or { inputs = inputs, block = make() }
    local block, above = kept[key].block, entries[#entries]
    if block.lines[1] then
      local gap = above and (apart or not (above.block.compact and block.compact)) and 1 or 0
      table.insert(entries, { key = key, block = block, gap = gap })
    end
  end

  if chat then
    local prompt = chat.prompts[1]
    if chat.before then
      add("older", {}, cards.older)
    end
    local own, work = reading_order(chat)
    ---@param item perch.Item
    local function add_item(item)
      local key = chat.id .. "/" .. item.id
      local look = { toggled = toggled[key], latest = item == chat.turn }
      local live = chat.turn and item.turnId == chat.turn.id and chat.turn.status ~= "ended"
      -- While a prompt waits, its card says all that these would.
      local covered = item.status == "proposed" or item.status == "waiting" or TRAILING[item.kind]
      if not (prompt and live and covered) or item.kind == "helper" then
        add(key, { item, look.toggled, look.latest }, function()
          local card = cards.item(item, look)
          return item.parentId and card:indent() or card
        end, item.kind == "turn")
      end
      if item.kind == "helper" and look.toggled then
        local its = work[item.id] or {}
        vim.iter(its):each(add_item)
        add(key .. "/report", { item, its[#its] }, function()
          return subagent_card.report(item, its[#its]):indent()
        end)
      end
    end
    vim.iter(own):each(add_item)
    if prompt then
      local proposal = proposals.of(prompt)
      add("prompt", { prompt, #chat.prompts, armed, proposal and proposal.accepted }, function()
        return prompt_card.make(prompt, #chat.prompts, armed)
      end)
    end
  end
  if not entries[1] then
    add("welcome", { problem }, function()
      return cards.welcome(problem)
    end)
  end
  if chat and chat.menu and not (chat.menu.current or chats.is_running(chat)) then
    add("no model", { chat.menu }, function()
      return cards.no_model(chat.menu)
    end)
  end
  made = kept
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

--- The first of an entry's rows whose marks have changed. A long answer has thousands, and grows
--- only at its end.
---@param old perch.Entry
---@param new perch.Entry
---@return number
local function first_recoloured(old, new)
  local before, after = old.block.marks, new.block.marks
  local first, differs = old.gap == new.gap and math.huge or 0, false
  for place = 1, math.max(#before, #after) do
    local was, now = before[place] or { math.huge }, after[place] or { math.huge }
    differs = differs or was[1] ~= now[1] or was[2] ~= now[2] or was[3] ~= now[3]
    first = differs and math.min(first, new.gap + was[1], new.gap + now[1]) or first
  end
  return first
end

--- Turns the lines of one entry into those of another. Either may be absent.
---@param buf integer
---@param row integer
---@param old? perch.Entry
---@param new? perch.Entry
local function replace(buf, row, old, new)
  local before, after, same = lines_of(old), lines_of(new), 0
  while same < #before and before[same + 1] == after[same + 1] do
    same = same + 1
  end
  local kept = old and new and math.min(same, first_recoloured(old, new)) or 0
  if kept < #before then
    vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, row + kept, row + #before)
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
    if below >= kept then
      vim.api.nvim_buf_set_extmark(buf, NAMESPACE, row + below, mark[2], mark[3])
    end
  end
end

--- Forgets what the buffer holds, for a new and empty one.
function M.reset()
  shown = {}
end

---@param buf integer
---@param chat? perch.Chat
---@param problem? string why there is no chat
---@param armed boolean whether the prompt's keys work yet
function M.draw(buf, chat, problem, armed)
  local entries, places = entries_of(chat, problem, armed), {}
  for place, entry in ipairs(shown) do
    places[entry.key] = place
  end
  vim.bo[buf].modifiable = true
  local row, next_old = 0, 1
  for _, entry in ipairs(entries) do
    local place, old = places[entry.key], nil
    if place and place >= next_old then
      for gone = next_old, place - 1 do
        replace(buf, row, shown[gone], nil)
      end
      old, next_old = shown[place], place + 1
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

--- The entry at a line of the buffer, and the line on which its block starts.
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

--- Where a line leads, and the file that its block is about.
---@param line integer
---@return perch.Target?, string?
function M.target(line)
  local entry, first = locate(line)
  if entry then
    return entry.block.targets[line - first + 1], entry.block.uri
  end
end

--- The item that a line is part of.
---@param line integer
---@return perch.Item?
function M.item(line)
  local entry = locate(line)
  return entry and entry.block.item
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

--- How many lines at the end of the buffer are the card of a prompt.
---@return integer?
function M.prompt_height()
  local last = shown[#shown]
  return last and last.key == "prompt" and #last.block.lines or nil
end

return M
