--- Keeps the notes that wait to be sent, and shows them in their files.
local buffers = require("perch.editor.buffers")
local client = require("perch.client")
local documents = require("perch.editor.documents")
local highlights = require("perch.ui.highlights")
local spans = require("perch.editor.spans")
local virtual_lines = require("perch.ui.virtual_lines")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.notes")

---@type perch.Note[]
local notes = {}
---@type table<integer, { note: perch.Note, span: perch.Span }[]> by buffer
local placed = {}

---@param buf integer
local function draw(buf)
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  for _, entry in ipairs(placed[buf] or {}) do
    local lines = entry.span:lines()
    vim.api.nvim_buf_set_extmark(buf, NAMESPACE, lines[1] - 1, 0, {
      end_row = lines[2] - 1,
      sign_text = "▎",
      sign_hl_group = "PerchUser",
      priority = 7, -- below the signs of hunks
    })
    local text = "Note: " .. entry.note.text
    virtual_lines.draw(buf, NAMESPACE, lines[2], "PerchUser", { { text, "PerchNote" } })
  end
end

---@param buf integer
local function unplace(buf)
  for _, entry in ipairs(placed[buf] or {}) do
    entry.span:release()
  end
  placed[buf] = nil
  draw(buf)
end

--- Handles `perch/notes/update`.
---@param params { notes: perch.Note[] }
function M.update(params)
  local count = #notes
  notes = params.notes
  vim.iter(vim.tbl_keys(placed)):each(unplace)
  for _, note in ipairs(notes) do
    local buf = buffers.find(vim.uri_to_fname(note.uri))
    if buf then
      placed[buf] = placed[buf] or {}
      table.insert(placed[buf], { note = note, span = spans.track(buf, spans.lines(note.range)) })
    end
  end
  highlights.define()
  vim.iter(vim.tbl_keys(placed)):each(draw)
  if count ~= #notes then
    vim.api.nvim_exec_autocmds("User", { pattern = "PerchChanges", modeline = false })
  end
end

--- Fetches the notes, if the running server has that feature.
function M.fetch()
  if client.supports("perch/notes/list") then
    client.request("perch/notes/list", {}, function(problem, result)
      if not problem then
        M.update(result)
      end
    end)
  end
end

--- Refetches the notes after the text of a buffer that has some was sent. The server sends no
--- update if no note moved, but a buffer that was just loaded or reloaded has no marks for them.
---@param buf integer
function M.on_buffer_synced(buf)
  local path = notes[1] and documents.is_file(buf) and vim.api.nvim_buf_get_name(buf)
  local has_notes = path
    and vim.iter(notes):any(function(note)
      return buffers.real_path(vim.uri_to_fname(note.uri)) == buffers.real_path(path)
    end)
  if has_notes or placed[buf] then
    M.fetch()
  end
end

---@return perch.Note[]
function M.all()
  return notes
end

--- Returns the notes on some lines of a buffer, each with its present lines.
---@param buf integer
---@param lines perch.Lines
---@return { note: perch.Note, span: perch.Span }[]
function M.on_lines(buf, lines)
  return vim.tbl_filter(function(entry)
    return entry.span:overlaps(lines)
  end, placed[buf] or {})
end

local group = vim.api.nvim_create_augroup("perch.notes", {})
vim.api.nvim_create_autocmd({ "WinResized", "BufWinEnter" }, {
  group = group,
  callback = function()
    vim.iter(vim.tbl_keys(placed)):each(draw)
  end,
})
vim.api.nvim_create_autocmd("BufUnload", {
  group = group,
  callback = function(event)
    unplace(event.buf)
  end,
})

return M
