--- Keeps each install in its own virtualenv, so that an update never changes the one in use.
--- The extension's `venvs.ts` follows the same rules.
local M = {}

M.HOME = vim.fs.joinpath(vim.fn.stdpath("data") --[[@as string]], "perch")

local BIN = vim.fn.has("win32") == 1 and "Scripts" or "bin"
-- Holds the hash of what was installed. It is written last, so an incomplete install has none.
local STAMP = "perch-source"
-- Has a file such as `venv-3.1234` while process 1234 installs or uses `venv-3`.
local LOCKS = vim.fs.joinpath(M.HOME, "locks")
local INSTALLS_KEPT = 2

--- Returns the number in `venv-3`. The first release's plain `venv` is the oldest.
---@param venv string
---@return integer
local function number(venv)
  return tonumber(venv:match("%d+$")) or 0
end

---@return string[]
local function newest_first()
  local venvs = {}
  for name in vim.fs.dir(M.HOME) do
    if name == "venv" or name:match("^venv%-%d+$") then
      table.insert(venvs, vim.fs.joinpath(M.HOME, name))
    end
  end
  table.sort(venvs, function(a, b)
    return number(a) > number(b)
  end)
  return venvs
end

--- Returns the hash of the source that was installed, or nil if the install is incomplete.
---@param venv string
---@return string?
function M.digest(venv)
  local stamp = vim.fs.joinpath(venv, STAMP)
  return vim.uv.fs_stat(stamp) and vim.fn.readfile(stamp)[1] or nil
end

---@param venv string
---@param name string
---@return string
function M.program(venv, name)
  return vim.fs.joinpath(venv, BIN, name)
end

--- Returns the folder for an install's temporary files. `/tmp` may not allow running programs.
---@param venv string
---@return string
function M.scratch(venv)
  return venv .. ".tmp"
end

--- Returns the newest complete install.
---@return string?
function M.current()
  return vim.iter(newest_first()):find(M.digest)
end

---@param venv string
---@return string
local function lock_file(venv)
  return ("%s/%s.%d"):format(LOCKS, vim.fs.basename(venv), vim.fn.getpid())
end

--- Stops other installs from removing a virtualenv until this Neovim exits.
---@param venv string
function M.lock(venv)
  -- A server must still start when the disk is full or read-only.
  pcall(vim.fn.mkdir, LOCKS, "p")
  pcall(vim.fn.writefile, {}, lock_file(venv))
end

--- Returns the virtualenvs that running processes have locked, and deletes the other locks.
---@return table<string, true>
local function locked()
  local venvs = {}
  for file in vim.fs.dir(LOCKS) do
    local name, pid = file:match("^(.+)%.(%d+)$")
    if pid and vim.uv.kill(assert(tonumber(pid)), 0) == 0 then
      venvs[vim.fs.joinpath(M.HOME, name)] = true
    else
      vim.fn.delete(vim.fs.joinpath(LOCKS, file))
    end
  end
  return venvs
end

--- Returns whether an install is running, in this Neovim or another.
---@return boolean
function M.is_installing()
  local is_locked = locked()
  return vim.iter(newest_first()):any(function(venv)
    return is_locked[venv] and not M.digest(venv)
  end)
end

---@param venv string
function M.remove(venv)
  -- The stamp goes first, since Windows can't delete the files of a running program.
  for _, path in ipairs({ vim.fs.joinpath(venv, STAMP), M.scratch(venv), venv, lock_file(venv) }) do
    vim.fn.delete(path, "rf")
  end
end

--- Removes interrupted and old installs, except those that are locked.
local function remove_unused()
  -- List before reading the locks: a virtualenv is locked before it is created.
  local venvs, is_locked = newest_first(), locked()
  local kept = vim.list_slice(vim.tbl_filter(M.digest, venvs), 1, INSTALLS_KEPT)
  for _, venv in ipairs(venvs) do
    if not (is_locked[venv] or vim.list_contains(kept, venv)) then
      M.remove(venv)
    end
  end
end

--- Creates and locks an empty folder for the next install.
---@return string
function M.create()
  vim.fn.mkdir(M.HOME, "p")
  remove_unused()
  local last = number(newest_first()[1] or "")
  while true do
    last = last + 1
    local venv = vim.fs.joinpath(M.HOME, "venv-" .. last)
    M.lock(venv)
    local created, problem, code = vim.uv.fs_mkdir(venv, tonumber("755", 8))
    if created then
      return venv
    end
    vim.fn.delete(lock_file(venv))
    if code ~= "EEXIST" then -- EEXIST: another Neovim has just taken that number
      error(problem, 0)
    end
  end
end

--- Marks an install as complete, and removes the installs and caches that it replaces.
---@param venv string
---@param digest string
---@param cache string the cache that it used
function M.finish(venv, digest, cache)
  vim.fn.delete(M.scratch(venv), "rf")
  vim.fn.writefile({ digest }, vim.fs.joinpath(venv, STAMP))
  remove_unused()
  if M.is_installing() then
    return
  end
  for name in vim.fs.dir(M.HOME) do
    if vim.startswith(name, "cache") and name ~= vim.fs.basename(cache) then
      vim.fn.delete(vim.fs.joinpath(M.HOME, name), "rf")
    end
  end
end

return M
