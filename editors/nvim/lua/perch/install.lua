--- Finds the server, and installs it from the plugin's own checkout.
local config = require("perch.config")
local notify = require("perch.notify")
local process = require("perch.install.process")
local steps = require("perch.install.steps")
local venvs = require("perch.install.venvs")

local M = {}

local CHECKOUT = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h:h")
local PINS = { "editors/pins/requirements.txt", "editors/pins/uv.json" }

---@type string? what the running install is doing
local step
---@type fun()? ends the running install, and removes what it has made
local abort
---@type fun(problem?: string) the running install's callback
local on_end
local has_tried_update, is_updating = false, false

--- Returns the command line that starts the server, and where it was found.
---@return string[]? cmd
---@return "cmd"|"checkout"|"install"|"PATH"|nil origin
function M.find()
  local cmd = config.get().cmd
  if cmd then
    return cmd, "cmd"
  end
  local installed = venvs.current()
  if installed then
    venvs.lock(installed)
  end
  local candidates = {
    { "checkout", venvs.program(CHECKOUT .. "/.venv", "perch-lsp") },
    { "install", installed and venvs.program(installed, "perch-lsp") },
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

--- Returns one hash for some of the checkout's files.
---@param names string[]
---@return string
local function hash(names)
  local parts = vim.tbl_map(function(name)
    return name .. vim.base64.encode(vim.fn.readblob(vim.fs.joinpath(CHECKOUT, name)))
  end, names)
  return vim.fn.sha256(table.concat(parts))
end

--- Returns a hash of the server's source and pins in the checkout.
---@return string
local function source_digest()
  local names = { "pyproject.toml", unpack(PINS) }
  for name, kind in vim.fs.dir(CHECKOUT .. "/perch_lsp", { depth = 10 }) do
    if kind == "file" and not name:find("__pycache__", 1, true) then
      table.insert(names, "perch_lsp/" .. name)
    end
  end
  table.sort(names)
  return hash(names)
end

---@return boolean
local function has_source()
  return vim.fn.isdirectory(CHECKOUT .. "/perch_lsp") == 1
end

--- Returns whether the server in use was installed from an earlier state of the checkout.
---@return boolean
function M.is_stale()
  local _, origin = M.find()
  return origin == "install"
    and has_source()
    and venvs.digest(assert(venvs.current())) ~= source_digest()
end

---@param text? string
local function show_step(text)
  step = text
  require("perch.ui.panel").redraw()
  -- In other modes the message would be held back, and shown when it is no longer true.
  if text and vim.fn.mode() == "n" then
    notify.background(("Installing the server: %s…"):format(text))
  end
end

local function forget_abort()
  abort = nil
  vim.api.nvim_clear_autocmds({ group = "perch.install" })
end

--- Installs into a new virtualenv, which is removed if that fails, or is cancelled by `abort`.
---@async
local function install()
  local digest, venv = source_digest(), venvs.create()
  -- Each set of pins has its own cache, so that old versions of packages don't accumulate.
  local cache = vim.fs.joinpath(venvs.HOME, "cache-" .. hash(PINS):sub(1, 8))
  abort = function()
    process.stop()
    venvs.remove(venv)
  end
  local group = vim.api.nvim_create_augroup("perch.install", {})
  vim.api.nvim_create_autocmd("VimLeavePre", { group = group, callback = abort })
  local job = { checkout = CHECKOUT, venv = venv, cache = cache, on_step = show_step }
  local succeeded, problem = pcall(steps.run, job)
  forget_abort()
  if not succeeded then
    venvs.remove(venv)
    error(problem, 0)
  end
  venvs.finish(venv, digest, cache)
end

--- Returns what the install is doing, if one is running.
---@return string?
function M.step()
  return step
end

--- Cancels the running install, unless it is an update that the user didn't start.
function M.cancel()
  if abort and not is_updating then
    abort()
    forget_abort()
    show_step(nil)
    on_end("The install was cancelled. :Perch install starts it again.")
  end
end

--- Installs the server in the background. A running server keeps running.
---@param done fun(problem?: string)
function M.install(done)
  if step then
    return done("The server is still being installed.")
  elseif not has_source() then
    return done("The server's source isn't beside this plugin. Set `cmd`: see :help perch-server.")
  end
  on_end = done
  coroutine.wrap(function()
    local succeeded, problem = pcall(install)
    show_step(nil)
    if not succeeded then
      return done(problem .. "\nRun :Perch install to try again.")
    end
    notify.background("The server is installed.")
    done()
  end)()
end

--- Updates a stale server, once per session. It isn't restarted, since that would end a turn.
function M.update_if_stale()
  if has_tried_update or venvs.is_installing() or not M.is_stale() then
    return
  end
  has_tried_update, is_updating = true, true
  M.install(function(problem)
    is_updating = false
    if problem then
      local text = "The server's update failed. :Perch install retries and shows the error."
      notify.background(text, vim.log.levels.WARN)
    else
      notify.background("The server is updated. :Perch restart starts the new one.")
    end
  end)
end

--- Asks the user whether to install the server, and installs it if so.
---@param done fun(problem?: string)
function M.offer(done)
  if step or not has_source() then
    return M.install(done)
  end
  local yes = "Install it into " .. vim.fn.fnamemodify(venvs.HOME, ":~")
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
