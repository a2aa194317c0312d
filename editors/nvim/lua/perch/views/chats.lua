--- Shows the Chats view: the project's chats with their states, or those that a search finds.
local block = require("perch.ui.block")
local history = require("perch.history")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local windows = require("perch.ui.windows")
local wording = require("perch.ui.wording")

local M = {}

local PAGE_SIZE = 100
local TITLE_WIDTH = { least = 16, most = 48 }
local KEYS = "<CR> open · s search · R rename · F fork · E export · D delete · g? help"

---@type { icon: string, group: string }[] by rank
local STATES = {
  { icon = "? ", group = "PerchWarning" },
  { icon = "● ", group = "PerchRunning" },
  { icon = "✓ ", group = "PerchOk" },
  { icon = "  ", group = "PerchDim" },
}

---@type perch.View
local view
---@type perch.ChatEntry[]?
local listed
---@type string?
local search
---@type string?
local problem
local limit, last_fetch_id = PAGE_SIZE, 0

--- Returns a chat's place in the list: waiting, working, unread, and then the rest.
---@param entry perch.ChatEntry
---@return integer
local function rank(entry)
  return entry.status == "waiting" and 1 or entry.running and 2 or entry.unread and 3 or 4
end

---@param page perch.Block
---@param entry perch.ChatEntry
---@param title_width integer
local function add_entry(page, entry, title_width)
  local first, style, state = #page.lines + 1, STATES[rank(entry)], wording.entry_state(entry)
  local title = block.truncate(wording.entry_title(entry), title_width)
  local is_current = session.chat and session.chat.id == entry.chatId
  local is_failure = rank(entry) == 3 and entry.statusText ~= wording.DONE
  page:add({
    is_failure and { "! ", "PerchWarning" } or { style.icon, style.group },
    { title, is_current and "PerchTitle" or nil },
    { (" "):rep(title_width - vim.fn.strdisplaywidth(title) + 2) },
    { state or "", is_failure and "PerchWarning" or style.group },
    { (state and " · " or "") .. wording.entry_details(entry), "PerchDim" },
  })
  if entry.snippet then
    local snippet = block.truncate(entry.snippet:gsub("%s+", " "), vim.o.columns - 5)
    page:add({ { "    " .. snippet, "PerchDim" } })
  end
  page:set_target(first, { id = entry.chatId, entry = entry })
end

---@param page perch.Block
---@param found perch.ChatEntry[]
local function add_list(page, found)
  local widest = vim.iter(found):fold(0, function(width, entry)
    return math.max(width, vim.fn.strdisplaywidth(block.printable(wording.entry_title(entry))))
  end)
  local room = math.min(TITLE_WIDTH.most, math.floor(vim.o.columns / 3))
  local title_width = math.max(TITLE_WIDTH.least, math.min(widest, room))
  for wanted = 1, #STATES do
    for _, entry in ipairs(found) do
      if rank(entry) == wanted then
        add_entry(page, entry, title_width)
      end
    end
  end
  if #found >= limit then
    page:add({ { "<CR>", "PerchKey" }, { " show more chats", "PerchDim" } }, { more = true })
  elseif not found[1] then
    local text = search and "No chat contains that. An empty search lists them all."
      or "There are no chats in this project yet."
    page:add({ { text, "PerchDim" } })
  end
end

local function draw()
  local page = block.new()
  page:paragraph({ "! ", "PerchError" }, problem, "PerchError")
  if listed then
    add_list(page, listed)
  elseif not problem then
    page:add({ { "Loading…", "PerchDim" } })
  end
  view:draw(search and "Chats with " .. wording.quoted(search) or "Chats", KEYS, page)
end

local function fetch()
  last_fetch_id = last_fetch_id + 1
  local fetch_id = last_fetch_id
  history.fetch({ text = search, limit = limit }, function(failure, found)
    if fetch_id == last_fetch_id then
      problem, listed = failure, found
      draw()
    end
  end)
end

local function close()
  vim.tbl_map(windows.close_window, view:windows())
end

--- Returns an action on the chat under the cursor.
---@param action fun(entry: perch.ChatEntry)
---@param leaves? boolean it goes to another window, so the view closes
---@return fun()
local function on_entry(action, leaves)
  return function()
    local entry = (view:target() or {}).entry
    if not entry then
      return notify.problem("Put the cursor on a chat.")
    elseif leaves then
      close()
    end
    action(entry)
  end
end

local open_entry = on_entry(function(entry)
  session.resume(entry.chatId)
  panel.focus()
end, true)

local function activate()
  if (view:target() or {}).more then
    limit = limit + PAGE_SIZE
    return fetch()
  end
  open_entry()
end

local function ask_for_search()
  vim.ui.input({ prompt = "Search the chats for: " }, function(text)
    if text then
      M.open(text:find("%S") and vim.trim(text) or nil)
    end
  end)
end

---@param subcommand string
---@return fun()
local function leave_for(subcommand)
  return function()
    close()
    vim.cmd.Perch(subcommand)
  end
end

view = require("perch.ui.view").new("chats", {
  ["<CR>"] = { "open the chat", activate },
  s = { "search", ask_for_search },
  R = { "rename", on_entry(history.rename) },
  F = { "fork", on_entry(history.fork, true) },
  E = { "export as Markdown", on_entry(history.export, true) },
  D = { "delete", on_entry(history.delete) },
  gn = { "new chat", leave_for("new") },
  gw = { "new chat in a worktree", leave_for("new-worktree") },
  r = { "refresh", fetch },
})

---@param text? string what to search for
function M.open(text)
  listed, problem, search, limit = nil, nil, text, PAGE_SIZE
  view:enter()
  draw()
  fetch()
end

vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("perch.chats_view", {}),
  pattern = "PerchChats",
  callback = function()
    if view:windows()[1] then
      fetch()
    end
  end,
})

return M
