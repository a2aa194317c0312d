--- Tracks the document version that each server last published diagnostics for, which
--- `vim.diagnostic` doesn't record.
local M = {}

local METHOD, PULL = "textDocument/publishDiagnostics", "textDocument/diagnostic"
-- Stop waiting for a server that has never published after this many timeouts. Some, such as those
-- for completion, never publish, and others only when something is wrong.
local MAX_TIMEOUTS = 3

---@class perch.Publisher
---@field sent table<string, integer> the version that it was last sent, by path
---@field published table<string, integer> the version that it last published on
---@field timeouts integer how many waits for it have timed out

---@type table<vim.lsp.Client, perch.Publisher>
local publishers = setmetatable({}, { __mode = "k" })

--- Returns a normalised path. On Windows, servers differ in the drive's case and in the slashes.
---@param uri string
---@return string
local function path_of(uri)
  return vim.fs.normalize(vim.uri_to_fname(uri), { expand_env = false })
end

--- Starts tracking a server's published diagnostics, which still reach their usual handler.
---@param client vim.lsp.Client
---@return perch.Publisher
function M.watch(client)
  if publishers[client] then
    return publishers[client]
  end
  local publisher, previous = { sent = {}, published = {}, timeouts = 0 }, client.handlers[METHOD]
  publishers[client] = publisher
  -- Copy the table, since clients of one configuration share it.
  client.handlers = vim.tbl_extend("force", client.handlers, {
    [METHOD] = function(err, params, ...)
      local path = path_of(params.uri)
      publisher.published[path] = tonumber(params.version) or publisher.sent[path] or 0
      return (previous or vim.lsp.handlers[METHOD])(err, params, ...)
    end,
  })
  return publisher
end

--- Records the document version that was sent to a server, from an `LspNotify` event.
---@param data { client_id: integer, method: string, params: table }
function M.record_sent(data)
  local client = vim.lsp.get_client_by_id(data.client_id)
  if
    client and (data.method == "textDocument/didOpen" or data.method == "textDocument/didChange")
  then
    local document = data.params.textDocument
    M.watch(client).sent[path_of(document.uri)] = document.version
  end
end

--- Pulls a visible buffer's diagnostics after it was reloaded or edited from another window.
--- Neovim does so only if the buffer is the current one when its text is sent.
---@param event { buf: integer, data: { client_id: integer, method: string, params: table } }
function M.pull_if_missed(event)
  local client, method = vim.lsp.get_client_by_id(event.data.client_id), event.data.method
  if client and (method == "textDocument/didOpen" or method == "textDocument/didChange") then
    local uri = event.data.params.textDocument.uri
    local buf = vim.uri_to_bufnr(uri)
    if buf ~= event.buf and vim.fn.bufwinid(buf) ~= -1 and client:supports_method(PULL, buf) then
      local provider = vim.tbl_get(client.server_capabilities, "diagnosticProvider", "identifier")
      client:request(PULL, { textDocument = { uri = uri }, identifier = provider }, nil, buf)
    end
  end
end

--- Returns whether a server has published for a buffer's current text, or seems never to publish.
---@param client vim.lsp.Client
---@param buf integer
---@return boolean
function M.is_up_to_date(client, buf)
  local publisher = M.watch(client)
  local version = publisher.published[path_of(vim.uri_from_bufnr(buf))]
  local is_silent = publisher.timeouts >= MAX_TIMEOUTS and next(publisher.published) == nil
  return is_silent or version == vim.lsp.util.buf_versions[buf]
end

--- Records that a wait for a server's diagnostics timed out.
---@param client vim.lsp.Client
function M.record_timeout(client)
  local publisher = M.watch(client)
  publisher.timeouts = publisher.timeouts + 1
end

return M
