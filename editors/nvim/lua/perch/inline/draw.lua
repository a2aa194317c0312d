--- Draws inline edits in their files: the preview while one is written, and then how it ended.
local chats = require("perch.chats")
local config = require("perch.config")
local format = require("perch.ui.format")
local highlights = require("perch.ui.highlights")
local key_names = require("perch.ui.key_names")
local overflow = require("perch.inline.overflow")
local render = require("perch.review.render")
local spans = require("perch.editor.spans")
local virtual_lines = require("perch.ui.virtual_lines")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.inline")

--- Draws the new lines so far below those that they will replace, like a proposed hunk.
---@param buf integer
---@param preview perch.InlinePreview
local function draw_preview(buf, preview)
  local lines = preview.span:lines()
  local first = preview.is_at_end and lines[2] or lines[1] - 1
  local hunk = { hunkId = "", range = spans.range(lines), oldText = "", newText = preview.text }
  local stop = preview.is_insertion and first or lines[2]
  local region = { hunk = hunk, first = first, stop = stop, buffer_side = "old" }
  render.draw(buf, NAMESPACE, region, render.layout(buf))
end

---@param buf integer
---@param edit perch.InlineEdit
local function draw_working(buf, edit)
  local lines = edit.span:lines()
  local is_waiting = edit.chatId and chats.get(edit.chatId).prompts[1]
  local state = is_waiting and { " ? Waiting for you", "PerchWarning" }
    or { " ● Perch is editing", "PerchRunning" }
  local hint = is_waiting and key_names.hint("next", "answer") or key_names.hint("cancel", "cancel")
  vim.api.nvim_buf_set_extmark(buf, NAMESPACE, lines[1] - 1, 0, {
    end_row = lines[2] - 1,
    sign_text = "┃",
    sign_hl_group = state[2],
    priority = 7, -- below the signs of the preview
  })
  local win = vim.fn.bufwinid(buf)
  local top = win ~= -1 and vim.fn.line("w0", win) or 1
  local first_in_view = top <= lines[2] and math.max(lines[1], top) or lines[1]
  vim.api.nvim_buf_set_extmark(buf, NAMESPACE, first_in_view - 1, 0, {
    virt_text = { state, { " · " .. hint, "PerchHint" } },
    hl_mode = "combine",
  })
  if edit.preview and not is_waiting then -- a prompt shows its own hunks
    draw_preview(buf, edit.preview)
  end
end

---@param buf integer
---@param edit perch.InlineEdit
local function draw_ended(buf, edit)
  local failed, done = edit.status == "failed", edit.status == "done"
  local again = failed and "to retry" or done and "to refine" or "to reply"
  local hint = format.join(
    ("%s %s"):format(key_names.find("edit") or ":Perch edit", again),
    not failed and key_names.hint("edit-chat", "to go on in the chat"),
    not done and (key_names.find("cancel") or ":Perch cancel") .. " to hide"
  )
  virtual_lines.draw(
    buf,
    NAMESPACE,
    edit.span:lines()[2],
    failed and "PerchError" or "PerchRunning",
    {
      { edit.text or "", failed and "PerchError" or "PerchNote" },
      { hint, "PerchHint" },
    }
  )
end

--- Redraws all of a buffer's inline edits.
---@param buf integer
---@param edits perch.InlineEdit[]
function M.buffer(buf, edits)
  highlights.define()
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  for _, edit in ipairs(edits) do
    if edit.status == "working" then
      draw_working(buf, edit)
    elseif edit.status ~= "done" or (edit.has_hunks and config.get().hint) then
      draw_ended(buf, edit)
    end
  end
  overflow.update(buf, edits)
end

return M
