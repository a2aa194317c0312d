--- Tracks the files and selections to send with the next message.
local buffers = require("perch.editor.buffers")
local documents = require("perch.editor.documents")
local notify = require("perch.notify")
local paths = require("perch.paths")
local spans = require("perch.editor.spans")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.attachments")

---@class perch.Attachment
---@field entry perch.Context
---@field buf? integer
---@field mark? integer an extmark that tracks the selected lines as the user types

---@type perch.Attachment[]
local attached = {}
---@type integer? the file window that the user was in last
local last_window

--- Builds the context entry for a buffer, or for some of its lines.
---@param buf integer
---@param lines? perch.Lines
---@return perch.Context
local function context(buf, lines)
  return {
    kind = lines and "selection" or "file",
    uri = vim.uri_from_bufnr(buf),
    range = lines and spans.range(lines),
  }
end

--- Returns the entry for the current file or those lines of it. Warns if the buffer is not a file.
---@param lines? perch.Lines
---@return perch.Context?
function M.current_context(lines)
  local buf = vim.api.nvim_get_current_buf()
  if documents.is_file(buf) then
    return context(buf, lines)
  end
  notify.problem("This buffer is not a file.")
end

--- Attaches a context entry, unless the same one is already attached.
---@param entry perch.Context
function M.add_context(entry)
  local attachment = { entry = entry }
  local buf = entry.kind == "selection" and buffers.find(vim.uri_to_fname(entry.uri))
  if buf then
    local first, ending = entry.range.start.line, entry.range["end"]
    local stop = math.max(first + 1, ending.line + math.min(ending.character, 1))
    local mark =
      vim.api.nvim_buf_set_extmark(buf, NAMESPACE, first, 0, { end_row = stop, strict = false })
    attachment = { entry = context(buf, { first + 1, stop }), buf = buf, mark = mark }
  elseif entry.kind == "file" then
    entry.kind = "attachment" -- for a `file`, the model would get only the name
  end
  if
    not vim.iter(M.context()):any(function(other)
      return vim.deep_equal(other, attachment.entry)
    end)
  then
    table.insert(attached, attachment)
  end
end

--- Attaches the current file, or those lines of it.
---@param lines? perch.Lines
---@return boolean attached
function M.add(lines)
  local entry = M.current_context(lines)
  if entry then
    M.add_context(entry)
  end
  return entry ~= nil
end

--- Attaches any file, also one outside the project.
---@param name string as typed on the command line
---@return boolean attached
function M.add_file(name)
  local path = paths.from_argument(name)
  if not path then
    notify.problem(("%s is not a file that can be read."):format(name))
    return false
  end
  M.add_context({ kind = "attachment", uri = vim.uri_from_fname(path) })
  return true
end

--- Returns the attachments with their current ranges, without closed or deleted selections.
---@return perch.Context[]
function M.context()
  local entries = {}
  for _, attachment in ipairs(attached) do
    if not attachment.mark then
      table.insert(entries, attachment.entry)
    elseif documents.is_file(attachment.buf) then
      local row, _, details = unpack(
        vim.api.nvim_buf_get_extmark_by_id(
          attachment.buf,
          NAMESPACE,
          attachment.mark,
          { details = true }
        )
      )
      local last = details and details.end_row + (details.end_col > 0 and 1 or 0)
      if last and last > row then
        table.insert(entries, context(attachment.buf, { row + 1, last }))
      end
    end
  end
  return entries
end

--- Returns the entry for the current file, or else for the visible file that the user was in last.
---@return perch.Context?
function M.active_file()
  local in_view = vim.api.nvim_tabpage_list_wins(0)
  local candidates =
    { vim.api.nvim_get_current_win(), last_window or vim.fn.win_getid(vim.fn.winnr("#")) }
  for _, win in ipairs(vim.list_extend(candidates, in_view)) do
    if vim.list_contains(in_view, win) and documents.is_file(vim.api.nvim_win_get_buf(win)) then
      return context(vim.api.nvim_win_get_buf(win))
    end
  end
end

---@return string[]
function M.labels()
  return vim.tbl_map(function(entry)
    local name, range = vim.fs.basename(vim.uri_to_fname(entry.uri)), entry.range
    if entry.kind == "diagnostic" then
      return ("%s:%d"):format(name, range.start.line + 1)
    end
    return range and ("%s:%d-%d"):format(name, range.start.line + 1, range["end"].line) or name
  end, M.context())
end

--- Removes all attachments, and returns them.
---@return perch.Attachment[]
function M.take()
  local taken = attached
  attached = {}
  return taken
end

--- Puts back attachments that were taken, before the present ones.
---@param taken perch.Attachment[]
function M.restore(taken)
  attached = vim.list_extend(taken, attached)
end

vim.api.nvim_create_autocmd("WinLeave", {
  group = vim.api.nvim_create_augroup("perch.attachments", {}),
  callback = function(event)
    last_window = documents.is_file(event.buf) and vim.api.nvim_get_current_win() or last_window
  end,
})

return M
