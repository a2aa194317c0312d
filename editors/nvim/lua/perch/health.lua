--- Implements `:checkhealth perch`.
local client = require("perch.client")
local config = require("perch.config")
local install = require("perch.install")

local M = {}

local DOCTOR_MS = 30000
local ORIGINS = {
  cmd = "the option `cmd`",
  checkout = "the plugin's checkout",
  install = ":Perch install",
  PATH = "PATH",
}

--- Reports the output of `perch-lsp doctor`: the model, and the programs that commands can use.
local function doctor()
  local command = install.command("doctor")
  if not command then
    return
  end
  vim.health.start("perch-lsp doctor")
  local result = vim.system(command, { text = true, cwd = client.cwd() }):wait(DOCTOR_MS)
  local report = result.code == 0 and vim.health.info or vim.health.warn
  report(vim.trim((result.stdout or "") .. (result.stderr or "")))
  if next(config.get().settings) then
    vim.health.info("The doctor doesn't see the option `settings`, which overrides the above.")
  end
end

function M.check()
  vim.health.start("Plugin")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Perch needs Neovim 0.11 or newer.")
  end
  local _, problems = config.get()
  for _, problem in ipairs(problems) do
    vim.health.error(problem, ":help perch-options")
  end
  if not problems[1] then
    vim.health.ok("The options are valid.")
  end

  vim.health.start("Server")
  local cmd, origin = install.find()
  if install.step() then
    vim.health.info(("Installing: %s…"):format(install.step()))
  end
  if not cmd then
    return vim.health.error("The server is not installed.", "Run :Perch install.")
  elseif vim.fn.executable(cmd[1]) == 0 then
    return vim.health.error(("`%s` can't be run."):format(cmd[1]), "Check the option `cmd`.")
  end
  vim.health.ok(("`%s`, from %s"):format(table.concat(cmd, " "), ORIGINS[origin]))
  if install.is_stale() then
    vim.health.warn("The server is older than the plugin.", "Run :Perch install.")
  end
  if client.get() then
    vim.health.ok("Running, on " .. client.root())
  else
    vim.health.info("Not running. :Perch starts it.")
  end
  vim.health.info("Its log is in " .. vim.lsp.log.get_filename())
  local demo = install.command("demo")
  if demo then
    local words = vim.tbl_map(vim.fn.shellescape, demo)
    vim.health.info("To try the demo, run this in a shell: " .. table.concat(words, " "))
  end
  doctor()
end

return M
