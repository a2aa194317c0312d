--- Controls the side panel: creates its buffers, schedules redraws, and guards the answer keys.
local attachments = require("perch.attachments")
local attention = require("perch.ui.attention")
local bars = require("perch.ui.bars")
local chats = require("perch.chats")
local highlights = require("perch.ui.highlights")
local input_hint = require("perch.ui.input_hint")
local models = require("perch.models")
local prompts = require("perch.prompts")
local proposals = require("perch.review.proposals")
local scroll = require("perch.ui.scroll")
local session = require("perch.session")
local transcript = require("perch.ui.transcript")
local windows = require("perch.ui.windows")

local M = {}

local FRAME_MS = 30

local group = vim.api.nvim_create_augroup("perch.panel", {})
local frame_timer, answer_timer = assert(vim.uv.new_timer()), assert(vim.uv.new_timer())
---@type table<"transcript"|"input", integer?>
local buffers = {}
---@type { chat?: perch.Chat, prompt?: perch.Prompt } what is on the screen
local drawn = {}
---@type string[] what the input held when it was last unloaded, as by `:%bdelete`
local draft = {}
local keys_enabled, must_follow = false, false

--- Disables the answer keys until the user has had time to see the prompt.
local function restart_answer_delay()
  keys_enabled = false
  answer_timer:start(prompts.ANSWER_DELAY_MS, 0, function()
    keys_enabled = true
    M.redraw()
  end)
end

--- Returns one of the panel's two buffers, creating it if needed.
---@param name "transcript"|"input"
---@return integer
function M.buffer(name)
  local buf = buffers[name]
  if buf and vim.api.nvim_buf_is_loaded(buf) then
    return buf
  end
  buf = windows.scratch(name)
  buffers[name] = buf
  require("perch.ui.keys")[name](buf)
  if name == "transcript" then
    transcript.reset()
    vim.bo[buf].undolevels, vim.bo[buf].modifiable = -1, false
    -- Indent wrapped lines to align with the text after a list marker, a status icon or a key.
    vim.bo[buf].formatlistpat =
      [[^\s*\(│ \s*\)\=\(│ \|\d\+\. \|[-*+$>›?!·✓✗●○⊘] \|\w  \)]]
  else
    vim.bo[buf].completeopt, vim.bo[buf].textwidth = "menuone,noselect", 0
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, draft)
    vim.api.nvim_create_autocmd("BufUnload", {
      group = group,
      buffer = buf,
      callback = function()
        draft = vim.api.nvim_buf_get_lines(buf, 0, -1, true)
      end,
    })
    vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "TextChangedP" }, {
      group = group,
      buffer = buf,
      callback = function()
        require("perch.ui.completion").offer(buf)
        M.redraw()
      end,
    })
  end
  vim.bo[buf].filetype = name == "input" and "perchinput" or "perch"
  return buf
end

--- Returns the line on which the prompt's card starts.
---@return integer?
local function card_line()
  local height = transcript.prompt_height()
  return height and vim.api.nvim_buf_line_count(M.buffer("transcript")) - height + 1
end

--- Describes the keys that answer the prompt, from the user's current window and mode.
---@return string
local function how_to_answer()
  local win, open = vim.api.nvim_get_current_win(), assert(windows.open)
  if win ~= open.input and win ~= open.transcript then
    return ":Perch to answer"
  end
  local steps = vim.fn.mode() == "i" and "<Esc>" or ""
  if win == open.input and require("perch.ui.input").text() ~= "" then
    steps = steps .. "<Tab>"
  end
  if steps ~= "" then
    return steps .. " to answer"
  end
  local first = prompts.choices(assert(drawn.prompt))[1]
  return first.key == "1" and "press a number" or ("press %s to %s"):format(first.key, first.label)
end

---@param stay? boolean don't scroll
local function draw(stay)
  if not windows.is_visible() then
    drawn = {}
    return
  end
  local open, chat = assert(windows.open), session.chat
  local prompt = chat and chat.prompts[1]
  local follow = must_follow or chat ~= drawn.chat or scroll.is_following(open.transcript)
  local is_new = prompt ~= drawn.prompt
  drawn, must_follow = { chat = chat, prompt = prompt }, false
  if is_new then
    restart_answer_delay()
    proposals.reveal(prompt)
  end
  transcript.draw(M.buffer("transcript"), chat, session.problem, keys_enabled)
  models.refresh_if_stale(chat)
  local width = vim.api.nvim_win_get_width(open.transcript)
  local above = vim.wo[open.transcript][0]
  above.winbar, above.statusline = bars.settings(chat, session.problem, width)
  local answer_hint = prompt and keys_enabled and how_to_answer() or nil
  vim.wo[open.input][0].winbar = bars.hint(chat, attachments.labels(), answer_hint, width)
  input_hint.draw(M.buffer("input"), chat)
  windows.fit_input()
  if follow and not stay then
    scroll.follow(open.transcript, card_line())
  end
  attention.mark_read()
end

--- Schedules a redraw, so that a burst of updates is drawn once.
function M.redraw()
  if not frame_timer:is_active() then
    frame_timer:start(FRAME_MS, 0, vim.schedule_wrap(draw))
  end
end

--- Draws now, and leaves the cursor on a line of the transcript.
---@param line integer
function M.redraw_at(line)
  vim.api.nvim_win_set_cursor(0, { line, 0 })
  scroll.stop_following()
  draw(true)
end

--- Scrolls to the end of the transcript, and follows new output again.
function M.scroll_to_end()
  must_follow = true
  M.redraw()
end

--- Opens the panel if needed, without moving the cursor.
function M.show()
  if not windows.is_visible() then
    highlights.define()
    windows.create(M.buffer("transcript"), M.buffer("input"))
    drawn = {}
  end
  draw()
end

---@param name "transcript"|"input"
---@param insert? boolean
function M.enter(name, insert)
  M.show()
  vim.api.nvim_set_current_win(assert(windows.open)[name])
  if insert then
    vim.cmd("startinsert!")
  end
end

--- Opens and enters the panel: in Insert mode, or in Normal mode if a prompt needs an answer.
function M.focus()
  if session.chat and session.chat.prompts[1] then
    must_follow = true
    M.enter(require("perch.ui.input").text() == "" and "input" or "transcript")
    vim.cmd.stopinsert()
  else
    M.enter("input", true)
  end
end

--- Enters the transcript, at the start of a turn if that is among the loaded ones.
---@param turn_id? string
function M.go_to_turn(turn_id)
  M.enter("transcript")
  local line = transcript.line_of_turn(turn_id)
  if line then
    M.redraw_at(line)
  end
end

--- Returns the prompt whose card is currently drawn.
---@return perch.Prompt?
function M.prompt()
  return windows.is_visible() and drawn.prompt or nil
end

--- Returns whether a key pressed now counts as an answer, which it does only if the user has had
--- time to see the card. Either way, scrolls the card into view and restarts the delay.
---@return boolean
function M.accept_answer_key()
  local accepted = keys_enabled
    and scroll.has_reached(assert(windows.open).transcript, assert(card_line()))
  restart_answer_delay()
  M.scroll_to_end()
  return accepted
end

M.close = windows.close
M.is_visible = windows.is_visible

vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "PerchUpdate",
  callback = function(update)
    M.redraw()
    if update.data.event then
      attention.notify_if_unseen(chats.get(update.data.chatId), update.data.event)
    end
  end,
})
vim.api.nvim_create_autocmd(
  "User",
  { group = group, pattern = { "PerchChanges", "PerchChats" }, callback = M.redraw }
)
vim.api.nvim_create_autocmd(
  { "WinEnter", "InsertEnter", "InsertLeave", "VimResized", "WinResized" },
  {
    group = group,
    callback = M.redraw,
  }
)

return M
