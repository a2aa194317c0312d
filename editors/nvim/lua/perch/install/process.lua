--- Runs the installer's programs from a coroutine, without blocking the editor.
local M = {}

M.WINDOWS = vim.fn.has("win32") == 1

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
  local resume = vim.schedule_wrap(function(result)
    assert(coroutine.resume(thread, result))
  end)
  local system = { cwd = options.cwd, env = options.env, stdout = collect, stderr = collect }
  local started, problem = pcall(vim.system, cmd, system, resume)
  if not started then
    return nil, ("`%s` can't be run: %s"):format(cmd[1], problem)
  end
  local result = coroutine.yield()
  if result.code == 0 and result.signal == 0 then
    return output
  end
  local lines = vim.split(vim.trim(output), "\r?\n")
  local tail = table.concat(lines, "\n", math.max(1, #lines - 9))
  return nil, ("`%s` failed:\n%s"):format(vim.fs.basename(cmd[1]), tail)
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

return M
