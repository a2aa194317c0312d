--- Builds the statusline text: the chats' state, the hunks to review, the notes and the tasks.
local block = require("perch.ui.block")
local chats = require("perch.chats")
local notes = require("perch.notes.state")
local pending = require("perch.review.pending")

local M = {}

local shown = ""

---@return string
function M.text()
  local parts, files, hunks, tasks, working = {}, pending.files(), 0, 0, false
  for _, chat in ipairs(chats.all()) do
    tasks, working = tasks + #chats.tasks(chat), working or chats.is_running(chat)
  end
  for _, file in ipairs(files) do
    hunks = hunks + #file.hunks
  end
  parts[1] = chats.waiting()[1] and "waiting" or working and "working" or nil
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
  pattern = { "PerchUpdate", "PerchChanges" },
  callback = function()
    local text = M.text()
    if text ~= shown then
      shown = text
      vim.cmd("redrawstatus!")
    end
  end,
})

return M
