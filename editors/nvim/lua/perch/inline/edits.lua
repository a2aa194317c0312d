--- Tracks each inline edit, from its request until the user hides it or closes its file.
local buffers = require("perch.editor.buffers")
local client = require("perch.client")
local draw = require("perch.inline.draw")
local marks = require("perch.review.marks")
local notify = require("perch.notify")
local pending = require("perch.review.pending")
local spans = require("perch.editor.spans")

local M = {}

---@class perch.InlinePreview
---@field text string the new lines so far
---@field range lsp.Range what they replace, as the server last gave it
---@field span perch.Span the same, as it has moved since
---@field is_insertion boolean they replace nothing, and go above the span
---@field is_at_end boolean they go below the buffer's last line

---@class perch.InlineEdit
---@field span perch.Span the lines that it is about
---@field status "working"|"done"|"answered"|"failed"
---@field chatId? string absent until the server has answered
---@field instruction? string absent if another plugin began it
---@field context? perch.Context[]
---@field preview? perch.InlinePreview
---@field text? string what the model said, or why it failed
---@field has_hunks? boolean its chat has pending hunks
---@field is_cancelled? boolean the user cancelled it before its chat was known

---@type perch.InlineEdit[] oldest first
local edits = {}
---@type perch.InlineUpdate[] updates that came while a request for a new chat was unanswered
local early = {}

--- Returns a buffer's inline edits, oldest first.
---@param buf integer
---@return perch.InlineEdit[]
function M.of(buf)
  return vim.tbl_filter(function(edit)
    return edit.span.buf == buf
  end, edits)
end

---@param buf integer
local function redraw(buf)
  if vim.api.nvim_buf_is_loaded(buf) then
    draw.buffer(buf, M.of(buf))
  end
end

---@param edit perch.InlineEdit
---@param lines perch.Lines
local function move(edit, lines)
  edit.span:release()
  edit.span = spans.track(edit.span.buf, lines)
end

---@param edit perch.InlineEdit
local function drop_preview(edit)
  if edit.preview then
    edit.preview.span:release()
    edit.preview = nil
  end
end

--- Stops showing an edit.
---@param edit perch.InlineEdit
function M.forget(edit)
  edits = vim.tbl_filter(function(other)
    return other ~= edit
  end, edits)
  drop_preview(edit)
  edit.span:release()
  redraw(edit.span.buf)
end

--- Returns the lines of each of an edit's pending hunks.
---@param edit perch.InlineEdit
---@return perch.Lines[]
local function hunk_lines(edit)
  local buf, found = edit.span.buf, {}
  for _, region in ipairs(marks.regions(buf)) do
    if edit.chatId and region.hunk.chatId == edit.chatId then
      table.insert(found, { marks.lines(buf, region) })
    end
  end
  return found
end

--- Returns whether some lines overlap an edit's own, or one of its hunks elsewhere in the file.
---@param edit perch.InlineEdit
---@param lines perch.Lines
---@return boolean
function M.is_on(edit, lines)
  return edit.span:overlaps(lines)
    or vim.iter(hunk_lines(edit)):any(function(hunk)
      return hunk[1] <= lines[2] and hunk[2] >= lines[1]
    end)
end

--- Returns the lines of the hunk that the edit on a line has made, if it has only one pending.
---@param buf integer
---@param line integer
---@return perch.Lines?
function M.only_hunk(buf, line)
  local edit = vim.iter(M.of(buf)):rfind(function(other)
    return other.has_hunks and other.span:overlaps({ line, line })
  end)
  local hunks = edit and hunk_lines(edit) or {}
  return #hunks == 1 and hunks[1] or nil
end

--- Extends an edit's lines over the hunks that touch them. A distant one, such as a new import,
--- stays outside, or a refinement would select all the code in between.
---@param edit perch.InlineEdit
local function cover_hunks(edit)
  for _, hunk in ipairs(hunk_lines(edit)) do
    if edit.span:overlaps({ hunk[1] - 1, hunk[2] + 1 }) then
      local own = edit.span:lines()
      move(edit, { math.min(own[1], hunk[1]), math.max(own[2], hunk[2]) })
    end
  end
end

--- Notes whether an edit has pending hunks. One that has none left is kept, since a redo or
--- `:Perch undo-reject` can bring them back.
---@param edit perch.InlineEdit
local function check_hunks(edit)
  edit.has_hunks = vim.iter(pending.files()):any(function(file)
    return vim.iter(file.hunks):any(function(hunk)
      return hunk.chatId == edit.chatId
    end)
  end)
  if edit.status == "done" and edit.has_hunks then
    cover_hunks(edit)
  end
end

--- Hides an edit's preview or message. One whose earlier hunks are pending can still be refined.
---@param edit perch.InlineEdit
local function reset(edit)
  if edit.has_hunks then
    edit.status, edit.text = "done", nil
    redraw(edit.span.buf)
  else
    M.forget(edit)
  end
end

---@param edit perch.InlineEdit
---@param update perch.InlineUpdate
local function set_preview(edit, update)
  local buf, range = edit.span.buf, update.range
  -- While the range is the same, the span is the more recent: it has followed the latest typing.
  if edit.preview and update.preview and vim.deep_equal(edit.preview.range, range) then
    edit.preview.text = update.preview
    return
  end
  drop_preview(edit)
  edit.preview = update.preview
    and {
      text = update.preview,
      range = range,
      span = spans.track(buf, spans.lines(range)),
      is_insertion = vim.deep_equal(range.start, range["end"]),
      is_at_end = range.start.line >= vim.api.nvim_buf_line_count(buf),
    }
end

--- Shows an answer or a failure in the file, and as a message too if that place is out of sight.
---@param edit perch.InlineEdit
---@param status "answered"|"failed"
---@param text? string
local function show_text(edit, status, text)
  edit.status, edit.text = status, text
  local win, line = vim.fn.bufwinid(edit.span.buf), edit.span:lines()[2]
  redraw(edit.span.buf)
  if win == -1 or line < vim.fn.line("w0", win) or line > vim.fn.line("w$", win) then
    local name = vim.fs.basename(vim.api.nvim_buf_get_name(edit.span.buf))
    local level = status == "failed" and vim.log.levels.WARN or nil
    notify.background(("%s:%d: %s"):format(name, line, (text or ""):match("[^\n]*")), level)
  end
end

---@param edit perch.InlineEdit
---@param update perch.InlineUpdate
local function apply(edit, update)
  local status = update.status
  if status == "working" then
    edit.status = "working"
    set_preview(edit, update)
    return redraw(edit.span.buf)
  end
  drop_preview(edit)
  if status == "answered" or status == "failed" then
    show_text(edit, status --[[@as "answered"|"failed"]], update.text)
  elseif status == "done" then
    edit.status, edit.text = "done", update.text
    check_hunks(edit)
    redraw(edit.span.buf)
  else
    reset(edit)
  end
end

--- Handles `perch/edit/update`.
---@param update perch.InlineUpdate
function M.update(update)
  local edit = vim.iter(edits):find(function(other)
    return other.chatId == update.chatId
  end)
  local is_expected = vim.iter(edits):any(function(other)
    return other.status == "working" and not other.chatId
  end)
  local buf = not edit and buffers.find(vim.uri_to_fname(update.uri))
  if edit then
    apply(edit, update)
  elseif is_expected then
    table.insert(early, update)
  elseif buf and update.status == "working" then -- a plugin sent `perch.edit` to the server itself
    local span = spans.track(buf, spans.lines(update.range))
    table.insert(edits, { span = span, status = "working", chatId = update.chatId })
    M.update(update)
  end
end

--- Stops an edit that is being written, or hides the message of one that has ended.
---@param edit perch.InlineEdit
function M.cancel(edit)
  if edit.status ~= "working" then
    reset(edit)
  elseif not edit.chatId then
    edit.is_cancelled = true
  else
    client.request("perch/chat/cancel", { chatId = edit.chatId }, function(problem)
      if problem then
        notify.problem(problem)
      end
    end)
  end
end

---@class perch.InlineRequest
---@field buf integer
---@field lines perch.Lines
---@field cursor? lsp.Position sent instead of the lines, if nothing is selected
---@field instruction string
---@field context? perch.Context[]

--- Sends an instruction, as a new edit or as the next one of an edit that has ended.
---@param request perch.InlineRequest
---@param earlier? perch.InlineEdit
function M.send(request, earlier)
  local edit = earlier
  if edit and vim.list_contains(edits, edit) then
    move(edit, request.lines)
  else
    edit = { span = spans.track(request.buf, request.lines), status = "working" }
    table.insert(edits, edit)
  end
  edit.status, edit.instruction, edit.context = "working", request.instruction, request.context
  client.request("perch/edit/inline", {
    uri = vim.uri_from_bufnr(request.buf),
    range = request.cursor and { start = request.cursor, ["end"] = request.cursor }
      or spans.range(request.lines),
    instruction = request.instruction,
    context = request.context,
    chatId = edit.chatId,
  }, function(problem, result)
    local is_shown, updates = vim.list_contains(edits, edit), early
    early = {}
    if problem and is_shown then
      show_text(edit, "failed", problem)
    elseif is_shown then
      edit.chatId = result.chatId
    end
    vim.iter(updates):each(M.update)
    if edit.is_cancelled then
      edit.is_cancelled = nil
      M.cancel(edit)
    end
  end)
  redraw(request.buf)
end

--- Handles the server's exit. An edit that was being written fails, and can be retried.
---@param reason string
function M.disconnect(reason)
  early = {}
  for _, edit in ipairs(edits) do
    drop_preview(edit)
    if edit.status == "working" then
      show_text(edit, "failed", reason)
    end
  end
end

local function redraw_all()
  local is_drawn = {}
  for _, edit in ipairs(edits) do
    if not is_drawn[edit.span.buf] then
      is_drawn[edit.span.buf] = true
      redraw(edit.span.buf)
    end
  end
end

local group = vim.api.nvim_create_augroup("perch.inline", {})
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "PerchChanges", -- which a prompt for an edit fires too
  callback = function()
    vim.iter(edits):each(check_hunks)
    redraw_all()
  end,
})
vim.api.nvim_create_autocmd(
  { "WinResized", "WinScrolled", "BufWinEnter", "TextChanged", "TextChangedI" },
  { group = group, callback = redraw_all }
)
vim.api.nvim_create_autocmd("BufUnload", {
  group = group,
  callback = function(event)
    vim.iter(M.of(event.buf)):each(M.forget)
  end,
})

return M
