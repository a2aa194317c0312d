--- Runs and completes the subcommands of `:Perch`.
local attachments = require("perch.attachments")
local chat_settings = require("perch.chat_settings")
local client = require("perch.client")
local history = require("perch.history")
local models = require("perch.models")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local perch = require("perch")
local rewind = require("perch.rewind")
local session = require("perch.session")

local M = {}

---@alias perch.Lines [integer, integer] the first and the last line, 1-based

---@param name perch.Setting
---@return fun(value?: string)
local function configure(name)
  return function(value)
    chat_settings.configure(name, value)
  end
end

---@param decision "accept"|"reject"
---@param scope perch.Scope
---@return fun(reason?: string, lines?: perch.Lines)
local function review(decision, scope)
  return function(reason, lines)
    require("perch.review.decisions").apply(decision, scope, reason, lines)
  end
end

---@param step 1|-1
---@return fun()
local function go_to_hunk(step)
  return function()
    require("perch.review.locations").go(step)
  end
end

--- Returns a subcommand that acts on the panel's chat.
---@param action fun(entry: perch.ChatEntry, text?: string)
---@return fun(text?: string)
local function on_chat(action)
  return function(text)
    local entry = history.current()
    if entry then
      action(entry, text)
    end
  end
end

---@type table<string, fun(text?: string, lines?: perch.Lines)>
local SUBCOMMANDS = {
  open = function(text, lines)
    if not lines or attachments.add(lines) then
      perch.open(text)
    end
  end,
  send = function(text, lines)
    if not text then
      notify.problem("Give the message: :Perch send TEXT")
    elseif not lines or attachments.add(lines) then
      perch.send(text)
    end
  end,
  queue = function(text, lines)
    if not text then
      notify.problem("Give the message: :Perch queue TEXT")
    elseif not lines or attachments.add(lines) then
      panel.show()
      require("perch.ui.input").send(text, true)
    end
  end,
  plan = function(text, lines)
    local context = attachments.current_context(lines)
    if context then
      require("perch.actions").plan({ context = { context }, text = text })
    end
  end,
  edit = function(text, lines)
    require("perch.inline.commands").edit(text, lines)
  end,
  ["edit-chat"] = function()
    require("perch.inline.commands").open_chat()
  end,
  fix = function(text, lines)
    require("perch.fix").run(text, lines)
  end,
  why = function(_, lines)
    require("perch.why").ask(lines and lines[1] or vim.fn.line("."))
  end,
  note = function(text, lines)
    require("perch.notes.commands").note(text, lines)
  end,
  notes = function()
    require("perch.notes.commands").list()
  end,
  ["delete-note"] = function(_, lines)
    require("perch.notes.commands").delete(lines)
  end,
  ["delete-notes"] = function()
    require("perch.notes.commands").delete_all()
  end,
  ["send-notes"] = function(text)
    require("perch.notes.commands").send(text)
  end,
  findings = function()
    require("perch.review.findings").list()
  end,
  add = function(_, lines)
    if attachments.add(lines) then
      panel.show()
      session.ensure()
    end
  end,
  attach = function(path)
    if not path then
      notify.problem("Give the file: :Perch attach PATH")
    elseif attachments.add_file(path) then
      panel.show()
      session.ensure()
    end
  end,
  accept = review("accept", "hunk"),
  ["accept-file"] = review("accept", "file"),
  ["accept-all"] = review("accept", "all"),
  reject = review("reject", "hunk"),
  ["reject-file"] = review("reject", "file"),
  ["reject-all"] = review("reject", "all"),
  ["reject-why"] = function(_, lines)
    require("perch.review.decisions").reject_with_reason(lines)
  end,
  ["next-hunk"] = go_to_hunk(1),
  ["prev-hunk"] = go_to_hunk(-1),
  ["undo-reject"] = function()
    require("perch.review.decisions").undo_reject()
  end,
  review = function(scope)
    require("perch.review.quickfix").open(scope)
  end,
  rewind = function(scope)
    rewind.start(nil, scope)
  end,
  ["stop-task"] = session.stop_task,
  drop = function()
    attachments.take()
    panel.redraw()
  end,
  close = panel.close,
  toggle = function()
    if panel.is_visible() then
      panel.close()
    else
      perch.open()
    end
  end,
  new = function()
    session.new()
    panel.focus()
  end,
  ["new-worktree"] = function()
    session.new(true)
    panel.focus()
  end,
  worktree = function(arguments)
    if not (session.chat and require("perch.entries").worktree(session.chat.id)) then
      return notify.problem("This chat has no worktree. :Perch new-worktree starts one that has.")
    end
    panel.show()
    session.press(vim.trim("/worktree " .. (arguments or "")))
  end,
  chats = function(text)
    require("perch.views.chats").open(text)
  end,
  history = history.pick,
  rename = on_chat(history.rename),
  fork = on_chat(function(entry)
    history.fork(entry)
  end),
  export = on_chat(history.export),
  ["delete-chat"] = on_chat(history.delete),
  copy = history.copy_answer,
  next = session.next_waiting,
  cancel = function()
    if not (require("perch.inline.commands").cancel() or session.cancel()) then
      require("perch.install").cancel()
    end
  end,
  mode = configure("mode"),
  permissions = configure("permissions"),
  edits = configure("edits"),
  model = configure("model"),
  ["subagent-model"] = configure("subagentModel"),
  effort = configure("effort"),
  flock = configure("flock"),
  agent = configure("agent"),
  ["local"] = function(file)
    models.set_up("local", file)
  end,
  login = function(provider)
    models.set_up("login", provider)
  end,
  learning = function(agent)
    require("perch.views.learning").open(agent)
  end,
  traces = function(id)
    require("perch.views.traces").open(id)
  end,
  restart = session.restart,
  install = function()
    require("perch.install").install(function(problem)
      if problem then
        return notify.problem(problem)
      end
      session.restart()
    end)
  end,
  log = function()
    local path = vim.lsp.log.get_filename()
    vim.bo[vim.fn.bufadd(path)].modeline = false -- the log has untrusted program and model output
    vim.cmd("tab sview + " .. vim.fn.fnameescape(path))
  end,
}

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, text = call.args:match("^(%S*)%s*(.-)%s*$")
  local subcommand = SUBCOMMANDS[name == "" and "open" or name]
  if not subcommand then
    return notify.problem(("There is no subcommand `%s`. See :help :Perch."):format(name))
  end
  local lines = call.range > 0 and { call.line1, call.line2 } or nil
  local ok, failure = xpcall(subcommand, debug.traceback, text ~= "" and text or nil, lines)
  -- Show Neovim's own errors, such as "E36: Not enough room", without a traceback.
  local vim_error = not ok and tostring(failure):match("^[^\n]-(E%d+: [^\n]*)")
  if vim_error then
    notify.problem(vim_error)
  elseif not ok then
    error(failure, 0)
  end
end

---@param lead string the word being typed
---@param line string the command line up to the cursor
---@return string[]
function M.complete(lead, line)
  local name = line:match("Perch?%s+(%S+)%s")
  if name == "attach" or name == "local" then
    return vim.tbl_map(vim.fn.fnameescape, vim.fn.getcompletion(lead, "file"))
  end
  name = name == "subagent-model" and "subagentModel" or name
  local words = name == "review" and require("perch.review.quickfix").SCOPES
    or name == "export" and history.FORMATS
    or name == "worktree" and { "apply", "branch", "discard" }
    or name and vim.tbl_map(function(choice)
      return choice[1]
    end, name == "rewind" and rewind.SCOPES or chat_settings.values(name))
    or vim.fn.sort(vim.tbl_keys(SUBCOMMANDS))
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, words)
end

return M
