--- Finds the server, and installs it from the plugin's own checkout.
local config = require("perch.config")
local notify = require("perch.notify")

local M = {}

local CHECKOUT = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h:h")
local VENV = vim.fs.joinpath(vim.fn.stdpath("data") --[[@as string]], "perch", "venv")
-- The stamp file is written last, so that an interrupted install doesn't count as installed.
local STAMP = vim.fs.joinpath(VENV, "perch-source")
local BIN = vim.fn.has("win32") == 1 and "Scripts" or "bin"
local PYTHONS = { "python3", "python3.14", "python3.13", "python3.12", "python3.11", "python" }

local installing = false

--- Returns the command line that starts the server, and where it was found.
---@return string[]? cmd
---@return "cmd"|"checkout"|"install"|"PATH"|nil origin
function M.find()
  local cmd = config.get().cmd
  if cmd then
    return cmd, "cmd"
  end
  local candidates = {
    { "checkout", vim.fs.joinpath(CHECKOUT, ".venv", BIN, "perch-lsp") },
    { "install", vim.uv.fs_stat(STAMP) and vim.fs.joinpath(VENV, BIN, "perch-lsp") },
    { "PATH", "perch-lsp" },
  }
  for _, place in ipairs(candidates) do
    if place[2] and vim.fn.executable(place[2]) == 1 then
      return { vim.fn.exepath(place[2]), "serve" }, place[1]
    end
  end
end

--- Returns the command line for another `perch-lsp` subcommand, or nil if it can't be derived.
---@param name string
---@return string[]?
function M.command(name)
  local cmd = M.find()
  local place = cmd and vim.fn.index(cmd, "serve") or -1
  if cmd and place > 0 and vim.fn.executable(cmd[1]) == 1 then
    return vim.list_extend(vim.list_slice(cmd, 1, place), { name })
  end
end

--- Returns a hash of the server's source in the checkout.
---@return string
local function source_digest()
  local names = { "pyproject.toml" }
  for name, kind in vim.fs.dir(CHECKOUT .. "/perch_lsp", { depth = 10 }) do
    if kind == "file" and not name:find("__pycache__", 1, true) then
      table.insert(names, "perch_lsp/" .. name)
    end
  end
  table.sort(names)
  local parts = vim.tbl_map(function(name)
    return name .. vim.base64.encode(vim.fn.readblob(vim.fs.joinpath(CHECKOUT, name)))
  end, names)
  return vim.fn.sha256(table.concat(parts))
end

---@return boolean
local function has_source()
  return vim.fn.isdirectory(CHECKOUT .. "/perch_lsp") == 1
end

--- Returns whether the server in use was installed from an earlier state of the checkout.
---@return boolean
function M.is_stale()
  local _, origin = M.find()
  return origin == "install" and has_source() and vim.fn.readfile(STAMP)[1] ~= source_digest()
end

--- Runs a program from a coroutine, without blocking the editor.
---@async
---@param cmd string[]
---@return vim.SystemCompleted
local function run(cmd)
  local thread = coroutine.running()
  local resume = vim.schedule_wrap(function(result)
    assert(coroutine.resume(thread, result))
  end)
  local started, problem = pcall(vim.system, cmd, { text = true, cwd = CHECKOUT }, resume)
  return started and coroutine.yield() or { code = 1, signal = 0, stderr = problem }
end

---@async
---@return string? problem
local function install()
  local python
  for _, name in ipairs(PYTHONS) do
    if run({ name, "-c", "import sys; sys.exit(sys.version_info < (3, 11))" }).code == 0 then
      python = name
      break
    end
  end
  if not python then
    return "The server needs Python 3.11 or newer, and there is none on PATH. "
      .. "Install one, then run :Perch install."
  end
  local digest = source_digest()
  vim.fn.delete(STAMP)
  for _, step in ipairs({
    { python, "-m", "venv", "--clear", VENV },
    -- Install by path, never by name: a package of that name in an index would be someone else's.
    { vim.fs.joinpath(VENV, BIN, "python"), "-m", "pip", "install", "--quiet", CHECKOUT },
  }) do
    local result = run(step)
    if result.code ~= 0 or result.signal ~= 0 then
      local output = vim.split(vim.trim((result.stdout or "") .. result.stderr), "\n")
      local tail = table.concat(output, "\n", math.max(1, #output - 9))
      return ("`%s` failed:\n%s"):format(table.concat(step, " "), tail)
    end
  end
  vim.fn.writefile({ digest }, STAMP)
end

---@return boolean
function M.is_installing()
  return installing
end

---@param done fun(problem?: string)
function M.install(done)
  if installing then
    return done("The server is still being installed.")
  elseif not has_source() then
    return done("The server's source isn't beside this plugin. Set `cmd`: see :help perch-server.")
  end
  installing = true
  require("perch.ui.panel").redraw()
  notify.background("Installing the server in the background…")
  coroutine.wrap(function()
    local problem = install()
    installing = false
    if not problem then
      notify.background("The server is installed.")
    end
    done(problem)
  end)()
end

--- Asks the user whether to install the server, and installs it if so.
---@param done fun(problem?: string)
function M.offer(done)
  if installing or not has_source() then
    return M.install(done)
  end
  local yes = "Install it into " .. vim.fn.fnamemodify(VENV, ":~")
  vim.ui.select(
    { yes, "Not now" },
    { prompt = "Perch's server is not installed." },
    function(choice)
      if choice == yes then
        M.install(done)
      else
        done("The server is not installed. :Perch install installs it.")
      end
    end
  )
end

return M
