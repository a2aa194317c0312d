--- Fills a virtualenv with a Python, the pinned packages and the server. A failure is raised.
--- The extension's `installSteps.ts` takes the same steps.
local process = require("perch.install.process")
local uv = require("perch.install.uv")
local venvs = require("perch.install.venvs")

local M = {}

local PYTHONS =
  { "python3", "python3.14", "python3.13", "python3.12", "python3.11", "python", "py" }
-- Prints the real path of a usable Python: a virtualenv created through a symlink may not start.
-- Debian's Python has no `ensurepip` until python3-venv is installed.
local PROBE = "import ensurepip, os, sys; assert sys.version_info >= (3, 11); "
  .. "print(os.path.realpath(sys.executable))"
local NO_PYTHON_ADVICE =
  "Check the network, or put Python 3.11 or newer on PATH (on Debian or Ubuntu, with python3-venv)."
local PACKAGES_ADVICE = "Check the network, any proxy or package mirror, and the free disk space."

---@class perch.InstallJob
---@field checkout string
---@field venv string
---@field cache string keeps uv and the downloaded packages for the next update
---@field on_step fun(step: string)

--- Runs one of the installer's programs, and keeps its files in Perch's folder.
---@async
---@param job perch.InstallJob
---@param cmd string[]
---@return string? output
---@return string? problem
local function run(job, cmd)
  return process.run(cmd, {
    cwd = venvs.HOME, -- not the project, whose uv.toml could name another index
    env = {
      UV_PYTHON_INSTALL_DIR = vim.fs.joinpath(venvs.HOME, "python"),
      UV_CACHE_DIR = vim.env.UV_CACHE_DIR or vim.fs.joinpath(job.cache, "packages"),
      PIP_CACHE_DIR = vim.env.PIP_CACHE_DIR or vim.fs.joinpath(job.cache, "pip"),
      PIP_DISABLE_PIP_VERSION_CHECK = "1",
    },
  })
end

--- Like `run`, but a failure is raised, with `summary` before the output and `advice` after it.
---@async
---@param job perch.InstallJob
---@param cmd string[]
---@param summary string
---@param advice? string
local function check(job, cmd, summary, advice)
  local _, problem = run(job, cmd)
  if problem then
    error(table.concat({ summary, problem, advice }, "\n"), 0)
  end
end

--- Creates the virtualenv with uv. Returns the command that installs into it, or the failure.
---@async
---@param job perch.InstallJob
---@return string[]? install
---@return string? problem
local function create_with_uv(job)
  local pins = vim.json.decode(vim.fn.readblob(job.checkout .. "/editors/pins/uv.json"))
  local program = vim.fs.joinpath(job.cache, uv.EXECUTABLE)
  if not vim.uv.fs_stat(program) then
    job.on_step("Downloading uv")
    vim.fn.mkdir(venvs.scratch(job.venv), "p")
    local unpacked, problem = uv.download(pins, venvs.scratch(job.venv))
    if not unpacked then
      return nil, problem
    end
    vim.fn.mkdir(job.cache, "p")
    vim.uv.fs_rename(unpacked, program)
  end
  job.on_step("Setting up Python " .. pins.python)
  local cmd = { program, "venv", "--no-project", "--managed-python", "--python", pins.python }
  local _, problem = run(job, vim.list_extend(cmd, { job.venv }))
  if problem then
    return nil, ("Python %s couldn't be set up.\n%s"):format(pins.python, problem)
  end
  return { program, "pip", "install", "--python", job.venv }
end

--- Does the same with the machine's Python, for a network that reaches only a package index.
---@async
---@param job perch.InstallJob
---@return string[]? install
local function create_with_python(job)
  for _, name in ipairs(PYTHONS) do
    local output = run(job, { name, "-I", "-X", "utf8", "-c", PROBE })
    local python = output and vim.trim(output):match("[^\n]+$")
    if python then
      job.on_step("Using " .. name)
      local create = { python, "-I", "-m", "venv", "--clear", job.venv }
      check(job, create, python .. " couldn't create a virtualenv.")
      local pip = { "-I", "-m", "pip", "install", "--no-input", "--no-compile" }
      return { venvs.program(job.venv, "python"), unpack(pip) }
    end
  end
end

---@async
---@param job perch.InstallJob
function M.run(job)
  local install, problem = create_with_uv(job)
  install = install or create_with_python(job)
  if not install then
    error(problem .. "\n" .. NO_PYTHON_ADVICE, 0)
  end
  local function install_command(...)
    return vim.list_extend(vim.deepcopy(install), { "--no-deps", ... })
  end

  job.on_step("Downloading packages")
  local requirements = job.checkout .. "/editors/pins/requirements.txt"
  local packages = install_command("--require-hashes", "-r", requirements)
  check(job, packages, "The server's packages couldn't be installed.", PACKAGES_ADVICE)

  job.on_step("Building the server")
  -- Install by path, never by name: a package of that name in an index would be someone else's.
  local server = install_command("--no-build-isolation", "--no-cache-dir", job.checkout)
  check(job, server, "The server couldn't be built.")

  job.on_step("Checking the server")
  local python = venvs.program(job.venv, "python")
  local import = { python, "-I", "-c", "import perch_lsp.server.server" }
  check(job, import, "The new server doesn't start.")
end

return M
