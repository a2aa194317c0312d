--- Shows the keys that accept and reject the hunk under the cursor, as virtual text.
local config = require("perch.config")
local key_names = require("perch.ui.key_names")

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace("perch.hint")

---@type integer? the buffer that has the hint
local hint_buf

---@param region? perch.HunkRegion nil removes the hint
function M.show(region)
  if hint_buf and vim.api.nvim_buf_is_valid(hint_buf) then
    vim.api.nvim_buf_clear_namespace(hint_buf, NAMESPACE, 0, -1)
  end
  hint_buf = region and config.get().hint and vim.api.nvim_get_current_buf() or nil
  if not (region and hint_buf) then
    return
  end
  local accept, reject = key_names.find("accept"), key_names.find("reject")
  local keys = accept and reject and ("%s accept · %s reject"):format(accept, reject)
  local state = region.hunk.rewritten and "rewritten · " or ""
  vim.api.nvim_buf_set_extmark(hint_buf, NAMESPACE, vim.fn.line(".") - 1, 0, {
    virt_text = { { " " .. state .. (keys or ":Perch accept|reject"), "PerchHint" } },
    hl_mode = "combine",
  })
end

return M
