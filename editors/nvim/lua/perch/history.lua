--- Lists, renames, forks, exports and deletes stored chats, and copies the last answer.
local client = require("perch.client")
local drafts = require("perch.drafts")
local entries = require("perch.entries")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local wording = require("perch.ui.wording")

local M = {}

M.FORMATS = { "markdown", "json" }

local KEEP, DELETE = "Keep the chat", "Delete the chat"

--- Sends a request that an older server lacks, and shows its failure.
---@param method string
---@param params table
---@param done fun(result: any)
local function request(method, params, done)
  client.request_feature(method, params, function(problem, result)
    if problem then
      return notify.problem(problem)
    end
    done(result)
  end)
end

--- Fetches the project's chats, newest first, after those that have only a draft.
---@param query { text?: string, limit?: integer } with a `text`, only the chats that contain it
---@param done fun(problem?: string, found?: perch.ChatEntry[])
function M.fetch(query, done)
  if query.text then
    return client.request_feature("perch/chat/search", query, function(problem, result)
      done(problem, not problem and result.chats or nil)
    end)
  end
  client.request("perch/chat/list", query, function(problem, result)
    if problem then
      return done(problem)
    end
    for _, id in ipairs(drafts.chat_ids()) do
      local is_listed = vim.iter(result.chats):any(function(entry)
        return entry.chatId == id
      end)
      if not is_listed then
        table.insert(result.chats, 1, entries.get(id))
      end
    end
    done(nil, result.chats)
  end)
end

--- Lets the user pick one of the project's chats with `vim.ui.select`.
function M.pick()
  M.fetch({}, function(problem, found)
    if not (found and found[1]) then
      return notify.problem(problem or "There are no earlier chats in this project.")
    end
    vim.ui.select(found, { prompt = "Perch chats", format_item = wording.entry }, function(choice)
      if choice then
        session.resume(choice.chatId)
      end
    end)
  end)
end

--- Returns the entry of the panel's chat. Warns if that chat has no message yet.
---@return perch.ChatEntry?
function M.current()
  if session.chat and session.chat.items[1] then
    return entries.get(session.chat.id)
  end
  notify.problem("This chat has no messages yet. :Perch chats lists the others.")
end

---@param entry perch.ChatEntry
---@param title? string asked for if absent
function M.rename(entry, title)
  ---@param typed? string
  local function send(typed)
    if typed and typed:find("%S") then
      request("perch/chat/rename", { chatId = entry.chatId, title = typed }, function()
        local known = entries.get(entry.chatId)
        entries.update({ chat = vim.tbl_extend("force", known, { title = vim.trim(typed) }) })
      end)
    end
  end
  if title then
    return send(title)
  end
  vim.ui.input({ prompt = "Name of the chat: ", default = entry.title }, send)
end

--- Copies a chat into a new one, and opens that.
---@param entry perch.ChatEntry
---@param item_id? string a message of the user's to stop before, or an item of the last turn to keep
function M.fork(entry, item_id)
  request("perch/chat/fork", { chatId = entry.chatId, itemId = item_id }, function(result)
    session.resume(result.chatId)
    drafts.add(result.chatId, result.draft or "")
    panel.focus()
    notify.background(("This is a fork of %s."):format(wording.quoted(entry.title)))
  end)
end

--- Opens a chat's text in a new, unnamed buffer.
---@param entry perch.ChatEntry
---@param format? string one of `M.FORMATS`
function M.export(entry, format)
  format = format or M.FORMATS[1]
  if not vim.list_contains(M.FORMATS, format) then
    return notify.problem(":Perch export takes `markdown` or `json`.")
  end
  request("perch/chat/export", { chatId = entry.chatId, format = format }, function(result)
    local buf = vim.api.nvim_create_buf(true, false)
    vim.bo[buf].modeline = false -- it has untrusted program and model output
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, require("perch.ui.block").split(result.text))
    vim.bo[buf].modified, vim.bo[buf].filetype = false, format
    require("perch.ui.windows").open_buffer(buf)
    notify.background("This is the exported chat. :write FILE saves it.")
  end)
end

--- Deletes a chat, once the user has read what the server says that will do.
---@param entry perch.ChatEntry
function M.delete(entry)
  local id = entry.chatId
  if entry.title == "" and drafts.has(id) then -- the server has stored nothing of it
    return vim.ui.select({ KEEP, DELETE }, { prompt = "Delete this draft?" }, function(choice)
      if choice == DELETE then
        session.forget(id)
      end
    end)
  end
  request("perch/chat/delete", { chatId = id, dryRun = true }, function(warning)
    vim.ui.select({ KEEP, DELETE }, { prompt = warning.text }, function(choice)
      if choice == DELETE then
        request("perch/chat/delete", { chatId = id }, function(result)
          session.forget(id)
          notify.background((result.text:gsub("%s*\n%s*", " ")))
        end)
      end
    end)
  end)
end

--- Copies the last answer of the panel's chat to the unnamed register, and to the clipboard.
function M.copy_answer()
  local answer = vim.iter(session.chat and session.chat.items or {}):rfind(function(item)
    return item.kind == "message" and not item.parentId and (item.text or ""):find("%S") ~= nil
  end)
  if not answer then
    return notify.problem("This chat has no answer to copy.")
  end
  local lines = vim.split(vim.trim(answer.text), "\n")
  vim.fn.setreg('"', lines, "l")
  if vim.fn.has("clipboard") == 1 then
    vim.fn.setreg("+", lines, "l")
  end
  -- With 'cmdheight' 0, a message from within a mapping would cause a hit-enter prompt.
  vim.schedule_wrap(notify.background)("Copied the last answer.")
end

return M
