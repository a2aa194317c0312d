--- Tracks the last command of each terminal buffer, and answers `perch/editor/terminal`.
---
--- A shell that sends OSC 133 marks says where each command and its output are: A starts the
--- prompt, B the command, C the output, and D ends it. Any other job is one command.
local offer = require("perch.terminal.offer")
local screen = require("perch.terminal.screen")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.terminal")
local REFRESH_MS = 40 -- Neovim copies a terminal's screen to its buffer up to 10 ms after an event
local TOGETHER_MS, KEPT_MARKS = 10, 1000
-- The exit codes for SIGHUP, SIGINT and SIGTERM, and for SIGTSTP on macOS and on Linux.
local STOPPED = { [129] = true, [130] = true, [143] = true, [146] = true, [148] = true }

---@class perch.TerminalRun
---@field command? string unknown in a shell that sends no marks
---@field output? string
---@field exitCode? integer

---@alias perch.TerminalPlace { mark: integer, column: integer } the mark follows the scrollback

---@class perch.ShellMark
---@field kind "A"|"B"|"C"|"D"
---@field options string what follows the letter
---@field place perch.TerminalPlace
---@field typed? string for C, the text since the prompt

---@class perch.MarkedCommand: perch.TerminalRun
---@field has_cleared? boolean it has cleared the screen, or scrolled all earlier text away
---@field started_at perch.TerminalPlace
---@field ended_at? perch.TerminalPlace

---@class perch.Terminal
---@field buf integer
---@field job? string its command line, unless it is the user's shell
---@field width? integer its columns, when it was last in a window
---@field prompt? perch.TerminalPlace where the next command is typed
---@field received perch.ShellMark[] those not yet applied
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
  end) or { buf = buf, job = job_of(buf), received = {} }
  terminals = vim.tbl_filter(function(other)
    return other ~= terminal and vim.api.nvim_buf_is_loaded(other.buf)
  end, terminals)
  table.insert(terminals, 1, terminal)
  terminal.width = screen.width(buf) or terminal.width
  return terminal
end

--- Marks a position, and deletes the mark that is too old to be needed.
---@param buf integer
---@param cursor [integer, integer]
---@return perch.TerminalPlace
local function place(buf, cursor)
  local row = math.max(0, cursor[1] - 1)
  local options = { strict = false, right_gravity = false }
  local mark = vim.api.nvim_buf_set_extmark(buf, NAMESPACE, row, 0, options)
  vim.api.nvim_buf_del_extmark(buf, NAMESPACE, math.max(0, mark - KEPT_MARKS))
  return { mark = mark, column = cursor[2] }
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
  local first, stop = locate(from) or { 1, 0 }, locate(to) or { screen.last_line(buf) + 1, 0 }
  -- An end above the start means that the command has cleared the screen.
  return screen.text(buf, first[1] > stop[1] and { 1, 0 } or first, stop, terminal.width)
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
  local from = not marked.has_cleared and marked.started_at or nil
  local output = text_between(terminal, from, marked.ended_at)
  return { command = marked.command, output = output, exitCode = marked.exitCode }
end

--- Returns whether a command has failed. One that the user stopped has not.
---@param run perch.TerminalRun
---@return boolean
function M.has_failed(run)
  return (run.exitCode or 0) > 0 and not STOPPED[run.exitCode]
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

--- Copies the command that has ended, once the buffer has all its output.
---@param terminal perch.Terminal
local function finish(terminal)
  local marked = terminal.marked
  vim.defer_fn(function()
    if vim.api.nvim_buf_is_loaded(terminal.buf) and terminal.marked == marked then
      terminal.finished = read(terminal)
      update_offer(terminal)
    end
  end, REFRESH_MS)
end

--- Records that a command has started, and reads it before its output can push it off the screen.
---@param terminal perch.Terminal
---@param mark perch.ShellMark
local function start(terminal, mark)
  local prompt, encoded = terminal.prompt, mark.options:match(";cmdline_url=([^;]*)") -- from fish
  local marked = { command = encoded and vim.uri_decode(encoded), started_at = mark.place }
  terminal.marked, terminal.prompt, terminal.finished = marked, nil, nil
  offer.hide(terminal.buf)
  vim.defer_fn(function()
    if prompt and vim.api.nvim_buf_is_loaded(terminal.buf) then
      local typed, seen = vim.trim(text_between(terminal, prompt, mark.place)), mark.typed or ""
      -- At first the buffer may lack the last keys. By now the command may have cleared the screen.
      marked.has_cleared = typed == "" or not vim.startswith(typed, seen:sub(1, 1))
      typed = marked.has_cleared and seen or typed
      marked.command = marked.command or typed ~= "" and typed or nil
    end
  end, REFRESH_MS / 2)
end

---@param terminal perch.Terminal
---@param mark perch.ShellMark
local function apply(terminal, mark)
  local last, kind = terminal.marked, mark.kind
  if kind == "C" then
    return start(terminal, mark)
  elseif last and not last.ended_at and kind ~= "B" then -- some shells send no D
    last.ended_at = mark.place
    last.exitCode = kind == "D" and tonumber(mark.options:match("^;(%d+)") or "") or nil
    finish(terminal)
  end
  if kind ~= "D" then
    terminal.prompt = mark.place
    update_offer(terminal)
  end
end

--- Applies the marks that came together, in the order in which the shell must have sent them.
--- Neovim holds a mark back while the scrollback is being updated, and a later one can come first.
---@param terminal perch.Terminal
local function apply_received(terminal)
  local marks = terminal.received
  terminal.received = {}
  ---@param kind string
  local function apply_first(kind)
    for index, mark in ipairs(marks) do
      if mark.kind == kind then
        return apply(terminal, table.remove(marks, index))
      end
    end
  end
  if terminal.prompt then
    apply_first("C")
  end
  if terminal.marked and not terminal.marked.ended_at then
    apply_first("D")
  end
  apply_first("A")
  for _, mark in ipairs(marks) do
    apply(terminal, mark)
  end
end

--- Handles `TermRequest`.
---@param event { buf: integer, data: { sequence: string, cursor: [integer, integer] } }
function M.on_request(event)
  local kind, options = event.data.sequence:match("^\27%]133;([ABCD])(.*)")
  local is_continuation = kind == "A" and options:find(";k=s")
  if not kind or is_continuation or not vim.api.nvim_buf_is_loaded(event.buf) then
    return
  end
  local terminal = M.use(event.buf)
  local mark = { kind = kind, options = options, place = place(event.buf, event.data.cursor) }
  if kind == "C" and terminal.prompt then
    mark.typed = vim.trim(text_between(terminal, terminal.prompt, mark.place))
  end
  table.insert(terminal.received, mark)
  vim.defer_fn(function()
    if terminal.received[#terminal.received] == mark and vim.api.nvim_buf_is_loaded(event.buf) then
      apply_received(terminal)
    end
  end, TOGETHER_MS)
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
