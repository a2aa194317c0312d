--- Runs the code action commands that need the editor, such as "Plan with Perch".
local client = require("perch.client")
local notify = require("perch.notify")

local M = {}

--- Converts a row and a byte column to an LSP position in the server's encoding.
---@param buf integer
---@param row integer
---@param byte integer
---@return lsp.Position
local function position(buf, row, byte)
  local line = vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
  local encoding = assert(client.get()).offset_encoding
  return { line = row, character = vim.str_utfindex(line, encoding, byte, false) }
end

--- Returns code action params that carry every source's diagnostics. By default Neovim sends a
--- server only its own, and Perch offers to fix those of the others.
---@param params lsp.CodeActionParams
---@return lsp.CodeActionParams
function M.with_all_diagnostics(params)
  local buf = vim.uri_to_bufnr(params.textDocument.uri)
  local diagnostics = {}
  for _, found in ipairs(vim.diagnostic.get(buf)) do
    if found.lnum <= params.range["end"].line and found.end_lnum >= params.range.start.line then
      table.insert(diagnostics, {
        range = {
          start = position(buf, found.lnum, found.col),
          ["end"] = position(buf, found.end_lnum, found.end_col),
        },
        message = found.message,
        severity = found.severity,
        source = found.source,
      })
    end
  end
  -- Copy the context, since the requests to other servers share it.
  local context = vim.tbl_extend("force", params.context, { diagnostics = diagnostics })
  return vim.tbl_extend("force", params, { context = context })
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

return M
