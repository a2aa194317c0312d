--- Adds, changes, deletes, lists and sends notes.
local attachments = require("perch.attachments")
local block = require("perch.ui.block")
local buffers = require("perch.editor.buffers")
local client = require("perch.client")
local floating_input = require("perch.ui.floating_input")
local marks = require("perch.review.marks")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local spans = require("perch.editor.spans")
local state = require("perch.notes.state")

local M = {}

local NO_NOTES = "There are no notes. :Perch note adds one."

---@type string[] the notes typed so far, oldest first
local history = {}

---@param note perch.Note
local function remove(note)
  client.request("perch/notes/remove", { noteId = note.noteId }, notify.if_problem)
end

---@return perch.Lines
local function cursor_line()
  return { vim.fn.line("."), vim.fn.line(".") }
end

--- Adds a note on some lines, or on the hunk or the line at the cursor. With neither lines nor a
--- text, it opens the note that is there for editing; emptying that deletes it.
---@param text? string
---@param lines? perch.Lines
function M.note(text, lines)
  if not attachments.current_context() then
    return
  end
  local buf = vim.api.nvim_get_current_buf()
  local existing = not (text or lines) and state.on_lines(buf, cursor_line())[1] or nil
  local note, hunk = existing and existing.note, marks.in_lines(buf, cursor_line())[1]
  lines = lines
    or existing and existing.span:lines()
    or hunk and { marks.lines(buf, hunk) }
    or cursor_line()
  local span = spans.track(buf, lines)
  ---@param written? string
  local function save(written)
    if written == "" and note then
      remove(note)
    elseif written and written ~= "" then
      client.request("perch/notes/set", {
        uri = vim.uri_from_bufnr(buf),
        range = spans.range(span:lines()),
        text = written,
        noteId = note and note.noteId,
      }, notify.if_problem)
    end
    span:release()
  end
  if text then
    return save(text)
  end
  floating_input.open({
    title = lines[1] == lines[2] and ("Note on line %d"):format(lines[1])
      or ("Note on lines %d-%d"):format(lines[1], lines[2]),
    action = "save",
    lines = lines,
    text = note and note.text,
    history = history,
    done = save,
  })
end

--- Deletes the notes on some lines, or at the cursor.
---@param lines? perch.Lines
function M.delete(lines)
  local found = state.on_lines(vim.api.nvim_get_current_buf(), lines or cursor_line())
  if not found[1] then
    return notify.problem("There is no note here. :Perch notes lists them.")
  end
  for _, entry in ipairs(found) do
    remove(entry.note)
  end
end

function M.delete_all()
  client.request("perch/notes/remove", {}, notify.if_problem)
end

--- Puts the notes in the quickfix list.
function M.list()
  client.request("perch/notes/list", {}, function(problem, result)
    if problem or not result.notes[1] then
      return notify.problem(problem or NO_NOTES)
    end
    local items = vim.tbl_map(function(note)
      return {
        bufnr = buffers.add(vim.uri_to_fname(note.uri)),
        module = block.printable(note.path),
        lnum = note.range.start.line + 1,
        text = note.text,
      }
    end, result.notes)
    vim.fn.setqflist({}, " ", { title = "Perch notes", items = items })
    vim.cmd("botright copen " .. math.max(3, math.min(#items, 10)))
  end)
end

--- Sends all notes to the panel's chat, as one message.
---@param text? string what to say before them
function M.send(text)
  client.request("perch/notes/list", {}, function(problem, result)
    if problem or not result.notes[1] then
      return notify.problem(problem or NO_NOTES)
    end
    panel.show()
    panel.scroll_to_end()
    session.request("perch/notes/send", { text = text }, notify.if_problem)
  end)
end

return M
