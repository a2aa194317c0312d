--- Keeps each install in a virtualenv of its own, so that an update never touches the working one.
local M = {}

M.HOME = vim.fs.joinpath(vim.fn.stdpath("data") --[[@as string]], "perch")

local BIN = vim.fn.has("win32") == 1 and "Scripts" or "bin"
-- The stamp file is written last, so that an interrupted install doesn't count as installed.
local STAMP = "perch-source"
local ABANDONED_SECONDS = 600

--- Returns the number in `venv-3`. The first release's plain `venv` is the oldest.
---@param venv string
---@return integer
local function number(venv)
  return tonumber(venv:match("%d+$")) or 0
end

---@return string[] newest first
local function all()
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

--- Returns the hash of the source that was installed, or nil if the install isn't whole.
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

--- Returns the newest whole install.
---@return string?
function M.current()
  return vim.iter(all()):find(M.digest)
end

--- Returns whether an install seems to be under way, in this Neovim or another.
---@return boolean
function M.is_busy()
  local newest = all()[1]
  local stat = newest and not M.digest(newest) and vim.uv.fs_stat(newest)
  return stat and os.time() - stat.mtime.sec < ABANDONED_SECONDS or false
end

--- Makes an empty folder for the next install.
---@return string
function M.create()
  local venv = vim.fs.joinpath(M.HOME, "venv-" .. number(all()[1] or "") + 1)
  vim.fn.mkdir(M.HOME, "p")
  assert(vim.uv.fs_mkdir(venv, tonumber("755", 8)))
  return venv
end

--- Makes an install the current one. The one before it stays, since a server may be running from
--- it, and older ones are removed.
---@param venv string
---@param digest string
function M.finish(venv, digest)
  local previous = M.current()
  vim.fn.writefile({ digest }, vim.fs.joinpath(venv, STAMP))
  for _, other in ipairs(all()) do
    if other ~= previous and number(other) < number(venv) then
      vim.fn.delete(other, "rf")
    end
  end
end

return M
