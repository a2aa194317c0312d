--- Tells the server about nvim-dap's active session, and passes the server's requests on to it.
--- It never loads nvim-dap: until the user has, there is no session.
local buffers = require("perch.editor.buffers")
local client = require("perch.client")
local servers = require("perch.lsp_bridge.servers")

local M = {}

local RESUMING = { "continue", "next", "stepIn", "stepOut" }
-- After these, the session may have resumed, or have paused in another frame.
local WATCHED = { "event_continued", "stackTrace", "scopes", "stepBack", "reverseContinue" }

---@class perch.DebugState
---@field status "none"|"running"|"paused"
---@field threadId? integer
---@field frameId? integer
---@field reason? string

--- Each session's latest stop, with the frame that nvim-dap keeps until it has fetched the new one.
---@type table<table, { reason: string, old_frame?: table }>
local stops = setmetatable({}, { __mode = "k" })
---@type { server?: vim.lsp.Client, session?: table, state?: perch.DebugState } what was last sent
local sent = {}

--- Returns nvim-dap's active session, if there is one.
---@return table?
local function active()
  local session = package.loaded.dap and package.loaded.dap.session()
  return session and not session.closed and session or nil
end

---@param session? table
---@return perch.DebugState
local function state_of(session)
  if not session then
    return { status = "none" }
  end
  local frame, stop = session.current_frame, stops[session] or {}
  if not (session.stopped_thread_id and frame) or frame == stop.old_frame then
    return { status = "running" }
  end
  local thread = vim.iter(vim.tbl_values(session.threads)):find(function(other)
    return vim.list_contains(other.frames or {}, frame)
  end)
  return {
    status = "paused",
    threadId = thread and thread.id or session.stopped_thread_id,
    frameId = frame.id,
    reason = stop.reason,
  }
end

--- Sends `perch/debug/changed`, if the state has changed. It never starts a server.
local function report()
  local server, session = client.get(), active()
  local state = state_of(session)
  local known = sent.server == server and sent or { state = { status = "none" } }
  local is_same = known.session == session and vim.deep_equal(known.state, state)
  if server and not is_same and client.supports("perch/debug/changed") then
    sent = { server = server, session = session, state = state }
    ---@diagnostic disable-next-line: param-type-mismatch
    server:notify("perch/debug/changed", state)
  end
end

---@param session table
---@param event { threadId?: integer, reason: string }
local function on_stopped(session, event)
  -- nvim-dap stays with the thread that is already paused.
  if (session.stopped_thread_id or event.threadId) == event.threadId then
    stops[session] = { reason = event.reason, old_frame = session.current_frame }
    report()
  end
end

--- Starts listening to nvim-dap if it is loaded, and reports its state.
function M.watch()
  local dap = package.loaded.dap
  if type(dap) == "table" and dap.listeners then
    dap.listeners.before.event_stopped.perch = on_stopped
    for _, name in ipairs(vim.list_extend(vim.list_slice(WATCHED), RESUMING)) do
      dap.listeners.after[name].perch = report
    end
    vim.schedule(report) -- nvim-dap announces a session just before it makes it the active one
  end
end

--- Answers `perch/debug/request`.
---@async
---@param params { command: string, arguments: table }
function M.request(params)
  local session = active()
  if not session then
    return servers.failure("No debug session is running.")
  end
  local stop, reply = stops[session], nil
  session:request(params.command, params.arguments, function(err, body)
    reply = { err = err, body = body }
    -- An adapter sends no `continued` event for a step that was asked of it, so tell nvim-dap.
    if not err and vim.list_contains(RESUMING, params.command) and stops[session] == stop then
      session:event_continued({ threadId = params.arguments.threadId, allThreadsContinued = false })
    end
  end)
  servers.wait(vim.uv.now() + servers.DEADLINE_MS, function()
    return reply ~= nil or session.closed == true
  end)
  if not reply then
    local problem = session.closed and "The debug session has ended."
    return servers.failure(problem or "The debugger didn't answer in time.")
  elseif reply.err then
    return servers.failure(require("dap.utils").fmt_error(reply.err) or "The debugger refused.")
  end
  return reply.body and { body = reply.body } or vim.empty_dict()
end

--- Sends a buffer's breakpoints to some sessions and all their children.
---@param sessions table<integer, table>
---@param breakpoints table
local function send_breakpoints(sessions, breakpoints)
  for _, session in pairs(sessions) do
    session:set_breakpoints(breakpoints)
    send_breakpoints(session.children, breakpoints)
  end
end

--- Answers `perch/debug/breakpoint`. A breakpoint that is already there keeps its condition.
---@param params { uri: string, line: integer, on: boolean }
function M.breakpoint(params)
  local path, line = vim.uri_to_fname(params.uri), params.line + 1
  if not package.loaded.dap then
    return servers.failure("nvim-dap is not loaded.")
  end
  local buf = buffers.find(path) or vim.fn.filereadable(path) == 1 and buffers.load(path)
  if not buf or line > vim.api.nvim_buf_line_count(buf) then
    return servers.failure(("%s has no line %d."):format(vim.fn.fnamemodify(path, ":."), line))
  end
  local breakpoints = require("dap.breakpoints")
  local exists = vim.iter(breakpoints.get(buf)[buf] or {}):any(function(breakpoint)
    return breakpoint.line == line
  end)
  if exists ~= params.on then
    breakpoints.toggle({}, buf, line)
    send_breakpoints(package.loaded.dap.sessions(), { [buf] = breakpoints.get(buf)[buf] or {} })
  end
end

return M
