--- Completes `/` commands and `@` mentions in the input, as they are typed.
local block = require("perch.ui.block")
local client = require("perch.client")

local M = {}

local MAX_WIDTH = 100 -- of the menu, unless a name alone is longer

---@type string? the text that was last completed, so that a dismissed menu doesn't reopen
local last
---@type integer? the user's 'pumwidth', while it is raised
local users_width

--- Returns the input's text up to the cursor, or nil unless the user is typing in it.
---@param buf integer
---@return string?
local function text_before_cursor(buf)
  if vim.api.nvim_get_current_buf() == buf and vim.fn.mode() == "i" then
    local line, column = unpack(vim.api.nvim_win_get_cursor(0))
    return table.concat(vim.api.nvim_buf_get_text(buf, 0, 0, line - 1, column, {}), "\n")
  end
end

--- Raises 'pumwidth' until the user stops typing. Neovim cuts a menu off at the screen's edge, and
--- moves it to the left only as far as that option demands.
---@param matches { abbr: string, menu: string }[]
local function make_room(matches)
  local names, descriptions = 0, 0
  for _, match in ipairs(matches) do
    names = math.max(names, vim.fn.strdisplaywidth(match.abbr))
    descriptions = math.max(descriptions, vim.fn.strdisplaywidth(match.menu))
  end
  if not users_width then
    users_width = vim.o.pumwidth
    vim.api.nvim_create_autocmd({ "ModeChanged", "BufLeave" }, {
      group = vim.api.nvim_create_augroup("perch.completion", {}),
      callback = function(event)
        if users_width and (event.event == "BufLeave" or vim.fn.mode() ~= "i") then
          vim.o.pumwidth, users_width = users_width, nil
        end
      end,
    })
  end
  local wanted = math.max(names + 1, math.min(names + descriptions + 2, MAX_WIDTH))
  vim.o.pumwidth = math.max(users_width, math.min(wanted, vim.o.columns - 4))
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
    if is_command and result.prefix == text then
      require("perch.slash").add_completions(result.prefix, result.items)
    end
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
      make_room(matches)
      vim.fn.complete(vim.fn.col(".") - #result.prefix, matches)
    end
  end)
end

return M
