--- Maps the keys of the panel's transcript and input buffers.
local buffers = require("perch.editor.buffers")
local findings = require("perch.review.findings")
local history = require("perch.history")
local input = require("perch.ui.input")
local locations = require("perch.review.locations")
local panel = require("perch.ui.panel")
local paths = require("perch.paths")
local prompts = require("perch.prompts")
local proposals = require("perch.review.proposals")
local queue = require("perch.queue")
local session = require("perch.session")
local transcript = require("perch.ui.transcript")
local windows = require("perch.ui.windows")

local M = {}

---@param buf integer
---@param modes string|string[]
---@param key string
---@param description string
---@param action string|function
---@param expr? boolean
local function map(buf, modes, key, description, action, expr)
  -- Without `nowait`, Neovim's own `gcc` and `grr` would delay `gc` and `gr`.
  local options = { buffer = buf, desc = "Perch: " .. description, expr = expr, nowait = true }
  vim.keymap.set(modes, key, action, options)
end

local function continue()
  if vim.tbl_get(session, "chat", "turn", "stopReason") == "limit" then
    session.press("/continue")
  end
end

---@return boolean folded false if the block at the cursor can't be folded
local function fold()
  local first = transcript.toggle(vim.fn.line("."))
  if first then
    panel.redraw_at(first)
  end
  return first ~= nil
end

local function open_file()
  local target, uri = transcript.target(vim.fn.line("."))
  target = target or paths.under_cursor()
  uri = target and target.uri or uri
  local proposed = vim.iter(locations.all()):find(function(location)
    local hunk = target and target.hunk
    local is_new_file = location.file.uri == uri and location.file.change == "create"
    return location.proposal ~= nil and (location.hunk == hunk or is_new_file)
  end)
  if proposed then
    locations.visit(proposed)
  elseif target and target.path then
    windows.open_buffer(buffers.add(paths.from_chat(target.path)), target.line)
  elseif uri then
    local item, line = transcript.item(vim.fn.line(".")), target and target.line
    if item and item.kind == "finding" then
      line = (line or item.line) + findings.lines_moved(item)
    end
    windows.open_buffer(buffers.add(vim.uri_to_fname(uri)), line)
  end
end

--- Skips the proposed hunk under the cursor, stops the task, dismisses the finding, or removes the
--- queued message.
local function skip_or_stop()
  local target, item = transcript.target(vim.fn.line(".")), transcript.item(vim.fn.line("."))
  local proposal = proposals.of(panel.prompt())
  if proposal and target and target.hunk then
    proposals.toggle(proposal, target.hunk)
    local line = vim.fn.line(".")
    while transcript.target(line - 1) == target do
      line = line - 1
    end
    panel.redraw_at(line)
  elseif target and target.queued then
    queue.remove(target.queued)
  elseif item and item.kind == "task" and item.status == "running" then
    session.stop_task(item.taskId)
  elseif item and item.kind == "finding" and not item.closed then
    local chat = session.chat
    findings.ask_reason(function(reason)
      session.press(vim.trim(("/dismiss %d %s"):format(item.number, reason or "")), chat)
    end)
  end
end

local function rewind()
  local item = transcript.item(vim.fn.line("."))
  require("perch.rewind").start(item and item.turnId)
end

local function fork()
  local entry, item = history.current(), transcript.item(vim.fn.line("."))
  if entry then
    history.fork(entry, item and (item.parentId or item.id))
  end
end

local function send_queued()
  local target = transcript.target(vim.fn.line(".")) or {}
  if target.queued then
    queue.send_now(target.queued)
  end
end

--- Handles <CR> in the transcript: follows the line's target, or else folds, or else opens a path.
local function activate()
  local target = transcript.target(vim.fn.line(".")) or {}
  if target.action == "older" then
    session.load_older()
  elseif target.queued then
    queue.edit(target.queued)
  elseif target.subcommand then
    vim.cmd.Perch(target.subcommand)
  elseif target.send then
    session.press(target.send)
  elseif target.uri or (not fold() and paths.under_cursor()) then
    open_file()
  end
end

--- Returns the choice that a key selects now. While the input has text, keys there only edit it.
---@param key string
---@return perch.Choice?
---@return boolean? is_toggle it only toggles a hunk, and doesn't answer the prompt
local function choice_for(key)
  local prompt = panel.prompt()
  local drafting = vim.api.nvim_get_current_buf() == panel.buffer("input") and input.text() ~= ""
  if prompt and not drafting and vim.v.count == 0 then
    local proposal = proposals.of(prompt)
    local hunk = proposal and proposal.hunks[2] and proposal.hunks[tonumber(key)]
    if proposal and hunk then
      local function run()
        proposals.toggle(proposal, hunk)
      end
      return { key = key, label = "skip", run = run }, true
    end
    return vim.iter(prompts.choices(prompt)):find(function(choice)
      return choice.key == key
    end)
  end
end

---@param buf integer
local function map_shared(buf)
  for _, key in ipairs(prompts.KEYS) do
    vim.keymap.set("n", key, function()
      if not choice_for(key) then
        return key
      end
      local prompt = panel.prompt()
      vim.schedule(function() -- an expression mapping may not touch windows
        local choice, is_toggle = choice_for(key) -- an earlier key may have skipped a hunk since
        if choice and panel.prompt() == prompt and (is_toggle or panel.accept_answer_key()) then
          choice.run()
        end
      end)
      return ""
    end, { buffer = buf, expr = true, nowait = true, desc = "Perch: answer the prompt" })
  end
  for key, subcommand in pairs({
    q = "close",
    gm = "mode",
    gp = "permissions",
    gM = "model",
    ge = "effort",
    gl = "learning",
    gr = "traces",
    gs = "subagent-model",
    gh = "history",
    gH = "chats",
    gw = "new-worktree",
    gA = "worktree apply",
    gD = "worktree discard",
    gF = "fork",
    gy = "copy",
    gn = "new",
    gb = "rewind",
    ["<C-c>"] = "cancel",
  }) do
    map(buf, "n", key, subcommand, ("<Cmd>Perch %s<CR>"):format(subcommand))
  end
  map(buf, "n", "gc", "continue after a limit", continue)
  map(buf, "n", "g?", "help", "<Cmd>botright help perch-keys<CR>")
end

---@param buf integer
function M.transcript(buf)
  map_shared(buf)
  map(buf, "n", "<CR>", "open or fold", activate)
  map(buf, "n", "x", "skip, stop, dismiss or remove this", skip_or_stop)
  map(buf, "n", "s", "send the queued message now", send_queued)
  map(buf, "n", "gF", "fork the chat here", fork)
  map(buf, "n", "gb", "go back to before this turn", rewind)
  map(buf, "n", "za", "fold", fold)
  map(buf, "n", "gf", "open the file", open_file)
  for _, key in ipairs({ "i", "a", "I", "A", "o" }) do
    map(buf, "n", key, "write a message", function()
      panel.enter("input", true)
    end)
  end
  map(buf, "n", "<Tab>", "go to the input", function()
    panel.enter("input")
  end)
end

---@param buf integer
function M.input(buf)
  map_shared(buf)
  local submit = "<Cmd>lua require('perch.ui.input').submit()<CR>"
  map(buf, "n", "<CR>", "send", submit)
  map(buf, "i", "<CR>", "send", function()
    if vim.fn.pumvisible() == 0 then
      return submit
    end
    return vim.fn.complete_info({ "selected" }).selected >= 0 and "<C-y>" or "<C-e>" .. submit
  end, true)
  local enqueue = "<Cmd>lua require('perch.ui.input').submit(true)<CR>"
  map(buf, { "n", "i" }, "<C-q>", "queue", enqueue)
  for _, key in ipairs({ "<C-j>", "<S-CR>" }) do
    map(buf, "i", key, "new line", "<CR>")
  end
  for key, step in pairs({ ["<Up>"] = -1, ["<Down>"] = 1 }) do
    map(buf, "i", key, "recall a message", function()
      if vim.fn.pumvisible() == 1 or not input.recall(step) then
        vim.api.nvim_feedkeys(vim.keycode(key), "ni", false)
      end
    end)
  end
  map(buf, "i", "<C-c>", "stop the turn", function()
    vim.schedule(session.cancel)
    return "<Esc>"
  end, true)
  map(buf, "n", "<Tab>", "go to the transcript", function()
    panel.enter("transcript")
  end)
end

return M
