--- Manages the plugin's single LSP client: starts the server, tracks the root and sends requests.
local config = require("perch.config")
local documents = require("perch.editor.documents")
local install = require("perch.install")
local notify = require("perch.notify")

local M = {}

local SHUTDOWN_MS = 3000
local STARTUP_MS = 60000
local FEATURES = {
  "perch/changes/rejected",
  "perch/chat/status",
  "perch/debug/breakpoint",
  "perch/debug/changed",
  "perch/debug/request",
  "perch/edit/update",
  "perch/editor/hover",
  "perch/editor/imports",
  "perch/editor/reload",
  "perch/editor/definition",
  "perch/editor/references",
  "perch/editor/rename",
  "perch/editor/symbols",
  "perch/editor/terminal",
  "perch/learning/update",
  "perch/notes/update",
}

---@alias perch.Reply fun(problem?: string, result?: any) with a problem comes the error's `data`

---@type vim.lsp.Client? set once the server has answered `initialize`
local client
---@type (fun(problem?: string))[]? callbacks that wait for the server; nil unless it is starting
local waiting
---@type table<perch.Reply, true> pending replies, which Neovim never calls if the server dies
local unanswered = {}
-- Set once the server has exited. Only the user restarts it, since it may crash at every start.
local stopped = false

--- Returns the git repository of the working directory, or else the directory itself.
---@return string
local function find_root()
  local directory = vim.fn.getcwd(-1, -1)
  local repository = vim.fs.root(directory, ".git")
  -- Ignore a repository at the home folder, which would expose all of that to the agent.
  local is_home = repository and vim.fs.normalize(repository) == vim.fs.normalize("~")
  return not is_home and repository or directory
end

local root = find_root()

---@param path string
---@return lsp.WorkspaceFolder
local function folder(path)
  return { uri = vim.uri_from_fname(path), name = path }
end

---@return table
local function settings()
  local chosen = config.get().settings or {}
  return next(chosen) and chosen or vim.empty_dict()
end

--- Recursively removes JSON nulls from a message, since `vim.NIL` is truthy in Lua.
---@param value any
---@return any
local function without_nulls(value)
  if type(value) == "table" then
    return vim.tbl_map(without_nulls, value)
  elseif value ~= vim.NIL then
    return value
  end
end

--- Returns an LSP handler that calls the function `name` of a module.
---@param module string loaded when first needed
---@param name string
---@return lsp.Handler
local function handler(module, name)
  return function(_, params)
    local result, failure = require(module)[name](without_nulls(params))
    if failure then
      return nil, failure
    end
    return result or vim.NIL
  end
end

---@param name string
---@return fun(command: lsp.Command)
local function action(name)
  return function(command)
    require("perch.actions")[name](without_nulls(command.arguments[1]))
  end
end

--- Calls the callbacks that wait for the server to start.
---@param problem? string
local function finish_connect(problem)
  local callbacks = waiting or {}
  waiting = nil
  for _, callback in ipairs(callbacks) do
    callback(problem)
  end
end

---@param code integer
---@param signal integer
---@param expected boolean
local function on_exit(code, signal, expected)
  client, stopped = nil, true
  documents.disconnect()
  local problem = "The server was stopped."
  if not expected then
    local cause = signal ~= 0 and "signal " .. signal or "exit code " .. code
    problem = ("The server crashed (%s). See :Perch log."):format(cause)
    notify.background(problem, vim.log.levels.WARN)
  end
  require("perch.chats").disconnect(problem)
  require("perch.inline.edits").disconnect(problem)
  require("perch.review.pending").clear()
  require("perch.notes.state").update({ notes = {} })
  local replies = unanswered
  unanswered = {}
  for reply in pairs(replies) do
    reply(problem)
  end
  finish_connect(problem)
end

--- Starts the server process, and wraps its RPC client to intercept messages and its exit.
---@param cmd string[]
---@param dispatchers vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function spawn(cmd, dispatchers)
  local asked_to_stop = false
  local rpc = vim.lsp.rpc.start(
    cmd,
    vim.tbl_extend("force", dispatchers, {
      on_exit = function(code, signal)
        dispatchers.on_exit(0, 0) -- report a clean exit, or Neovim would show a second message
        vim.schedule(function()
          on_exit(code, signal, asked_to_stop)
        end)
      end,
    }),
    { cwd = M.cwd() }
  )
  return {
    is_closing = rpc.is_closing,
    terminate = function()
      asked_to_stop = true
      rpc.terminate()
    end,
    request = function(method, params, callback, ...)
      documents.flush()
      if method == "shutdown" then
        asked_to_stop = true
      elseif method == "textDocument/codeAction" then
        params = require("perch.actions").with_all_diagnostics(params)
        callback = require("perch.actions").with_editor_versions(params, callback)
      end
      return rpc.request(method, params, callback, ...)
    end,
    notify = function(method, params)
      -- Drop Neovim's document notifications: `perch.editor.documents` sends exact ones instead.
      return vim.startswith(method, "textDocument/did") or rpc.notify(method, params)
    end,
    notify_unfiltered = rpc.notify,
  }
end

---@param started vim.lsp.Client
local function on_init(started)
  client, stopped = started, false
  -- Stop Neovim from computing changes that would be dropped anyway.
  started.server_capabilities.textDocumentSync = { change = 0 }
  local pending, notes = require("perch.review.pending"), require("perch.notes.state")
  documents.connect(started, function(buf)
    pending.on_buffer_synced(buf)
    notes.on_buffer_synced(buf)
  end)
  M.sync_root()
  pending.fetch()
  notes.fetch()
  require("perch.debugger").watch()
  finish_connect()
end

---@param cmd string[]
local function start(cmd)
  if vim.fn.executable(cmd[1]) == 0 then
    stopped = true
    return finish_connect(("`%s` can't be run. Check the option `cmd`."):format(cmd[1]))
  end
  local id = vim.lsp.start({
    name = "perch",
    cmd = function(dispatchers)
      return spawn(cmd, dispatchers)
    end,
    workspace_folders = { folder(root) },
    init_options = { settings = settings() },
    capabilities = {
      workspace = {
        workspaceEdit = {
          documentChanges = true,
          resourceOperations = { "create", "rename", "delete" },
        },
      },
      experimental = { perch = { version = 1, features = FEATURES } },
    },
    handlers = {
      ["workspace/applyEdit"] = handler("perch.editor.workspace_edit", "apply"),
      ["perch/editor/save"] = handler("perch.editor.buffers", "save"),
      ["perch/editor/reload"] = handler("perch.editor.buffers", "reload"),
      ["perch/editor/diagnostics"] = handler("perch.lsp_bridge.diagnostics", "answer"),
      ["perch/editor/definition"] = handler("perch.lsp_bridge.symbols", "definition"),
      ["perch/editor/references"] = handler("perch.lsp_bridge.symbols", "references"),
      ["perch/editor/rename"] = handler("perch.lsp_bridge.symbols", "rename"),
      ["perch/editor/hover"] = handler("perch.lsp_bridge.symbols", "hover"),
      ["perch/editor/symbols"] = handler("perch.lsp_bridge.workspace_symbols", "answer"),
      ["perch/editor/terminal"] = handler("perch.terminal.commands", "last"),
      ["perch/debug/request"] = handler("perch.debugger", "request"),
      ["perch/debug/breakpoint"] = handler("perch.debugger", "breakpoint"),
      ["perch/edit/update"] = handler("perch.inline.edits", "update"),
      ["perch/notes/update"] = handler("perch.notes.state", "update"),
      ["perch/editor/imports"] = handler("perch.lsp_bridge.imports", "answer"),
      ["perch/changes/update"] = handler("perch.review.pending", "update"),
      ["perch/changes/rejected"] = handler("perch.review.decisions", "announce_reject"),
      ["perch/learning/update"] = handler("perch.views.learning", "update"),
      ["perch/chat/update"] = function(_, params)
        local update = without_nulls(params)
        update.item.cleared = vim.tbl_filter(function(key)
          return params.item[key] == vim.NIL
        end, vim.tbl_keys(params.item))
        require("perch.chats").update(update)
      end,
      ["perch/chat/status"] = handler("perch.entries", "update"),
      ["perch/permission/request"] = handler("perch.chats", "hold_prompt"),
      ["perch/plan/approve"] = handler("perch.chats", "hold_prompt"),
      ["perch/question/ask"] = handler("perch.chats", "hold_prompt"),
      ["perch/prompt/dismiss"] = handler("perch.chats", "dismiss_prompt"),
    },
    commands = {
      ["perch.plan"] = action("plan"),
      ["perch.ask"] = action("ask"),
      ["perch.addToChat"] = action("add_to_chat"),
      ["perch.edit"] = action("edit"),
      ["perch.dismiss"] = action("dismiss"),
      ["perch.why"] = action("why"),
    },
    on_init = on_init,
  }, { attach = false, silent = true })
  if not id then
    stopped = true
    return finish_connect(("`%s` didn't start."):format(table.concat(cmd, " ")))
  end
  vim.defer_fn(function()
    local starting = vim.lsp.get_client_by_id(id)
    if starting and not starting.initialized then
      finish_connect(("`%s` doesn't answer. See :Perch log."):format(table.concat(cmd, " ")))
      starting:stop(true)
    end
  end, STARTUP_MS)
end

--- Calls back once the server runs. Starts it, or offers to install it, if needed.
---@param callback fun(problem?: string)
function M.connect(callback)
  if client then
    return callback()
  elseif waiting then
    return table.insert(waiting, callback)
  end
  waiting = { callback }
  local cmd = install.find()
  if cmd then
    install.update_if_stale()
    return start(cmd)
  end
  install.offer(function(problem)
    if problem then
      return finish_connect(problem)
    end
    start(assert(install.find()))
  end)
end

--- Attaches every file buffer. The first one starts the server, if it is installed.
function M.attach_buffers()
  if client then
    documents.flush()
  elseif
    not (stopped or waiting)
    and vim.iter(vim.api.nvim_list_bufs()):any(documents.is_file)
    and install.find()
  then
    M.connect(function() end)
  end
end

--- Sends a request, starting the server if needed. `reply` is called even if the server dies.
---@param method string
---@param params table
---@param reply perch.Reply
function M.request(method, params, reply)
  M.connect(function(problem)
    if problem then
      return reply(problem)
    end
    ---@type perch.Reply
    local function once(...)
      unanswered[once] = nil
      reply(...)
    end
    unanswered[once] = true
    assert(client):request(
      method,
      next(params) and params or vim.empty_dict(),
      function(err, result)
        once(err and err.message, without_nulls(err and err.data or result))
      end
    )
  end)
end

--- Returns whether the running server announces an optional method.
---@param method string
---@return boolean
function M.supports(method)
  local capabilities = client and client.server_capabilities or {}
  local features = vim.tbl_get(capabilities, "experimental", "perch", "features")
  return vim.list_contains(features or {}, method)
end

--- Sends a request for an optional method. If the server lacks it, that is the reply's problem.
---@param method string
---@param params table
---@param reply perch.Reply
function M.request_feature(method, params, reply)
  M.connect(function(problem)
    if problem or not M.supports(method) then
      return reply(problem or "The server is too old for that. Run :Perch install.")
    end
    M.request(method, params, reply)
  end)
end

---@return vim.lsp.Client?
function M.get()
  return client
end

---@return string
function M.root()
  return root
end

--- Returns the working directory for child processes: the root, or nil if it no longer exists.
---@return string?
function M.cwd()
  return vim.fn.isdirectory(root) == 1 and root or nil
end

--- Updates the server's workspace folder, if the root has changed.
function M.sync_root()
  if client and client.workspace_folders[1].name ~= root then
    local event = { added = { folder(root) }, removed = client.workspace_folders }
    client.workspace_folders = event.added
    client:notify("workspace/didChangeWorkspaceFolders", { event = event })
    require("perch.review.pending").fetch()
    require("perch.notes.state").fetch()
  end
end

function M.on_directory_changed()
  root = find_root()
  M.sync_root()
end

function M.push_settings()
  if client then
    client:notify("workspace/didChangeConfiguration", { settings = { perch = settings() } })
  end
end

---@param callback fun() called once no server runs
function M.stop(callback)
  local running = client
  if not running then
    return callback()
  end
  -- `on_exit` calls every pending reply, so this runs once the process has exited.
  unanswered[vim.schedule_wrap(callback)] = true
  running:stop()
  vim.defer_fn(function()
    if client == running then
      running.rpc.terminate()
    end
  end, SHUTDOWN_MS)
end

return M
