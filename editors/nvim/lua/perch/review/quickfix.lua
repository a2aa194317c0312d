--- Shows the hunks in a quickfix list, and updates it as they change.
local block = require("perch.ui.block")
local buffers = require("perch.editor.buffers")
local format = require("perch.ui.format")
local locations = require("perch.review.locations")
local notify = require("perch.notify")
local pending = require("perch.review.pending")
local proposals = require("perch.review.proposals")

local M = {}

M.SCOPES = { "turn", "chat" }

local TITLE = "Perch: :Perch accept|reject"

local list_id = -1
---@type perch.HunkLocation[] one for each entry
local listed = {}
---@type table[]
local entries = {}

---@class perch.Owner
---@field chatId? string
---@field turnId? string

---@type perch.Owner whose hunks are listed
local scope = {}

---@return perch.HunkLocation[]
local function in_scope()
  return vim.tbl_filter(function(location)
    local hunk = location.hunk
    return (scope.chatId or hunk.chatId) == hunk.chatId
      and (scope.turnId or hunk.turnId) == hunk.turnId
  end, locations.all())
end

---@return boolean
local function is_current()
  return vim.fn.getqflist({ id = 0 }).id == list_id
end

local function refill()
  local list = vim.fn.getqflist({ id = list_id, idx = 0 })
  if list.id ~= list_id then
    return
  end
  local before = entries
  listed = in_scope()
  entries = vim.tbl_map(function(location)
    local is_new_file = location.proposal and location.file.change == "create"
    return {
      bufnr = location.buf
        or is_new_file and proposals.buffer(location.proposal, location.file)
        or buffers.add(vim.uri_to_fname(location.file.uri)),
      module = block.printable(location.file.path),
      lnum = location.line,
      text = block.printable(format.join(locations.describe(location), location.hunk.owner)),
    }
  end, listed)
  if not vim.deep_equal(entries, before) then
    -- Replacing the entries moves the cursor to the current one, so make that the user's line.
    local line = vim.fn.win_gettype() == "quickfix" and vim.fn.line(".") or list.idx
    vim.fn.setqflist({}, "r", { id = list_id, items = entries, idx = math.min(line, #entries) })
  end
end

---@return perch.Owner
function M.scope()
  return vim.deepcopy(scope)
end

--- Narrows the list to the panel's chat, or to its latest turn that has hunks.
---@param what? string
local function narrow(what)
  local chat = what and require("perch.session").chat
  scope = { chatId = what and (chat and chat.id or "") }
  local latest = nil
  for _, location in ipairs(what == "turn" and in_scope() or {}) do
    latest = math.max(latest or 0, tonumber(location.hunk.turnId) or 0)
  end
  scope.turnId = latest and ("%d"):format(latest)
end

---@param what? string one of `M.SCOPES`, or nil for all hunks
function M.open(what)
  if what and not vim.list_contains(M.SCOPES, what) then
    return notify.problem("Write :Perch review, :Perch review turn or :Perch review chat.")
  end
  pending.fetch(function(problem)
    narrow(what)
    if not in_scope()[1] then
      return notify.problem(problem or "There is nothing to review.")
    elseif not is_current() then
      vim.fn.setqflist({}, " ", { title = TITLE })
      list_id = vim.fn.getqflist({ id = 0 }).id
    end
    entries = {}
    refill()
    vim.cmd("botright copen " .. math.max(3, math.min(#listed, 10)))
  end)
end

--- Returns the hunks on some lines of the current window, or nil if it doesn't show this list.
---@param lines perch.Lines
---@return perch.HunkLocation[]?
function M.in_lines(lines)
  if vim.fn.win_gettype() == "quickfix" and is_current() then
    return vim.list_slice(listed, lines[1], lines[2])
  end
end

local group = vim.api.nvim_create_augroup("perch.quickfix", {})
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "PerchChanges",
  callback = vim.schedule_wrap(refill),
})

return M
