--- Keeps the server's copy of each file buffer equal to the buffer.
---
--- Neovim's own synchronisation isn't exact enough to compute edits from. It misreports some
--- deletions of the last line, ignores 'endofline' and 'fileformat', and reports a new name only at
--- the next write. So this module compares each buffer with what was last sent.
local text = require("perch.editor.text")

local M = {}

local DEBOUNCE_MS = 100

---@class perch.Document: perch.Text
---@field uri string
---@field version integer
---@field tick integer

---@type vim.lsp.Client?
local client
---@type fun(buf: integer) called after a buffer's new text was sent to the server
local on_sent
---@type table<integer, perch.Document> what the server has, by buffer
local sent = {}
---@type table<integer, true>
local watched = {}
-- One counter serves all buffers and reloads, so that a stale version number is never reused.
local last_version = 0
local timer = assert(vim.uv.new_timer())

---@param event string
---@param params table
local function notify_server(event, params)
  ---@diagnostic disable-next-line: undefined-field
  assert(client).rpc.notify_unfiltered("textDocument/" .. event, params)
end

---@param buf integer
---@return perch.Document
local function snapshot(buf)
  last_version = last_version + 1
  local document = text.of(buf) --[[@as perch.Document]]
  document.uri = vim.uri_from_bufnr(buf)
  document.version = last_version
  document.tick = vim.b[buf].changedtick
  return document
end

--- Returns one change that replaces the lines which differ, or nil if the texts are equal.
---@param old perch.Text
---@param new perch.Text
---@return lsp.TextDocumentContentChangeEvent?
local function difference(old, new)
  if old.newline ~= new.newline or old.final ~= new.final then
    return { text = text.join(new) }
  end
  local first, old_last, new_last = 1, #old.lines, #new.lines
  while first <= math.min(old_last, new_last) and old.lines[first] == new.lines[first] do
    first = first + 1
  end
  while first <= math.min(old_last, new_last) and old.lines[old_last] == new.lines[new_last] do
    old_last, new_last = old_last - 1, new_last - 1
  end
  if first > old_last and first > new_last then
    return nil
  elseif old_last == #old.lines and not old.final then
    return { text = text.join(new) } -- there is no next line for the range to end on
  end
  local lines = vim.list_slice(new.lines, first, new_last)
  table.insert(lines, "")
  return {
    range = {
      start = { line = first - 1, character = 0 },
      ["end"] = { line = old_last, character = 0 },
    },
    text = table.concat(lines, new.newline),
  }
end

---@param buf integer
local function close(buf)
  if sent[buf] then
    notify_server("didClose", { textDocument = { uri = sent[buf].uri } })
    sent[buf] = nil
  end
end

local function flush_soon()
  if not timer:is_active() then
    timer:start(DEBOUNCE_MS, 0, vim.schedule_wrap(M.flush))
  end
end

---@param buf integer
local function open(buf)
  local document = snapshot(buf)
  sent[buf] = document
  notify_server("didOpen", {
    textDocument = {
      uri = document.uri,
      languageId = vim.bo[buf].filetype,
      version = document.version,
      text = text.join(document),
    },
  })
  if not watched[buf] then
    watched[buf] = true
    vim.api.nvim_buf_attach(buf, false, {
      on_lines = flush_soon,
      on_reload = function()
        close(buf)
        flush_soon()
      end,
      on_detach = function()
        watched[buf] = nil
        close(buf)
      end,
    })
  end
  vim.lsp.buf_attach_client(buf, assert(client).id) -- for code actions
  on_sent(buf)
end

--- Notifies the server if a buffer's file was renamed on disk, so that its pending hunks move too.
--- `vim.lsp.util.rename` notifies no server. :saveas keeps the old file, so it is not a rename.
---@param from string
---@param to string
local function notify_rename(from, to)
  if not vim.uv.fs_lstat(vim.uri_to_fname(from)) and vim.uv.fs_lstat(vim.uri_to_fname(to)) then
    assert(client):notify(
      "workspace/didRenameFiles",
      { files = { { oldUri = from, newUri = to } } }
    )
  end
end

---@param buf integer
local function sync(buf)
  local old = sent[buf]
  if not M.is_file(buf) then
    return close(buf)
  elseif not old then
    return open(buf)
  elseif old.uri ~= vim.uri_from_bufnr(buf) then
    notify_rename(old.uri, vim.uri_from_bufnr(buf))
    close(buf)
    return open(buf)
  end
  local newline, final = text.endings(buf)
  if old.tick == vim.b[buf].changedtick and old.newline == newline and old.final == final then
    return
  end
  local new = snapshot(buf)
  local change = difference(old, new)
  if change then
    sent[buf] = new
    notify_server("didChange", {
      textDocument = { uri = new.uri, version = new.version },
      contentChanges = { change },
    })
  else
    old.tick = new.tick
  end
  on_sent(buf)
end

--- Returns whether a buffer is a loaded, ordinary file buffer.
---@param buf integer
---@return boolean
function M.is_file(buf)
  return vim.api.nvim_buf_is_loaded(buf)
    and vim.bo[buf].buftype == ""
    and vim.api.nvim_buf_get_name(buf) ~= ""
    and vim.startswith(vim.uri_from_bufnr(buf), "file:")
    and (sent[buf] ~= nil or vim.fn.isdirectory(vim.api.nvim_buf_get_name(buf)) == 0)
end

--- Sends the server every buffer that was opened, changed or renamed since the last flush.
function M.flush()
  timer:stop()
  if client then
    for _, buf in ipairs(vim.api.nvim_list_bufs()) do
      sync(buf)
    end
  end
end

--- Returns the version of a buffer that was last sent to the server.
---@param buf integer
---@return integer?
function M.version(buf)
  return sent[buf] and sent[buf].version
end

---@param started vim.lsp.Client
---@param listener fun(buf: integer)
function M.connect(started, listener)
  client, sent, on_sent = started, {}, vim.schedule_wrap(listener)
  local group = vim.api.nvim_create_augroup("perch.documents", {})
  vim.api.nvim_create_autocmd("OptionSet", {
    group = group,
    pattern = { "endofline", "fileformat", "buftype" },
    callback = flush_soon,
  })
  vim.api.nvim_create_autocmd("BufWritePost", {
    group = group,
    callback = function(event)
      M.flush()
      -- `:write other` fires this too, and leaves the buffer unsaved.
      if sent[event.buf] and not vim.bo[event.buf].modified then
        notify_server("didSave", { textDocument = { uri = sent[event.buf].uri } })
      end
    end,
  })
  M.flush()
end

function M.disconnect()
  client, sent = nil, {}
end

return M
