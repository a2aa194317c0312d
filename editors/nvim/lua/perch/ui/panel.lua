--- The side panel: its buffers, when it is drawn, and when a key may answer its prompt.
local attachments = require("perch.attachments")
local bars = require("perch.ui.bars")
local chats = require("perch.chats")
local highlights = require("perch.ui.highlights")
local models = require("perch.models")
local notify = require("perch.notify")
local prompts = require("perch.prompts")
local proposals = require("perch.review.proposals")
local scroll = require("perch.ui.scroll")
local session = require("perch.session")
local transcript = require("perch.ui.transcript")
local windows = require("perch.ui.windows")

local M = {}

local FRAME_MS = 30

local group = vim.api.nvim_create_augroup("perch.panel", {})
local frame, arming = assert(vim.uv.new_timer()), assert(vim.uv.new_timer())
---@type table<"transcript"|"input", integer?>
local buffers = {}
---@type { chat?: perch.Chat, prompt?: perch.Prompt } what is on the screen
local drawn = {}
---@type string[] what the input held when it was last unloaded, as by `:%bdelete`
local draft = {}
local armed, must_follow, has_focus = false, false, true

local function disarm()
  armed = false
  arming:start(prompts.ANSWER_DELAY_MS, 0, function()
    armed = true
    M.redraw()
  end)
end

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
    -- Wrapped lines hang under the text of a list item, a status mark or a key.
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

--- The line on which the prompt's card starts.
---@return integer?
local function card_line()
  local height = transcript.prompt_height()
  return height and vim.api.nvim_buf_line_count(M.buffer("transcript")) - height + 1
end

--- How the user gets from where they are to answering.
---@return string
local function way_to_answer()
  local win, open = vim.api.nvim_get_current_win(), assert(windows.open)
  if win ~= open.input and win ~= open.transcript then
    return ":Perch, then a key"
  end
  local steps = vim.fn.mode() == "i" and "<Esc>" or ""
  if win == open.input and require("perch.ui.input").text() ~= "" then
    steps = steps .. "<Tab>"
  end
  local keys = vim.tbl_map(function(choice)
    return choice.key
  end, prompts.choices(assert(drawn.prompt)))
  return (steps == "" and "press " or steps .. ", then ") .. table.concat(keys, " ")
end

---@param stay? boolean leave the view alone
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
    disarm()
    proposals.reveal(prompt)
  end
  transcript.draw(M.buffer("transcript"), chat, session.problem, armed)
  models.refresh_if_stale(chat)
  local width = vim.api.nvim_win_get_width(open.transcript)
  vim.wo[open.transcript][0].winbar = bars.settings(chat, session.problem, width)
  local reach = prompt and armed and way_to_answer() or nil
  vim.wo[open.input][0].winbar = bars.hint(chat, attachments.labels(), reach, width)
  windows.fit_input()
  if follow and not stay then
    scroll.follow(open.transcript, card_line())
  end
end

--- Draws soon. A burst of updates is drawn once.
function M.redraw()
  if not frame:is_active() then
    frame:start(FRAME_MS, 0, vim.schedule_wrap(draw))
  end
end

--- Draws now, and leaves the cursor on a line of the transcript.
---@param line integer
function M.redraw_at(line)
  vim.api.nvim_win_set_cursor(0, { line, 0 })
  scroll.stop_following()
  draw(true)
end

--- Goes back to following the output.
function M.scroll_to_end()
  must_follow = true
  M.redraw()
end

--- Opens the panel if need be, and leaves the cursor where it is.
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

--- Opens the panel, ready for a message, or for an answer if a prompt waits.
function M.focus()
  if session.chat and session.chat.prompts[1] then
    must_follow = true
    M.enter(require("perch.ui.input").text() == "" and "input" or "transcript")
  else
    M.enter("input", true)
  end
end

--- The prompt whose card is drawn.
---@return perch.Prompt?
function M.prompt()
  return windows.is_visible() and drawn.prompt or nil
end

--- Whether a key pressed now counts as an answer: only if the user has had time to see the card.
--- Otherwise the card is brought into view and the wait starts again.
---@return boolean
function M.accept_answer_key()
  local taken = armed and scroll.has_reached(assert(windows.open).transcript, assert(card_line()))
  disarm()
  M.scroll_to_end()
  return taken
end

--- Tells the user of a turn that waits or has ended, unless they can see that.
---@param chat perch.Chat
---@param event "waiting"|"ended"
local function tell(chat, event)
  local in_panel = chat == session.chat
  local seen = in_panel and windows.is_visible() and scroll.is_following(windows.open.transcript)
  if seen and has_focus then
    return
  elseif event == "waiting" then
    local prompt = chat.prompts[#chat.prompts]
    local subject = prompt.question or prompt.title or prompt.plan.title
    subject = prompt.helper and ("%s asks: %s"):format(prompt.helper, subject) or subject
    local command = in_panel and ":Perch" or ":Perch next"
    notify.background(("Waiting for you (%s): %s"):format(command, subject), vim.log.levels.WARN)
  else
    local ending = require("perch.ui.cards").ending(assert(chat.turn))[1]
    notify.background(in_panel and ending .. "." or ending .. ", in another chat.")
  end
end

M.close = windows.close
M.is_visible = windows.is_visible

vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "PerchUpdate",
  callback = function(update)
    M.redraw()
    if update.data.event then
      tell(chats.get(update.data.chatId), update.data.event)
    end
  end,
})
vim.api.nvim_create_autocmd(
  "User",
  { group = group, pattern = "PerchChanges", callback = M.redraw }
)
vim.api.nvim_create_autocmd(
  { "WinEnter", "InsertEnter", "InsertLeave", "VimResized", "WinResized" },
  {
    group = group,
    callback = M.redraw,
  }
)
vim.api.nvim_create_autocmd({ "FocusGained", "FocusLost" }, {
  group = group,
  callback = function(event)
    has_focus = event.event == "FocusGained"
  end,
})

return M
