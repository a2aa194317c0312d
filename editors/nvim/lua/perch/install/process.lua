--- Runs the installer's programs from a coroutine, without blocking the editor.
local M = {}

M.WINDOWS = vim.fn.has("win32") == 1

local STOP_MS = 2000

---@type vim.SystemObj? the program that the installer is waiting for
local running

--- Runs a program to its end. If it fails, the second result holds its last lines.
---@async
---@param cmd string[]
---@param options? { cwd?: string, env?: table<string, string> }
---@return string? output
---@return string? problem
function M.run(cmd, options)
  options = options or {}
  local thread, output = coroutine.running(), ""
  local function collect(_, text)
    output = output .. (text or "")
  end
  local started, process
  local resume = vim.schedule_wrap(function(result)
    if running == process then -- otherwise it was stopped
      running = nil
      assert(coroutine.resume(thread, result))
    end
  end)
  local system = { cwd = options.cwd, env = options.env, stdout = collect, stderr = collect }
  if vim.fn.executable(cmd[1]) == 0 then
    return nil, ("`%s` was not found."):format(cmd[1])
  end
  started, process = pcall(vim.system, cmd, system, resume)
  if not started then
    return nil, ("`%s` can't be run: %s"):format(cmd[1], process)
  end
  running = process
  local result = coroutine.yield()
  if result.code == 0 and result.signal == 0 then
    return output
  end
  local lines = vim.split(vim.trim(output), "\r?\n")
  local tail = table.concat(lines, "\n", math.max(1, #lines - 9))
  return nil, tail ~= "" and tail or ("`%s` failed with no output."):format(cmd[1])
end

--- Like `run`, but a failure is raised.
---@async
---@param cmd string[]
---@param options? table
---@return string output
function M.check(cmd, options)
  local output, problem = M.run(cmd, options)
  return output or error(problem, 0)
end

--- Ends the running program. The coroutine that waits for it is never resumed.
function M.stop()
  local process = running
  running = nil
  if process then
    process:kill("sigterm")
    process:wait(STOP_MS)
  end
end

return M
