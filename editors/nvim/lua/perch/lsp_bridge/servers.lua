--- Finds the editor's other language servers, and waits for them without blocking the editor.
local buffers = require("perch.editor.buffers")
local client = require("perch.client")

local M = {}

local POLL_MS = 10

M.DEADLINE_MS = 9000 -- just under the ten seconds that Perch's server waits

--- Returns what a handler returns to fail its request.
---@param message string
---@return nil
---@return lsp.ResponseError
function M.failure(message)
  return nil, { code = vim.lsp.protocol.ErrorCodes.RequestFailed, message = message }
end

--- Suspends a request's handler until the condition holds or the time is up.
---@async
---@param deadline integer by `vim.uv.now()`
---@param condition fun(): boolean
---@return boolean met false if the time ran out
function M.wait(deadline, condition)
  local thread = coroutine.running()
  while not condition() do
    if vim.uv.now() >= deadline then
      return false
    end
    vim.defer_fn(function()
      coroutine.resume(thread)
    end, POLL_MS)
    coroutine.yield()
  end
  return true
end

--- Returns the buffers of the readable files among `uris`, loading them if needed.
---@async
---@param uris string[]
---@param unlisted? boolean keep the newly loaded ones out of the buffer list
---@return integer[]
function M.open(uris, unlisted)
  local found, loaded = {}, false
  for _, uri in ipairs(uris) do
    local path = vim.uri_to_fname(uri)
    local buf = buffers.find(path)
    if not buf and vim.fn.filereadable(path) == 1 then
      buf, loaded = buffers.load(path), true
      vim.bo[buf].buflisted = not unlisted
    end
    found[#found + 1] = buf
  end
  -- After a load, yield once: a server whose root comes from a function starts a moment later.
  M.wait(vim.uv.now() + 1, function()
    return not loaded
  end)
  return found
end

--- Returns a buffer's language servers other than Perch, including those that are still starting.
---@param buf? integer nil for those of all buffers
---@return vim.lsp.Client[]
function M.of(buf)
  return vim.tbl_filter(function(other)
    return other ~= client.get() and not other:is_stopped()
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
end

return M
