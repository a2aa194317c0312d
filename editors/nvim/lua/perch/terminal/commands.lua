--- Tracks the last command of each terminal buffer, and answers `perch/editor/terminal`.
---
--- A shell that sends OSC 133 marks says where each command and its output are: A starts the prompt,
--- B the command, C the output, and D ends it. Any other job is one command.
local offer = require("perch.terminal.offer")
local screen = require("perch.terminal.screen")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.terminal")
local REFRESH_MS = 40 -- Neovim copies a terminal's screen to its buffer up to 10 ms after an event
-- The exit codes for SIGHUP, SIGINT and SIGTERM, and for SIGTSTP on macOS and on Linux.
local STOPPED = { [129] = true, [130] = true, [143] = true, [146] = true, [148] = true }

---@class perch.TerminalRun
---@field command? string unknown in a shell that sends no marks
---@field output? string
---@field exitCode? integer

---@alias perch.TerminalPlace { mark: integer, column: integer } the mark follows the scrollback

---@class perch.MarkedCommand: perch.TerminalRun
---@field typed_at? perch.TerminalPlace
---@field started_at perch.TerminalPlace
---@field ended_at? perch.TerminalPlace

---@class perch.Terminal
---@field buf integer
---@field job? string its command line, unless it is the user's shell
---@field width? integer its columns, when it was last in a window
---@field prompt? perch.TerminalPlace where the next command is typed
---@field marked? perch.MarkedCommand the last command that the shell marked
---@field exitCode? integer of the job
---@field finished? perch.TerminalRun a copy of the last command, which outlasts its text

---@type perch.Terminal[] the one that was used last comes first
local terminals = {}

---@param buf integer
---@return string?
local function job_of(buf)
  local channel = vim.bo[buf].channel
  local argv = channel > 0 and vim.api.nvim_get_chan_info(channel).argv or {}
  local is_shell = not argv[1]
    or table.concat(argv, " ") == vim.o.shell
    or (not argv[2] and argv[1] == vim.fn.exepath(vim.o.shell))
  if not is_shell then
    return argv[#argv - 1] == vim.o.shellcmdflag and argv[#argv] or table.concat(argv, " ")
  end
end

--- Returns a buffer's record, and makes it the terminal that was used last.
---@param buf integer
---@return perch.Terminal
function M.use(buf)
  local terminal = vim.iter(terminals):find(function(other)
    return other.buf == buf
  end) or { buf = buf, job = job_of(buf) }
  terminals = vim.tbl_filter(function(other)
    return other ~= terminal and vim.api.nvim_buf_is_loaded(other.buf)
  end, terminals)
  table.insert(terminals, 1, terminal)
  terminal.width = screen.width(buf) or terminal.width
  return terminal
end

---@param buf integer
---@param cursor [integer, integer]
---@return perch.TerminalPlace
local function place(buf, cursor)
  local row = math.max(0, cursor[1] - 1)
  local options = { strict = false, right_gravity = false }
  return { mark = vim.api.nvim_buf_set_extmark(buf, NAMESPACE, row, 0, options), column = cursor[2] }
end

---@param buf integer
---@param at? perch.TerminalPlace
local function release(buf, at)
  if at then
    vim.api.nvim_buf_del_extmark(buf, NAMESPACE, at.mark)
  end
end

--- Returns the text between two places, which are by default the buffer's start and its end.
---@param terminal perch.Terminal
---@param from? perch.TerminalPlace
---@param to? perch.TerminalPlace
---@return string
local function text_between(terminal, from, to)
  local buf = terminal.buf
  ---@param at? perch.TerminalPlace
  local function locate(at)
    local row = at and vim.api.nvim_buf_get_extmark_by_id(buf, NAMESPACE, at.mark, {})[1]
    return at and row and { row + 1, at.column }
  end
  local start, stop = locate(from) or { 1, 0 }, locate(to) or { screen.last_line(buf) + 1, 0 }
  -- An end above the start means that the command has cleared the screen.
  return screen.text(buf, start[1] > stop[1] and { 1, 0 } or start, stop, terminal.width)
end

--- Reads a terminal's last command from its buffer.
---@param terminal perch.Terminal
---@return perch.TerminalRun
local function read(terminal)
  local marked = terminal.marked
  terminal.width = screen.width(terminal.buf) or terminal.width
  if not marked then
    return { command = terminal.job, output = text_between(terminal), exitCode = terminal.exitCode }
  end
  -- Keep the command, since long output pushes it out of the scrollback.
  marked.command = marked.command
    or marked.typed_at and vim.trim(text_between(terminal, marked.typed_at, marked.started_at))
  local output = text_between(terminal, marked.started_at, marked.ended_at)
  return { command = marked.command, output = output, exitCode = marked.exitCode }
end

--- Returns whether a command failed, as opposed to succeeding, running or being stopped by the user.
---@param run perch.TerminalRun
---@return boolean
function M.has_failed(run)
  return (run.exitCode or 0) > 0 and not STOPPED[run.exitCode]
end

--- Calls back once the buffer has the text so far, unless another command has started by then.
---@param terminal perch.Terminal
---@param callback fun()
local function after_refresh(terminal, callback)
  local marked = terminal.marked
  vim.defer_fn(function()
    if vim.api.nvim_buf_is_loaded(terminal.buf) and terminal.marked == marked then
      callback()
    end
  end, REFRESH_MS)
end

--- Shows the offer to fix the last command if that failed, at the prompt or below the output.
---@param terminal perch.Terminal
local function update_offer(terminal)
  local run, buf, prompt = terminal.finished, terminal.buf, terminal.prompt
  if run and M.has_failed(run) then
    local row = prompt and vim.api.nvim_buf_get_extmark_by_id(buf, NAMESPACE, prompt.mark, {})[1]
    offer.show(buf, (row or screen.last_line(buf)) + 1, run.command or "failed")
  end
end

---@param terminal perch.Terminal
local function finish(terminal)
  after_refresh(terminal, function()
    terminal.finished = read(terminal)
    update_offer(terminal)
  end)
end

--- Handles `TermRequest`.
---@param event { buf: integer, data: { sequence: string, cursor: [integer, integer] } }
function M.on_request(event)
  local kind, rest = event.data.sequence:match("^\27%]133;([ABCD])(.*)")
  if not (kind and vim.api.nvim_buf_is_loaded(event.buf)) then
    return
  end
  local buf, terminal = event.buf, M.use(event.buf)
  local last = terminal.marked
  if kind == "C" then
    for _, name in ipairs(last and { "typed_at", "started_at", "ended_at" } or {}) do
      release(buf, assert(last)[name])
    end
    local encoded = rest:match(";cmdline_url=([^;]*)") -- from fish
    terminal.marked = {
      command = encoded and vim.uri_decode(encoded),
      typed_at = terminal.prompt,
      started_at = place(buf, event.data.cursor),
    }
    terminal.prompt, terminal.finished = nil, nil
    offer.hide(buf)
    return after_refresh(terminal, function()
      read(terminal)
    end)
  end
  -- Some shells send no D, and others send one for an empty line too.
  if last and not last.ended_at then
    last.ended_at = place(buf, event.data.cursor)
    last.exitCode = kind == "D" and tonumber(rest:match("^;(%d+)") or "") or nil
    finish(terminal)
  end
  local is_continuation = kind == "A" and rest:find(";k=s")
  if kind ~= "D" and not is_continuation then
    release(buf, terminal.prompt)
    terminal.prompt = place(buf, event.data.cursor)
    update_offer(terminal)
  end
end

--- Handles `TermClose`. An unlisted terminal belongs to a plugin, such as a picker, and is ignored.
---@param buf integer
---@param status integer
function M.on_close(buf, status)
  if status >= 0 and vim.api.nvim_buf_is_loaded(buf) and vim.bo[buf].buflisted then
    local terminal = M.use(buf)
    if terminal.job and not terminal.marked then
      terminal.exitCode = status
      finish(terminal)
    end
  end
end

--- Returns the last command of the terminal that was used last. It is empty if there is none.
---@return perch.TerminalRun
function M.last()
  if vim.bo.buftype == "terminal" then
    M.use(vim.api.nvim_get_current_buf())
  end
  for _, terminal in ipairs(terminals) do
    if terminal.finished or vim.api.nvim_buf_is_loaded(terminal.buf) then
      return terminal.finished or read(terminal)
    end
  end
  return vim.empty_dict()
end

return M
