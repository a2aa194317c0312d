--- Runs the code action commands that need the editor, such as "Plan with Perch".
local client = require("perch.client")
local diagnostics = require("perch.editor.diagnostics")
local notify = require("perch.notify")
local spans = require("perch.editor.spans")

local M = {}

--- Returns code action params that carry every source's diagnostics. By default Neovim sends a
--- server only its own, and Perch offers to fix those of the others.
---@param params lsp.CodeActionParams
---@return lsp.CodeActionParams
function M.with_all_diagnostics(params)
  local buf = vim.uri_to_bufnr(params.textDocument.uri)
  local lines = { params.range.start.line + 1, params.range["end"].line + 1 }
  local found = diagnostics.on_lines(buf, lines, assert(client.get()).offset_encoding)
  -- Copy the context, since the requests to other servers share it.
  local context = vim.tbl_extend("force", params.context, { diagnostics = found })
  return vim.tbl_extend("force", params, { context = context })
end

--- Wraps the callback of a code action request, to give each edit the version that Neovim has for
--- the buffer. Neovim compares the two before it applies an edit, and the plugin numbers its own.
---@param params lsp.CodeActionParams
---@param callback fun(err?: lsp.ResponseError, result: any, ...)
---@return fun(err?: lsp.ResponseError, result: any, ...)
function M.with_editor_versions(params, callback)
  local version = vim.lsp.util.buf_versions[vim.uri_to_bufnr(params.textDocument.uri)]
  return function(err, result, ...)
    for _, action in ipairs(type(result) == "table" and result or {}) do
      for _, change in ipairs(vim.tbl_get(action, "edit", "documentChanges") or {}) do
        if change.textDocument then
          change.textDocument.version = version
        end
      end
    end
    return callback(err, result, ...)
  end
end

--- Leaves Visual mode, if it is active.
local function deselect()
  if vim.fn.mode():match("^[vV\22]") then
    vim.cmd("normal! \27")
  end
end

--- Asks the server to start a chat, and shows it in the panel.
---@param command "perch.plan"|"perch.ask"
---@param argument { context: perch.Context[], text?: string }
local function start(command, argument)
  deselect()
  require("perch.ui.panel").show()
  local params = { command = command, arguments = { argument } }
  client.request("workspace/executeCommand", params, function(problem, result)
    if problem then
      return notify.problem(problem)
    end
    require("perch.session").resume(result.chatId)
  end)
end

--- Starts a chat in plan mode. Asks what should change, unless there is a text or a diagnostic.
---@param argument { context: perch.Context[], text?: string }
function M.plan(argument)
  local diagnosed = vim.iter(argument.context):any(function(entry)
    return entry.kind == "diagnostic"
  end)
  if argument.text or diagnosed then
    return start("perch.plan", argument)
  end
  vim.ui.input({ prompt = "What should change? " }, function(text)
    if text and vim.trim(text) ~= "" then
      start("perch.plan", { context = argument.context, text = text })
    end
  end)
end

---@param argument { context: perch.Context[], text: string, mode?: string }
function M.ask(argument)
  start("perch.ask", argument)
end

---@param argument { context: perch.Context[] }
function M.add_to_chat(argument)
  deselect()
  vim.tbl_map(require("perch.attachments").add_context, argument.context)
  require("perch.ui.panel").show()
  require("perch.session").ensure()
end

---@param argument { range: lsp.Range, instruction?: string, context?: perch.Context[] }
function M.edit(argument)
  deselect()
  local range = argument.range
  local is_cursor = vim.deep_equal(range.start, range["end"]) and not argument.instruction
  local lines = not is_cursor and spans.lines(range) or nil
  require("perch.inline.commands").edit(argument.instruction, lines, argument.context)
end

---@param argument { findingId: string }
function M.dismiss(argument)
  deselect()
  require("perch.review.findings").ask_reason(function(reason)
    local arguments = { { findingId = argument.findingId, reason = reason } }
    local params = { command = "perch.dismiss", arguments = arguments }
    client.request("workspace/executeCommand", params, function(problem)
      if problem then
        notify.problem(problem)
      end
    end)
  end)
end

---@param argument { line: integer }
function M.why(argument)
  deselect()
  require("perch.why").ask(argument.line + 1)
end

return M
