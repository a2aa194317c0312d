--- Renders each kind of chat item, and the panel's own messages, as a block.
local block = require("perch.ui.block")
local format = require("perch.ui.format")
local markdown = require("perch.ui.markdown")
local subagent_card = require("perch.ui.subagent_card")

local M = {}

local LIVE_LINES = 5 -- how many of a running command's last output lines are shown
local OWN_COMMAND_LINES = 20 -- the same for a command of the user's, which stay once it has ended
local LISTED_FILES = 12 -- at the end of a turn, until it is unfolded
local FOLDED_DIFF_LINES = 12 -- a longer diff starts folded

---@type table<string, perch.Chunk>
local STATUS_ICONS = {
  running = { "● ", "PerchRunning" },
  waiting = { "? ", "PerchWarning" },
  done = { "✓ ", "PerchOk" },
  failed = { "✗ ", "PerchError" },
  rejected = { "⊘ ", "PerchWarning" },
  cancelled = { "⊘ ", "PerchDim" },
  pending = { "○ ", "PerchDim" },
  in_progress = { "● ", "PerchRunning" },
}
local STOP_HIGHLIGHTS = { done = "PerchOk", error = "PerchError" }
local CHANGES =
  { create = "created", delete = "deleted", move = "moved", copy = "copied", mkdir = "created" }
local NOTICE_HIGHLIGHTS = { warning = "PerchWarning", error = "PerchError" }

---@class perch.Display the UI state that affects how an item is drawn
---@field toggled? boolean the user has folded or unfolded it
---@field latest? boolean it is the chat's last turn

---@param card perch.Block
---@param steps? string[]
function M.add_steps(card, steps)
  for number, step in ipairs(steps or {}) do
    card:paragraph({ ("  %d. "):format(number), "PerchDim" }, step)
  end
end

---@type table<string, fun(card: perch.Block, item: perch.Item, display: perch.Display): perch.Block?>
local ITEMS = {}

function ITEMS.userMessage(card, item)
  card:paragraph({ "› ", "PerchUser" }, item.text, "PerchUser")
  for _, label in ipairs(item.context or {}) do
    card:add({ { "  + " .. label, "PerchDim" } })
  end
end

function ITEMS.message(_, item)
  return markdown.render(item.text or "")
end

function ITEMS.thinking(card, item, display)
  local text = vim.trim(item.text or "")
  if text ~= "" then
    card.foldable, card.compact = true, true
    card:add({ { display.toggled and "∴ Thinking ▾" or "∴ Thinking ▸", "PerchDim" } })
    card:paragraph({ "  " }, display.toggled and text or nil, "PerchDim")
  end
end

function ITEMS.toolCall(card, item, display)
  local output, diff = block.split((item.text or ""):gsub("\r\n", "\n")), block.split(item.diff)
  local is_command = item.toolKind == "shell" -- then its text is output, and no copy of the diff
  local short_diff = #diff > 0 and #diff <= FOLDED_DIFF_LINES and not is_command
  local open = short_diff ~= (display.toggled == true)
  card.uri, card.compact, card.foldable = item.uri, true, #output + #diff > 0
  card:add({
    STATUS_ICONS[item.status] or STATUS_ICONS.pending,
    { item.title or item.tool or "" },
    { is_command and #diff > 0 and " · changed files" or "", "PerchDim" },
    { card.foldable and (open and " ▾" or " ▸") or "", "PerchDim" },
  })
  card:paragraph({ "  " }, item.remark, "PerchWarning")
  if open and #diff > 0 and not is_command then
    return card:diff(item.diff, item.uri, "+")
  elseif not open and is_command and item.byUser then
    local hidden = #output - OWN_COMMAND_LINES
    if hidden > 1 then
      output = { ("… %d earlier lines"):format(hidden), unpack(output, hidden + 1) }
    end
  elseif not open and item.status == "running" then
    output = vim.list_slice(output, math.max(1, #output - LIVE_LINES + 1))
  elseif not open then
    return
  end
  for _, line in ipairs(output) do
    card:add({ { "  " .. line, "PerchDim" } })
  end
  card:diff(open and item.diff or nil, nil, "+")
end

---@param task perch.Item
---@return string
function M.task_title(task)
  local lines = block.split(task.command)
  return block.printable(
    ("Task %s: %s%s"):format(task.taskId, lines[1] or "", lines[2] and " …" or "")
  )
end

function ITEMS.task(card, item, display)
  local output, running =
    block.split((item.text or ""):gsub("\r\n", "\n")), item.status == "running"
  local ending = item.status == "cancelled" and (" (%s)"):format(format.status(item))
    or (item.exitCode or 0) ~= 0 and (" (exit %d)"):format(item.exitCode)
  card.compact, card.foldable = true, #output > 0 or item.diff ~= nil
  card:add({
    STATUS_ICONS[item.status] or STATUS_ICONS.pending,
    { M.task_title(item) },
    { ending or "", "PerchDim" },
    { item.diff and " · changed files" or "", "PerchDim" },
    { card.foldable and (display.toggled and " ▾" or " ▸") or "", "PerchDim" },
  })
  local shown = display.toggled and #output or running and LIVE_LINES or 0
  for number = math.max(1, #output - shown + 1), #output do
    card:add({ { "  " .. output[number], "PerchDim" } })
  end
  card:paragraph({ "  " }, item.remark, "PerchWarning")
  card:diff(display.toggled and item.diff or nil, nil, "+")
  if running then
    for _, address in ipairs(item.addresses or {}) do
      card:add({ { "  " }, { address, "Underlined" } })
    end
    card:add({ { "  x", "PerchKey" }, { "  stop it", "PerchDim" } })
  end
end

function ITEMS.helper(card, item, display)
  subagent_card.head(card, item, display, STATUS_ICONS[item.status] or STATUS_ICONS.pending)
end

function ITEMS.plan(card, item)
  local status = format.status(item)
  card:add({ { "Plan: " .. (item.title or ""), "PerchTitle" }, { " · " .. status, "PerchDim" } })
  M.add_steps(card, item.steps)
  card:paragraph({ "› ", "PerchUser" }, item.feedback, "PerchUser")
end

function ITEMS.todos(card, item)
  for number, todo in ipairs(item.todos or {}) do
    if number == 1 then
      card:add({ { "To do", "PerchTitle" } })
    end
    local icon = STATUS_ICONS[todo.status] or STATUS_ICONS.pending
    card:paragraph(
      { "  " .. icon[1], icon[2] },
      todo.text,
      todo.status == "done" and "PerchDim" or nil
    )
  end
end

function ITEMS.finding(card, item, display)
  local place = { uri = item.uri, line = item.line }
  local diff_lines = #block.split(item.diff)
  local open = (diff_lines <= FOLDED_DIFF_LINES and not item.closed) ~= (display.toggled == true)
  card.uri, card.foldable = item.uri, diff_lines > 0
  card:add({
    { ("%d. "):format(item.number), "PerchDim" },
    { ("%s:%d"):format(item.path, item.line), "PerchPath" },
    { " · ", "PerchDim" },
    item.closed and { item.closed, "PerchDim" }
      or { item.severity or "", NOTICE_HIGHLIGHTS[item.severity] or "PerchRunning" },
    { card.foldable and (open and " · fix ▾" or " · fix ▸") or "", "PerchDim" },
  }, place)
  card:paragraph({ "  " }, item.text)
  card:diff(open and item.diff or nil, item.uri, "-")
end

function ITEMS.notice(card, item)
  local group = NOTICE_HIGHLIGHTS[item.level]
  card:paragraph({ group and "! " or "· ", group or "PerchDim" }, item.text, group or "PerchDim")
  for _, action in ipairs(item.actions or {}) do
    card:add({ { "  <CR>", "PerchKey" }, { " " .. action.label } }, { send = action.text })
  end
  if item.needsKey then
    card:add({ { "  <CR>", "PerchKey" }, { " Enter a key" } }, { subcommand = "login" })
  end
end

function ITEMS.turn(card, item, display)
  card.compact = true
  if item.status == "running" then
    card:add({ { "── ", "PerchDim" }, { format.status(item) .. "…", "PerchRunning" } })
  elseif item.status == "ended" then
    local group = STOP_HIGHLIGHTS[item.stopReason] or "PerchWarning"
    card:add({ { "── ", "PerchDim" }, { format.status(item), group } })
    local files = item.files or {}
    card.foldable = #files > LISTED_FILES
    for _, file in ipairs(display.toggled and files or vim.list_slice(files, 1, LISTED_FILES)) do
      card:add({
        { "   " .. file.path },
        { file.count and ("/ %d files"):format(file.count) or "", "PerchDim" },
        {
          file.change ~= "edit" and (" (%s)"):format(CHANGES[file.change] or file.change) or "",
          "PerchDim",
        },
        { file.added > 0 and " +" .. file.added or "", "PerchOk" },
        { file.removed > 0 and " -" .. file.removed or "", "PerchError" },
      }, { uri = file.uri })
    end
    if card.foldable and not display.toggled then
      card:add({ { ("   and %d more ▸"):format(#files - LISTED_FILES), "PerchDim" } })
    end
    for _, check in ipairs(item.checks or {}) do
      local code, lines = check.exitCode, block.split(check.command)
      card:add({
        { "   " },
        code == 0 and STATUS_ICONS.done or code and STATUS_ICONS.failed or STATUS_ICONS.cancelled,
        { (lines[1] or "") .. (lines[2] and " …" or "") },
        { code == 0 and "" or code and (" (exit %d)"):format(code) or " (stopped)", "PerchDim" },
      })
    end
    if item.stopReason == "limit" and display.latest then
      card:add({ { "   " }, { "gc", "PerchKey" }, { " continue" } }, { send = "/continue" })
    end
  end
end

function ITEMS.usage(card, item)
  card.compact = true
  local input, cached, output =
    item.inputTokens or 0, item.cachedTokens or 0, item.outputTokens or 0
  if input + output > 0 then
    local text = format.join(
      format.dollars(item.costUsd),
      ("%s tokens in, %s out"):format(format.tokens(input), format.tokens(output)),
      cached > 0 and format.tokens(cached) .. " cached",
      item.estimated and "estimated"
    )
    card:add({ { "   " .. text, "PerchDim" } })
  end
end

--- Renders a chat item. An item of an unknown kind gives an empty block.
---@param item perch.Item
---@param display perch.Display
---@return perch.Block
function M.item(item, display)
  local card = block.new()
  card = ITEMS[item.kind] and ITEMS[item.kind](card, item, display) or card
  card.item = item
  return card
end

--- Renders the line that loads earlier messages.
---@return perch.Block
function M.older()
  local card = block.new()
  card:add(
    { { "<CR>", "PerchKey" }, { " show earlier messages", "PerchDim" } },
    { action = "older" }
  )
  return card
end

--- Renders a message that waits for the turn to end, with its keys.
---@param message perch.QueuedRef
---@return perch.Block
function M.queued(message)
  local card = block.new()
  card:paragraph({ "○ Queued: ", "PerchRunning" }, message.text)
  card:add({
    { "  <CR>", "PerchKey" },
    { " edit · ", "PerchDim" },
    { "s", "PerchKey" },
    { " send now · ", "PerchDim" },
    { "x", "PerchKey" },
    { " remove", "PerchDim" },
  })
  card:set_target(1, { queued = message })
  return card
end

--- Renders what can be done with a chat's worktree.
---@param exists boolean false until the first message
---@return perch.Block
function M.worktree(exists)
  local card = block.new()
  if not exists then
    local text = "This chat gets a worktree: a copy of your files as they are at its first message."
    card:paragraph({ "· ", "PerchPath" }, text, "PerchPath")
    return card
  end
  card:add({ { "This chat works in a worktree.", "PerchPath" } })
  card:add({ { "  gA", "PerchKey" }, { "  apply it to your files" } }, { send = "/worktree apply" })
  card:add({ { "  gD", "PerchKey" }, { "  discard it" } }, { send = "/worktree discard" })
  return card
end

--- Renders the ways to set up a model, for a chat that has none.
---@param menu perch.ModelMenu
---@return perch.Block
function M.no_model(menu)
  local card = block.new()
  card:add({ { "! No model is ready for this chat.", "PerchWarning" } })
  for _, option in ipairs({
    { "local", "run one here, for free" },
    { "login", "use your provider's key" },
    menu.models[2] and { "model", "pick another" } or nil, -- the first is Roost
  }) do
    local chunks = { { "  :Perch " .. option[1], "PerchKey" }, { "  " .. option[2] } }
    card:add(chunks, { subcommand = option[1] })
  end
  return card
end

--- Renders the text of an empty panel: tips, or why there is no chat.
---@param problem? string why there is no chat
---@return perch.Block
function M.welcome(problem)
  local card = block.new()
  if problem then
    card:paragraph({ "! ", "PerchError" }, problem, "PerchError")
    return card
  end
  card:add({ { "Perch", "PerchTitle" } })
  card:add({
    { "Ask a question, or describe a change. Edits land in your buffers, and u undoes them." },
  })
  card:add({})
  for _, tip in ipairs({
    { "/ @ !", "commands, context, shell" },
    { "gm gp", "mode, permissions" },
    { "gM ge", "model, effort" },
    { "gn gw", "new chat, one in a worktree" },
    { "gh gH", "pick a chat, list and search" },
    { "gl gr", "what it learned, traces" },
    { "g?", "all keys" },
  }) do
    card:add({ { ("  %-7s"):format(tip[1]), "PerchKey" }, { tip[2], "PerchDim" } })
  end
  return card
end

return M
