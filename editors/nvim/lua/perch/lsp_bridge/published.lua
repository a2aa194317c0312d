--- Which text each server last published diagnostics for. `vim.diagnostic` doesn't keep that.
local M = {}

local METHOD = "textDocument/publishDiagnostics"
-- Some servers, such as those for completion, never publish. Others only when something is wrong.
local PATIENCE = 3

---@class perch.Publisher
---@field sent table<string, integer> the version that it was last sent, by path
---@field published table<string, integer> the version that it last published on
---@field timeouts integer how many whole waits it has let pass

---@type table<vim.lsp.Client, perch.Publisher>
local publishers = setmetatable({}, { __mode = "k" })

--- One spelling of a file. On Windows, servers differ in the case of the drive and in the slashes.
---@param uri string
---@return string
local function path_of(uri)
  return vim.fs.normalize(vim.uri_to_fname(uri), { expand_env = false })
end

--- Listens in on a server's diagnostics, which still go to their usual handler.
---@param client vim.lsp.Client
---@return perch.Publisher
function M.watch(client)
  if publishers[client] then
    return publishers[client]
  end
  local publisher, own = { sent = {}, published = {}, timeouts = 0 }, client.handlers[METHOD]
  publishers[client] = publisher
  -- A copy, since clients of one configuration share the table.
  client.handlers = vim.tbl_extend("force", client.handlers, {
    [METHOD] = function(err, params, ...)
      local path = path_of(params.uri)
      publisher.published[path] = tonumber(params.version) or publisher.sent[path] or 0
      return (own or vim.lsp.handlers[METHOD])(err, params, ...)
    end,
  })
  return publisher
end

--- Notes what a server was told, from `LspNotify`.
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

--- Whether there is no more to expect of a server on a buffer's present text.
---@param client vim.lsp.Client
---@param buf integer
---@return boolean
function M.is_up_to_date(client, buf)
  local publisher = M.watch(client)
  local judged = publisher.published[path_of(vim.uri_from_bufnr(buf))]
  local is_silent = publisher.timeouts >= PATIENCE and next(publisher.published) == nil
  return is_silent or judged == vim.lsp.util.buf_versions[buf]
end

--- Notes that a server was waited for in vain.
---@param client vim.lsp.Client
function M.record_timeout(client)
  local publisher = M.watch(client)
  publisher.timeouts = publisher.timeouts + 1
end

return M
