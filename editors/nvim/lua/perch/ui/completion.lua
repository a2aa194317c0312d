--- Completes `/` commands and `@` mentions in the input, as they are typed.
local block = require("perch.ui.block")
local client = require("perch.client")

local M = {}

---@type string? the text that was last completed, so that a dismissed menu doesn't reopen
local last

--- Returns the input's text up to the cursor, or nil unless the user is typing in it.
---@param buf integer
---@return string?
local function text_before_cursor(buf)
  if vim.api.nvim_get_current_buf() == buf and vim.fn.mode() == "i" then
    local line, column = unpack(vim.api.nvim_win_get_cursor(0))
    return table.concat(vim.api.nvim_buf_get_text(buf, 0, 0, line - 1, column, {}), "\n")
  end
end

---@param buf integer the input
---@param only_mentions? boolean
function M.offer(buf, only_mentions)
  local text, before = text_before_cursor(buf), last
  last = text
  local is_command = text and not only_mentions and text:find("^/[^\n]*$")
  local wanted = is_command or text and (" " .. text):find("%s@%S*$")
  local has_selection = vim.fn.complete_info({ "selected" }).selected >= 0
  if
    not wanted
    or text == before
    or has_selection
    or not client.supports("perch/chat/complete")
  then
    return
  elseif not only_mentions and require("perch.ui.input").is_recalled() then
    return -- an open menu would capture the next <Up>
  end
  client.request("perch/chat/complete", { text = text }, function(_, result)
    if not result or text_before_cursor(buf) ~= text then
      return
    end
    local matches = {}
    for _, item in ipairs(result.items) do
      if vim.trim(item.text) ~= result.prefix then
        table.insert(matches, {
          word = item.text,
          abbr = block.printable(item.text),
          menu = block.printable(item.description or ""),
          equal = 1, -- disable Neovim's prefix filter: the server also matches elsewhere
        })
      end
    end
    if matches[1] or vim.fn.pumvisible() == 1 then
      vim.fn.complete(vim.fn.col(".") - #result.prefix, matches)
    end
  end)
end

return M
