--- Foresees whether :write would ask about a file that changed on disk. Neovim doesn't expose the
--- time that it compares.
local M = {}

local MISSING = "missing"
local LARGEST = 2e6 -- bytes

---@param buf integer
---@return string
local function stamp(buf)
  local stat = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf))
  return stat and ("%d.%d"):format(stat.mtime.sec, stat.mtime.nsec) or MISSING
end

---@param buf integer
---@return string? digest nil for a file that is missing or large
local function content(buf)
  local path = vim.api.nvim_buf_get_name(buf)
  local stat = vim.uv.fs_stat(path)
  local file = stat and stat.type == "file" and stat.size <= LARGEST and io.open(path, "rb")
  if file then
    local bytes = file:read("*a")
    file:close()
    return vim.fn.sha256(vim.base64.encode(bytes)) -- a string with a NUL would become a Blob
  end
end

--- Whether the file holds just what it did when the buffer was read or written, as after a
--- `git stash` and `git stash pop`.
---@param buf integer
---@return boolean
function M.has_same_content(buf)
  local known = vim.b[buf].perch_content
  return known ~= nil and known == content(buf)
end

--- Notes a buffer's read or write, or Neovim's warning that its file changed.
---@param event vim.api.keyset.create_autocmd.callback_args
function M.record(event)
  local name = vim.api.nvim_buf_get_name(event.buf) -- on Windows, with other slashes than `match`
  if event.event == "FileChangedShellPost" then
    vim.b[event.buf].perch_warned = stamp(event.buf)
  elseif vim.fs.normalize(event.match) == vim.fs.normalize(name) then -- not `:write other`
    vim.b[event.buf].perch_synced = stamp(event.buf)
    vim.b[event.buf].perch_content = content(event.buf)
  end
end

--- Whether the file of a modified buffer has changed since the buffer was read or written.
---@param buf integer
---@return boolean
function M.changed_on_disk(buf)
  local notes, now = vim.b[buf], stamp(buf)
  if notes.perch_synced == now then
    return false
  elseif notes.perch_synced == MISSING then
    return true -- :checktime has a dialog of its own for a file that has appeared
  end
  -- The notes miss what came before the plugin, and `:noautocmd write`. So ask Neovim, which tells
  -- of each change only once.
  local listener = vim.api.nvim_create_autocmd("FileChangedShell", {
    buffer = buf,
    callback = function()
      notes.perch_warned = now
    end,
  })
  vim.cmd("silent! checktime " .. buf)
  vim.api.nvim_del_autocmd(listener)
  return notes.perch_warned == now
end

return M
