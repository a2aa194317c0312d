--- Offers `:Perch fix` in a terminal whose command has failed, as virtual text.
local block = require("perch.ui.block")
local config = require("perch.config")
local highlights = require("perch.ui.highlights")
local key_names = require("perch.ui.key_names")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.terminal.offer")
local COMMAND_WIDTH = 24

---@param buf integer
function M.hide(buf)
  vim.api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
end

---@param buf integer
---@param line integer 1-based
---@param command string
function M.show(buf, line, command)
  M.hide(buf)
  if config.get().hint then
    highlights.define()
    local name = block.truncate(command:match("[^\n]*"), COMMAND_WIDTH)
    local row = math.max(1, math.min(line, vim.api.nvim_buf_line_count(buf))) - 1
    vim.api.nvim_buf_set_extmark(buf, NAMESPACE, row, 0, {
      virt_text = {
        { "✗ ", "PerchError" },
        { ("%s · %s "):format(name, key_names.hint("fix", "fix with Perch")), "PerchHint" },
      },
      virt_text_pos = "eol_right_align",
    })
  end
end

return M
