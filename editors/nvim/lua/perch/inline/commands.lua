--- Starts, refines and cancels inline edits, and carries them into the panel.
local attachments = require("perch.attachments")
local chats = require("perch.chats")
local edits = require("perch.inline.edits")
local floating_input = require("perch.ui.floating_input")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local spans = require("perch.editor.spans")

local M = {}

---@type string[] the instructions so far, oldest first
local history = {}

--- Returns the current buffer's latest edit on some lines, or at the cursor, unless it is settled.
---@param lines? perch.Lines
---@return perch.InlineEdit?
local function edit_on(lines)
  return vim.iter(edits.of(vim.api.nvim_get_current_buf())):rfind(function(edit)
    local is_settled = edit.status == "done" and not edit.has_hunks
    return not is_settled and edits.is_on(edit, lines or { vim.fn.line("."), vim.fn.line(".") })
  end)
end

---@param lines perch.Lines
---@param is_selection boolean
---@param earlier? perch.InlineEdit
---@return string
local function title(lines, is_selection, earlier)
  if earlier and earlier.status ~= "failed" then
    return earlier.status == "done" and "Refine the edit" or "Reply to Perch"
  elseif lines[1] ~= lines[2] then
    return ("Edit lines %d-%d"):format(lines[1], lines[2])
  end
  return (is_selection and "Edit line %d" or "Edit at line %d"):format(lines[1])
end

--- Edits some lines of the current file, or at the cursor. On the lines of an edit that has ended,
--- it goes on from that one. Without an instruction, it asks for one.
---@param instruction? string
---@param selected? perch.Lines
---@param context? perch.Context[] the diagnostics to fix, which make it a new edit
function M.edit(instruction, selected, context)
  if not attachments.current_context() then
    return
  end
  local buf, earlier = vim.api.nvim_get_current_buf(), edit_on(selected)
  if earlier and earlier.status == "working" then
    return notify.problem("Those lines are being edited. :Perch cancel stops that.")
  elseif earlier and context and context[1] then
    edits.cancel(earlier)
    earlier = nil
  end
  local failed = earlier and earlier.status == "failed" and earlier or {}
  selected = selected or earlier and earlier.span:lines()
  local span = spans.track(buf, selected or { vim.fn.line("."), vim.fn.line(".") })
  ---@param text? string
  local function send(text)
    if text and text ~= "" then
      local lines = span:lines()
      edits.send({
        buf = buf,
        lines = lines,
        cursor = not selected and { line = lines[1] - 1, character = 0 } or nil,
        instruction = text,
        context = context or failed.context,
      }, earlier)
    end
    span:release()
  end
  if instruction then
    table.insert(history, instruction)
    return send(instruction)
  end
  floating_input.open({
    title = title(span:lines(), selected ~= nil, earlier),
    action = "send",
    lines = span:lines(),
    text = failed.instruction,
    history = history,
    has_mentions = true,
    done = send,
  })
end

--- Stops the inline edit at the cursor, or hides its message. With none there, takes the file's
--- latest edit that is being written, or else the latest message if no turn runs in the panel.
---@return boolean found
function M.cancel()
  local is_chat_running = session.chat and chats.is_running(session.chat)
  local here, all = edit_on(), edits.of(vim.api.nvim_get_current_buf())
  local edit = here and here.status ~= "done" and here
    or vim.iter(all):rfind(function(other)
      return other.status == "working"
    end)
    or not is_chat_running
      and vim.iter(all):rfind(function(other)
        return other.status ~= "done"
      end)
  if edit then
    edits.cancel(edit)
  end
  return edit and true or false
end

--- Opens the chat of the inline edit at the cursor, or of the file's latest, in the panel.
function M.open_chat()
  local all = edits.of(vim.api.nvim_get_current_buf())
  local edit = edit_on() or all[#all]
  if not (edit and edit.chatId) then
    return notify.problem("There is no inline edit in this file.")
  end
  session.resume(edit.chatId, function()
    if edit.status ~= "working" then
      edits.forget(edit)
    end
    panel.focus()
  end)
end

return M
