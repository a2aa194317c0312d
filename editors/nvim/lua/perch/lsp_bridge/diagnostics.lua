--- Answers `perch/editor/diagnostics` with the diagnostics of the other servers and plugins.
local client = require("perch.client")
local documents = require("perch.editor.documents")
local positions = require("perch.lsp_bridge.positions")
local published = require("perch.lsp_bridge.published")
local servers = require("perch.lsp_bridge.servers")

local M = {}

local PULL = "textDocument/diagnostic"

---@alias perch.Pull { id?: integer, done?: boolean, items?: lsp.Diagnostic[] }
---@alias perch.Pulls table<vim.lsp.Client, perch.Pull>

---@param server vim.lsp.Client
---@param buf integer
---@return perch.Pull
local function pull(server, buf)
  local state, codes = {}, vim.lsp.protocol.ErrorCodes
  local _, id = server:request(PULL, {
    textDocument = { uri = vim.uri_from_bufnr(buf) },
    identifier = vim.tbl_get(server.server_capabilities, "diagnosticProvider", "identifier"),
  }, function(err, report)
    local too_early = err
      and (err.code == codes.ServerCancelled or err.code == codes.ContentModified)
    state.done, state.items = not too_early, report and report.items
  end, buf)
  state.id = id
  return state
end

--- Returns whether a server's diagnostics for a buffer are current. If it supports pull
--- diagnostics, this requests them, since Neovim may not do so for a hidden buffer.
---@param server vim.lsp.Client
---@param buf integer
---@param pulls perch.Pulls
---@return boolean
local function has_reported(server, buf, pulls)
  if not server.initialized then
    return false
  elseif not server:supports_method(PULL, buf) then
    return published.is_up_to_date(server, buf)
  end
  local last = pulls[server] or {}
  -- Retry if needed: whenever Neovim makes its own pull request, it silently cancels the others.
  if not last.done and (server.requests[last.id] or {}).type ~= "pending" then
    pulls[server] = pull(server, buf)
  end
  return pulls[server].done == true
end

--- Returns whether a diagnostic in `vim.diagnostic` is Perch's own, or replaced by a fresh pull.
---@param diagnostic vim.Diagnostic
---@param pulls perch.Pulls
---@return boolean
local function is_superseded(diagnostic, pulls)
  local name = vim.diagnostic.get_namespace(diagnostic.namespace).name
  for server, pulled in pairs(pulls) do
    if pulled.items and name:find(("lsp.%s.%d."):format(server.name, server.id), 1, true) then
      return true
    end
  end
  return name:find("lsp%.perch%.%d") ~= nil
end

---@param buf integer
---@param pulls perch.Pulls
---@param encoding perch.Encoding
---@return table[]
local function collect(buf, pulls, encoding)
  local uri, converter, found = vim.uri_from_bufnr(buf), positions.converter(), {}
  ---@param diagnostic lsp.Diagnostic|vim.Diagnostic
  ---@param range lsp.Range
  ---@param from perch.Encoding
  local function add(diagnostic, range, from)
    table.insert(found, {
      uri = uri,
      range = converter:range(uri, range, from, encoding),
      message = diagnostic.message,
      severity = diagnostic.severity,
      source = diagnostic.source,
    })
  end
  for server, pulled in pairs(pulls) do
    for _, diagnostic in ipairs(pulled.items or {}) do
      add(diagnostic, diagnostic.range, server.offset_encoding)
    end
  end
  for _, stored in ipairs(vim.diagnostic.get(buf)) do
    if not is_superseded(stored, pulls) then
      local start = { line = stored.lnum, character = stored.col }
      add(
        stored,
        { start = start, ["end"] = { line = stored.end_lnum, character = stored.end_col } },
        "utf-8"
      )
    end
  end
  return found
end

---@async
---@param params { uris: string[], waitMs: integer, briefly?: boolean }
---@return { diagnostics: table[] }
function M.answer(params)
  local deadline, encoding = vim.uv.now() + params.waitMs, assert(client.get()).offset_encoding
  local bufs = params.uris[1] and servers.open(params.uris, params.briefly)
    or vim.api.nvim_list_bufs()
  ---@type table<integer, perch.Pulls>
  local pulls = vim.defaulttable(function()
    return {}
  end)
  local late = {}
  servers.wait(deadline, function()
    late = {}
    for _, buf in ipairs(vim.tbl_filter(documents.is_file, bufs)) do
      for _, server in ipairs(servers.of(buf)) do
        if not has_reported(server, buf, pulls[buf]) then
          late[server] = true
        end
      end
    end
    return next(late) == nil
  end)
  for server in pairs(late) do
    if server.initialized and params.waitMs > 0 then
      published.record_timeout(server)
    end
  end
  local found = {}
  for _, buf in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_valid, bufs)) do
    if vim.api.nvim_buf_get_name(buf) ~= "" and vim.bo[buf].buftype == "" then
      vim.list_extend(found, collect(buf, pulls[buf], encoding))
    end
  end
  return { diagnostics = found }
end

return M
