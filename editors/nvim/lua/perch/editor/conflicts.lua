--- Predicts whether :write would ask about a file that changed on disk. Neovim doesn't expose the
--- modification time that it compares, so this module records its own.
local M = {}

local MISSING = "missing"
local MAX_BYTES = 2e6 -- larger files are not hashed

---@param buf integer
---@return string
local function mtime(buf)
  local stat = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf))
  return stat and ("%d.%d"):format(stat.mtime.sec, stat.mtime.nsec) or MISSING
end

---@param buf integer
---@return string? digest nil for a file that is missing or large
local function content_hash(buf)
  local path = vim.api.nvim_buf_get_name(buf)
  local stat = vim.uv.fs_stat(path)
  local file = stat and stat.type == "file" and stat.size <= MAX_BYTES and io.open(path, "rb")
  if file then
    local bytes = file:read("*a")
    file:close()
    return vim.fn.sha256(vim.base64.encode(bytes)) -- a string with a NUL would become a Blob
  end
end

--- Returns whether the file has the same bytes as when the buffer was last read or written, as
--- after `git stash` and `git stash pop`.
---@param buf integer
---@return boolean
function M.has_same_content(buf)
  local known = vim.b[buf].perch_content
  return known ~= nil and known == content_hash(buf)
end

--- Records a file's state when its buffer is read or written, or when Neovim warns that it changed.
---@param event vim.api.keyset.create_autocmd.callback_args
function M.record(event)
  local name = vim.api.nvim_buf_get_name(event.buf) -- on Windows, `match` has other slashes
  if event.event == "FileChangedShellPost" then
    vim.b[event.buf].perch_warned = mtime(event.buf)
  elseif vim.fs.normalize(event.match) == vim.fs.normalize(name) then -- not `:write other`
    vim.b[event.buf].perch_synced = mtime(event.buf)
    vim.b[event.buf].perch_content = content_hash(event.buf)
  end
end

--- Returns whether a modified buffer's file has changed since the buffer was last read or written.
---@param buf integer
---@return boolean
function M.changed_on_disk(buf)
  local vars, now = vim.b[buf], mtime(buf)
  if vars.perch_synced == now then
    return false
  elseif vars.perch_synced == MISSING then
    return true -- :checktime has a dialog of its own for a file that has appeared
  end
  -- The records miss reads from before the plugin loaded, and `:noautocmd write`. So ask Neovim
  -- too, and remember its answer, since it reports each change only once.
  local listener = vim.api.nvim_create_autocmd("FileChangedShell", {
    buffer = buf,
    callback = function()
      vars.perch_warned = now
    end,
  })
  vim.cmd("silent! checktime " .. buf)
  vim.api.nvim_del_autocmd(listener)
  return vars.perch_warned == now
end

return M
