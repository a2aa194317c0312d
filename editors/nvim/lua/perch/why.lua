--- Shows which request a line of a file came from, and opens that chat.
local attachments = require("perch.attachments")
local block = require("perch.ui.block")
local client = require("perch.client")
local highlights = require("perch.ui.highlights")
local notify = require("perch.notify")
local panel = require("perch.ui.panel")
local session = require("perch.session")
local windows = require("perch.ui.windows")

local M = {}

local MAX_WIDTH, MAX_HEIGHT = 72, 12

---@alias perch.Why { text: string, chatId?: string, turnId?: string }

--- Shows the answer in a floating window at the cursor, and enters it.
---@param answer perch.Why
local function show(answer)
  highlights.define()
  local buf = windows.scratch("why")
  local lines = vim.tbl_map(block.printable, block.split(answer.text))
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].modifiable, vim.bo[buf].bufhidden = false, "wipe"
  local win = vim.api.nvim_open_win(buf, true, {
    relative = "cursor",
    row = 1,
    col = 0,
    width = math.max(1, math.min(MAX_WIDTH, vim.o.columns - 4)),
    height = 1,
    style = "minimal",
    border = windows.border(),
    title = " Why is this line here? ",
    footer = { { " <CR> open the chat · q close ", "PerchDim" } },
    footer_pos = "right",
  })
  vim.wo[win][0].wrap, vim.wo[win][0].linebreak, vim.wo[win][0].winfixbuf = true, true, true
  vim.api.nvim_win_set_height(win, math.min(vim.api.nvim_win_text_height(win, {}).all, MAX_HEIGHT))
  local function close()
    windows.close_window(win)
  end
  for _, key in ipairs({ "q", "<Esc>" }) do
    vim.keymap.set("n", key, close, { buffer = buf, nowait = true, desc = "Perch: close" })
  end
  vim.keymap.set("n", "<CR>", function()
    close()
    session.resume(answer.chatId, function()
      panel.go_to_turn(answer.turnId)
    end)
  end, { buffer = buf, nowait = true, desc = "Perch: open the chat" })
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buf, callback = vim.schedule_wrap(close) })
end

--- Asks the server about a line of the current file.
---@param line integer 1-based
function M.ask(line)
  local file, win = attachments.current_context(), vim.api.nvim_get_current_win()
  if not file then
    return
  end
  client.request("perch/line/why", { uri = file.uri, line = line - 1 }, function(problem, answer)
    if problem then
      notify.problem(problem)
    elseif answer.chatId and win == vim.api.nvim_get_current_win() and vim.fn.mode() == "n" then
      show(answer)
    else
      notify.background((answer.text:gsub("%s*\n%s*", " ")))
    end
  end)
end

return M
