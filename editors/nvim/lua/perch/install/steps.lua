--- Fills a virtualenv with a Python, the pinned packages and the server. A failure is raised.
--- The extension's `installSteps.ts` takes the same steps.
local process = require("perch.install.process")
local uv = require("perch.install.uv")
local venvs = require("perch.install.venvs")

local M = {}

local PYTHONS = { "python3", "python3.14", "python3.13", "python3.12", "python3.11", "python" }
local IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"

---@class perch.InstallJob
---@field checkout string
---@field venv string
---@field scratch string a folder that is removed afterwards
---@field on_step fun(step: string)

--- Returns the options for the installer's programs, which keep uv's files in Perch's folder.
---@return table
local function options()
  return {
    cwd = venvs.HOME, -- not the project, whose uv.toml could name another index
    env = {
      UV_PYTHON_INSTALL_DIR = vim.fs.joinpath(venvs.HOME, "python"),
      UV_CACHE_DIR = vim.env.UV_CACHE_DIR or vim.fs.joinpath(venvs.HOME, "cache"),
    },
  }
end

--- Makes the virtualenv with uv. Returns the command that installs into it, or why there is none.
---@async
---@param job perch.InstallJob
---@return string[]? install
---@return string? problem
local function create_with_uv(job)
  local pins = vim.json.decode(vim.fn.readblob(job.checkout .. "/editors/pins/uv.json"))
  job.on_step("Downloading uv")
  local program, problem = uv.download(pins, job.scratch)
  if not program then
    return nil, problem
  end
  job.on_step("Setting up Python " .. pins.python)
  local cmd = { program, "venv", "--no-project", "--managed-python", "--python", pins.python }
  problem = select(2, process.run(vim.list_extend(cmd, { job.venv }), options()))
  return not problem and { program, "pip", "install", "--python", job.venv } or nil, problem
end

--- Does the same with the machine's Python, for a network that reaches only a package index.
---@async
---@param job perch.InstallJob
---@return string[]? install
local function create_with_python(job)
  for _, python in ipairs(PYTHONS) do
    if process.run({ python, "-I", "-c", IS_NEW_ENOUGH }, options()) then
      job.on_step("Using " .. python)
      process.check({ python, "-I", "-m", "venv", "--clear", job.venv }, options())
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
    local advice = "\nCheck the network, or put Python 3.11 or newer on PATH. Then :Perch install."
    error(problem .. advice, 0)
  end
  ---@async
  local function add(...)
    process.check(vim.list_extend(vim.deepcopy(install), { "--no-deps", ... }), options())
  end
  job.on_step("Installing packages")
  add("--require-hashes", "-r", job.checkout .. "/editors/pins/requirements.txt")
  job.on_step("Building the server")
  -- Install by path, never by name: a package of that name in an index would be someone else's.
  add("--no-build-isolation", job.checkout)
  job.on_step("Checking the server")
  local python = venvs.program(job.venv, "python")
  process.check({ python, "-I", "-c", "import perch_lsp.server.server" }, options())
end

return M
