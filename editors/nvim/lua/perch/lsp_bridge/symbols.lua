--- Answers `perch/editor/definition`, `/references`, `/hover` and `/rename` through other servers.
local client = require("perch.client")
local imports = require("perch.lsp_bridge.imports")
local positions = require("perch.lsp_bridge.positions")
local servers = require("perch.lsp_bridge.servers")

local M = {}

---@class perch.SymbolParams
---@field uri string
---@field position lsp.Position
---@field newName? string

---@alias perch.Locate fun(uri: string, range: lsp.Range): { uri: string, range: lsp.Range }

--- Sends a request to each of the file's servers that supports it, and collects the results.
---@async
---@param what "definition"|"references"|"hover"|"rename"
---@param params perch.SymbolParams
---@param extra table
---@return { result: any, locate: perch.Locate, encoding: perch.Encoding }[] answers if not empty
---@return string? problem why there are no answers; nil if the servers just found nothing
local function request_all(what, params, extra)
  local deadline, encoding =
    vim.uv.now() + servers.DEADLINE_MS, assert(client.get()).offset_encoding
  local method, buf = "textDocument/" .. what, servers.open({ params.uri })[1]
  local name = vim.fn.fnamemodify(vim.uri_to_fname(params.uri), ":.")
  if not buf then
    return {}, name .. " can't be read."
  end
  local converter, replies, uri = positions.converter(), {}, vim.uri_from_bufnr(buf)
  ---@param server vim.lsp.Client
  local function has_answered(server)
    if server.initialized and not replies[server] and server:supports_method(method, buf) then
      local position = converter:position(uri, params.position, encoding, server.offset_encoding)
      local request = { textDocument = { uri = uri }, position = position }
      replies[server] = {}
      server:request(method, vim.tbl_extend("error", request, extra), function(err, result)
        replies[server] = { done = true, err = err, result = result }
      end, buf)
    end
    return server.initialized and (not replies[server] or replies[server].done)
  end
  local in_time = servers.wait(deadline, function()
    local all = servers.of(buf)
    return #vim.tbl_filter(has_answered, all) == #all
  end)

  local answers, problem = {}, nil
  for _, server in ipairs(servers.of(buf)) do
    local reply = replies[server] or {}
    problem = problem or reply.err and ("%s says: %s"):format(server.name, reply.err.message)
    if type(reply.result) == "table" and next(reply.result) then
      local function locate(target, range)
        return {
          uri = target,
          range = converter:range(target, range, server.offset_encoding, encoding),
        }
      end
      table.insert(
        answers,
        { result = reply.result, locate = locate, encoding = server.offset_encoding }
      )
    end
  end
  if not in_time then
    problem = ("The editor's language server for %s didn't answer in time."):format(name)
  elseif not next(replies) then
    problem = ("No language server in the editor offers %s for %s."):format(what, name)
  end
  return answers, not answers[1] and problem or nil
end

---@async
---@param what "definition"|"references"
---@param params perch.SymbolParams
---@param extra table
local function find(what, params, extra)
  local answers, problem = request_all(what, params, extra)
  if problem then
    return servers.failure(problem)
  end
  local locations, seen = {}, {}
  for _, answer in ipairs(answers) do
    for _, found in ipairs(vim.islist(answer.result) and answer.result or { answer.result }) do
      local location =
        answer.locate(found.uri or found.targetUri, found.range or found.targetSelectionRange)
      local start = location.range.start
      local key = ("%s:%d:%d"):format(vim.uri_to_fname(location.uri), start.line, start.character)
      if not seen[key] then
        seen[key] = true
        table.insert(locations, location)
      end
    end
  end
  return { locations = locations }
end

---@async
---@param params perch.SymbolParams
function M.definition(params)
  return find("definition", params, {})
end

---@async
---@param params perch.SymbolParams
function M.references(params)
  return find("references", params, { context = { includeDeclaration = true } })
end

--- Returns what the servers say of a position, as Markdown.
---@async
---@param params perch.SymbolParams
function M.hover(params)
  local answers, problem = request_all("hover", params, {})
  if problem then
    return servers.failure(problem)
  end
  local texts = {}
  for _, answer in ipairs(answers) do
    local lines = vim.lsp.util.convert_input_to_markdown_lines(answer.result.contents or "")
    local text = vim.trim(table.concat(lines, "\n"))
    texts[#texts + 1] = text ~= "" and text or nil
  end
  return texts[1] and { text = table.concat(texts, "\n\n") } or vim.empty_dict()
end

--- Returns the rename edits of the first server that has any. Two servers' edits would overlap.
---@async
---@param params perch.SymbolParams
function M.rename(params)
  local answers, problem = request_all("rename", params, { newName = params.newName })
  if not answers[1] then
    return servers.failure(problem or "The language server finds nothing to rename there.")
  end
  local edits = imports.text_edits(answers[1].result, answers[1].encoding)
  if not edits then
    return servers.failure("This rename would also create, move or delete files.")
  end
  return { edits = edits }
end

return M
