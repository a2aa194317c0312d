--- Answers `perch/editor/symbols` through all the other servers that are running.
local client = require("perch.client")
local positions = require("perch.lsp_bridge.positions")
local servers = require("perch.lsp_bridge.servers")

local M = {}

local METHOD = "workspace/symbol"
local MAX_PER_SERVER = 500 -- converting a position may read its file
-- A server may leave out a symbol's range.
local FILE_START = { start = { line = 0, character = 0 }, ["end"] = { line = 0, character = 0 } }

---@async
---@param params { query: string }
function M.answer(params)
  local encoding, converter = assert(client.get()).offset_encoding, positions.converter()
  local replies = {}
  ---@param server vim.lsp.Client
  local function has_answered(server)
    if server.initialized and not replies[server] and server:supports_method(METHOD) then
      replies[server] = {}
      server:request(METHOD, { query = params.query }, function(err, result)
        replies[server] = { done = true, err = err, result = result }
      end)
    end
    return server.initialized and (not replies[server] or replies[server].done)
  end
  local in_time = servers.wait(vim.uv.now() + servers.DEADLINE_MS, function()
    local all = servers.of()
    return #vim.tbl_filter(has_answered, all) == #all
  end)

  local symbols, seen, problem = {}, {}, nil
  for server, reply in pairs(replies) do
    problem = problem or reply.err and ("%s says: %s"):format(server.name, reply.err.message)
    local found = type(reply.result) == "table" and reply.result or {}
    for _, symbol in ipairs(vim.list_slice(found, 1, MAX_PER_SERVER)) do
      local uri, range = symbol.location.uri, symbol.location.range or FILE_START
      local key = ("%s:%d:%s"):format(vim.uri_to_fname(uri), range.start.line, symbol.name)
      if not seen[key] then
        seen[key] = true
        table.insert(symbols, {
          uri = uri,
          range = converter:range(uri, range, server.offset_encoding, encoding),
          name = symbol.name,
          kind = symbol.kind,
          container = symbol.containerName,
        })
      end
    end
  end
  if not in_time then
    problem = "The editor's language servers didn't answer in time."
  elseif not next(replies) then
    problem = "No language server that is running in the editor offers workspace symbols."
  end
  if problem and not symbols[1] then
    return servers.failure(problem)
  end
  return { symbols = symbols }
end

return M
