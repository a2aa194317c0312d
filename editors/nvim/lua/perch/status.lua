--- Builds the statusline text: the chats' state, the hunks to review, the notes and the tasks.
local block = require("perch.ui.block")
local chats = require("perch.chats")
local entries = require("perch.entries")
local notes = require("perch.notes.state")
local pending = require("perch.review.pending")
local wording = require("perch.ui.wording")

local M = {}

local shown = ""

--- Names the first of the chats that are in a state, and counts the others.
---@param titles string[]
---@param state string
---@return string?
local function describe(titles, state)
  local more = titles[2] and (" and %d more"):format(#titles - 1) or ""
  -- Some statusline plugins evaluate a `%` in the text that they are given.
  return titles[1] and ("%s%s: %s"):format(wording.quoted(titles[1]):gsub("%%", "﹪"), more, state)
end

--- Returns a part each for the chats that wait, that work, and that have ended unseen.
---@return string[]
local function chat_states()
  local waiting, working, unread, ending, parts = {}, {}, {}, nil, {}
  for _, chat in ipairs(chats.all()) do
    if chat.prompts[1] or chats.is_running(chat) then
      table.insert(chat.prompts[1] and waiting or working, wording.title(chat))
    end
  end
  for _, entry in ipairs(entries.unread()) do
    if not require("perch.ui.attention").is_in_view(entry.chatId) then
      ending = ending or entry.statusText
      table.insert(unread, wording.entry_title(entry))
    end
  end
  parts[#parts + 1] = describe(waiting, wording.WAITING)
  parts[#parts + 1] = describe(working, wording.WORKING)
  parts[#parts + 1] = describe(unread, ending or wording.DONE)
  return parts
end

---@return string
function M.text()
  local parts, files, hunks, tasks = chat_states(), pending.files(), 0, 0
  for _, chat in ipairs(chats.all()) do
    tasks = tasks + #chats.tasks(chat)
  end
  for _, file in ipairs(files) do
    hunks = hunks + #file.hunks
  end
  if hunks > 0 then
    local spread = files[2] and (" in %d files"):format(#files) or ""
    table.insert(parts, block.plural(hunks, "hunk") .. spread)
  end
  if notes.all()[1] then
    table.insert(parts, block.plural(#notes.all(), "note"))
  end
  if tasks > 0 then
    table.insert(parts, block.plural(tasks, "task"))
  end
  return parts[1] and "Perch: " .. table.concat(parts, " · ") or ""
end

vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("perch.status", {}),
  pattern = { "PerchUpdate", "PerchChanges", "PerchChats" },
  callback = function()
    local text = M.text()
    if text ~= shown then
      shown = text
      vim.cmd("redrawstatus!")
    end
  end,
})

return M
