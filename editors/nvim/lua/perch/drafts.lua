--- Keeps each chat's unsent text and attachments, and swaps them in and out of the one input.
local attachments = require("perch.attachments")

local M = {}

---@class perch.Draft
---@field text string
---@field attached perch.Attachment[]

---@type table<string, perch.Draft> the drafts that aren't in the input, by chat id
local stored = {}
---@type string? the chat whose draft is in the input; with none, it goes to the next chat shown
local owner

---@param first string
---@param second string
---@return string
local function join(first, second)
  return (first == "" or second == "") and first .. second or first .. "\n" .. second
end

--- Adds text and attachments to a chat's draft, above what it has.
---@param id? string the chat; by default, the one in the panel
---@param text string
---@param attached? perch.Attachment[]
function M.add(id, text, attached)
  if id and owner and id ~= owner then
    local draft = stored[id] or { text = "", attached = {} }
    stored[id] = {
      text = join(text, draft.text),
      attached = vim.list_extend(attached or {}, draft.attached),
    }
  else
    local input = require("perch.ui.input")
    input.set_text(join(text, input.text()))
    attachments.restore(attached or {})
  end
end

--- Stores the input's draft with its chat, and puts another chat's in its place.
---@param id? string
function M.switch(id)
  if id == owner then
    return
  end
  local input = require("perch.ui.input")
  if owner then
    local draft = { text = input.text(), attached = attachments.take() }
    stored[owner] = (draft.text:find("%S") or draft.attached[1]) and draft or nil
    input.set_text("")
  end
  local had_owner, draft = owner ~= nil, stored[id]
  owner = id
  if id and draft then
    stored[id] = nil
    M.add(id, draft.text, draft.attached)
  end
  if had_owner then
    input.clear_undo() -- or `u` would bring back the other chat's text
  end
end

--- Gives the draft that was typed for a chat that didn't exist yet to that chat.
---@param placeholder string
---@param id? string nil if it couldn't be created: the draft then goes to the input
function M.adopt(placeholder, id)
  local draft = stored[placeholder]
  stored[placeholder] = nil
  if owner == placeholder then
    owner = id
  elseif draft then
    M.add(id, draft.text, draft.attached)
  end
end

--- Lets the input's draft go to the next chat that is shown, since its own chat no longer exists.
function M.disown()
  owner = nil
end

--- Returns whether a chat that isn't in the panel has a draft.
---@param id string
---@return boolean
function M.has(id)
  return stored[id] ~= nil
end

--- Returns the ids of the chats that have a draft and aren't in the panel.
---@return string[]
function M.chat_ids()
  return vim.fn.sort(vim.tbl_keys(stored))
end

---@param id string
---@return string
function M.text(id)
  return stored[id] and stored[id].text or ""
end

---@param id string
function M.forget(id)
  stored[id] = nil
end

return M
