--- Creates, renames and deletes files. Neovim's own versions truncate an existing file, save
--- unsaved text on a rename and discard it on a delete.
---
--- Each operation validates its change, raising a message for the user if it is refused, and
--- returns a function that performs it.
local buffers = require("perch.editor.buffers")
local cmdwin = require("perch.editor.cmdwin")

local M = {}

---@param reason string with a %s for the path
---@param path string
function M.refuse(reason, path)
  error(reason:format(vim.fn.fnamemodify(path, ":.")), 0)
end

---@param path string
---@return boolean
local function exists(path)
  return vim.uv.fs_lstat(path) ~= nil
end

--- Returns the buffers that a move or delete affects. A symlink has none: they are its target's.
---@param path string
---@return table<integer, string>
local function buffers_of(path)
  return vim.fn.getftype(path) == "link" and {} or buffers.under(path)
end

---@param path string
local function refuse_if_unsaved(path)
  for buf in pairs(buffers_of(path)) do
    if vim.bo[buf].modified then
      M.refuse("%s has unsaved changes.", vim.api.nvim_buf_get_name(buf))
    end
  end
end

--- Wipes out a buffer without closing its windows.
---@param buf integer
local function wipe_buffer(buf)
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    vim.api.nvim_win_call(win, function()
      vim.cmd("silent keepalt enew!")
    end)
  end
  if vim.api.nvim_buf_is_valid(buf) then
    vim.api.nvim_buf_delete(buf, { force = true })
  end
end

--- Wipes out an unmodified buffer if its file is still gone when this, perhaps deferred, runs.
---@param buf integer
local function wipe_if_file_is_gone(buf)
  cmdwin.when_closed(function()
    local is_unmodified = vim.api.nvim_buf_is_valid(buf) and not vim.bo[buf].modified
    if is_unmodified and not vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) then
      wipe_buffer(buf)
    end
  end)
end

---@param buf integer
---@param name string
local function rename_buffer(buf, name)
  local old_name = vim.api.nvim_buf_get_name(buf)
  -- Other language servers must close the old name and open the new one.
  local clients = vim.lsp.get_clients({ bufnr = buf })
  for _, client in ipairs(clients) do
    vim.lsp.buf_detach_client(buf, client.id)
  end
  -- A renamed buffer refuses a plain :write (E13) until it has been written once. A write that an
  -- empty BufWriteCmd handles counts as one, and leaves the disk alone.
  local fake_write = vim.api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buf,
    callback = function() end,
  })
  vim.api.nvim_buf_call(buf, function()
    vim.api.nvim_buf_set_name(buf, name)
    vim.cmd("silent! write!")
  end)
  vim.api.nvim_del_autocmd(fake_write)
  wipe_if_file_is_gone(vim.fn.bufadd(old_name)) -- Neovim keeps the old name as a buffer
  local filetype = vim.filetype.match({ buf = buf })
  if filetype and filetype ~= vim.bo[buf].filetype then
    vim.bo[buf].filetype = filetype
    return -- setting 'filetype' attaches the servers for that type
  end
  for _, client in ipairs(clients) do
    vim.lsp.buf_attach_client(buf, client.id)
  end
end

---@param change lsp.CreateFile
---@return fun()
function M.create(change)
  local path = vim.uri_to_fname(change.uri)
  if exists(path) then
    if not (change.options or {}).ignoreIfExists then
      M.refuse("%s already exists.", path)
    end
    return function() end
  end
  refuse_if_unsaved(path)
  return function()
    vim.fn.mkdir(vim.fs.dirname(path), "p")
    vim.uv.fs_close(assert(vim.uv.fs_open(path, "wx", tonumber("666", 8))))
    local buf = buffers.find(path)
    if buf then
      buffers.reread(buf)
    end
  end
end

---@param change lsp.RenameFile
---@return fun()
function M.rename(change)
  local from, to = vim.uri_to_fname(change.oldUri), vim.uri_to_fname(change.newUri)
  if not exists(from) then
    M.refuse("%s doesn't exist.", from)
  elseif exists(to) then
    M.refuse("%s already exists.", to)
  end
  refuse_if_unsaved(to)
  return function()
    local to_rename = buffers_of(from)
    vim.tbl_map(wipe_buffer, vim.tbl_keys(buffers_of(to)))
    vim.fn.mkdir(vim.fs.dirname(to), "p")
    assert(vim.uv.fs_rename(from, to))
    for buf, suffix in pairs(to_rename) do
      rename_buffer(buf, to .. suffix)
    end
  end
end

---@param change lsp.DeleteFile
---@return fun()
function M.delete(change)
  local path, options = vim.uri_to_fname(change.uri), change.options or {}
  if not exists(path) and not options.ignoreIfNotExists then
    M.refuse("%s doesn't exist.", path)
  end
  refuse_if_unsaved(path)
  return function()
    local to_wipe = vim.tbl_keys(buffers_of(path))
    local flags = vim.fn.getftype(path) == "dir" and (options.recursive and "rf" or "d") or ""
    if exists(path) and vim.fn.delete(path, flags) ~= 0 then
      M.refuse("%s couldn't be deleted.", path)
    end
    vim.tbl_map(wipe_if_file_is_gone, to_wipe)
  end
end

return M
