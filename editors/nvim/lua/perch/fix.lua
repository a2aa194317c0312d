--- Runs `:Perch fix`: on the diagnostics at the cursor, or on the terminal's last command.
local attachments = require("perch.attachments")
local client = require("perch.client")
local diagnostics = require("perch.editor.diagnostics")
local documents = require("perch.editor.documents")
local inline = require("perch.inline.commands")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local spans = require("perch.editor.spans")
local terminals = require("perch.terminal.commands")

local M = {}

--- Starts an inline edit for the diagnostics on some lines of the current file.
---@param text? string
---@param lines perch.Lines
---@return boolean found
local function fix_diagnostics(text, lines)
  local buf, context = vim.api.nvim_get_current_buf(), {}
  local first, last = lines[1], lines[2]
  for _, found in ipairs(diagnostics.on_lines(buf, lines, assert(client.get()).offset_encoding)) do
    local covered = spans.lines(found.range)
    first, last = math.min(first, covered[1]), math.max(last, covered[2])
    table.insert(context, {
      kind = "diagnostic",
      uri = vim.uri_from_bufnr(buf),
      range = found.range,
      message = found.message,
      source = found.source,
    })
  end
  if context[1] then
    local instruction = context[2] and "Fix these problems." or "Fix this problem."
    inline.edit(text or instruction, { first, math.min(last, vim.fn.line("$")) }, context)
  end
  return context[1] ~= nil
end

--- Sends a terminal's command and output to the panel's chat.
---@param text? string
---@param run perch.TerminalRun
local function fix_command(text, run)
  local entry = { kind = "terminal", command = run.command or "", output = run.output }
  entry.exitCode = run.exitCode
  local message = run.command and "Find out why this command failed, and fix it."
    or "Find out what failed in my terminal, and fix it."
  panel.show()
  panel.scroll_to_end()
  local params = { text = text or message, context = { entry, attachments.active_file() } }
  session.request("perch/chat/send", params, notify.if_problem)
end

---@param text? string what to say instead of the usual request
---@param lines? perch.Lines
function M.run(text, lines)
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  client.connect(function(problem)
    if problem then
      return notify.problem(problem)
    elseif buf ~= vim.api.nvim_get_current_buf() then
      return -- the user went elsewhere while the server started
    elseif documents.is_file(buf) and fix_diagnostics(text, lines or { line, line }) then
      return
    end
    local run, in_terminal = terminals.last(), vim.bo[buf].buftype == "terminal"
    if run.output and (terminals.has_failed(run) or (in_terminal and run.exitCode ~= 0)) then
      fix_command(text, run)
    else
      notify.problem("There is no diagnostic here, and no failed command.")
    end
  end)
end

return M
