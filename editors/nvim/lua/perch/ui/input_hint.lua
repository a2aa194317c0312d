--- Says what <CR> will do, in virtual lines below the input's text.
local chats = require("perch.chats")
local client = require("perch.client")
local format = require("perch.ui.format")
local slash = require("perch.slash")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.input_hint")

---@param chat? perch.Chat
---@param text string
---@return string[]
local function rows(chat, text)
  local is_running = chat ~= nil and chats.is_running(chat)
  local queue = is_running and client.supports("perch/chat/queue") and "<C-q> Queue"
  -- With more words, only the server knows whether `/word` starts a command or a sentence.
  if slash.is_command(text) and not text:find("^%s*/%S+%s+%S+%s+%S") then
    return { format.join("<CR> Run the command", queue) }
  elseif not is_running then
    return { "<CR> Send · <C-j> New line" }
  end
  local is_unanswered = assert(chat).prompts[1] and text:find("%S")
  return {
    format.join("<CR> Steer", queue, "<C-c> Stop"),
    is_unanswered and "It is read after you answer the card." or nil,
  }
end

---@param buf integer the input
---@param chat? perch.Chat
function M.draw(buf, chat)
  local lines = vim.api.nvim_buf_get_lines(buf, 0, -1, true)
  vim.api.nvim_buf_set_extmark(buf, NAMESPACE, #lines - 1, 0, {
    id = 1,
    virt_lines = vim.tbl_map(function(row)
      return { { " " .. row, "PerchDim" } }
    end, rows(chat, table.concat(lines, "\n"))),
  })
end

return M
