--- |:mksession| records Perch's windows as empty files of the same names, which do nothing.
local M = {}

---@param buftype string
---@return integer[]
local function named_as_ours(buftype)
  return vim.tbl_filter(function(buf)
    return vim.startswith(vim.api.nvim_buf_get_name(buf), "perch://")
      and vim.bo[buf].buftype == buftype
  end, vim.api.nvim_list_bufs())
end

---@param bufs integer[]
local function wipe(bufs)
  for _, buf in ipairs(bufs) do
    vim.tbl_map(require("perch.ui.windows").close_window, vim.fn.win_findbuf(buf))
    if vim.api.nvim_buf_is_valid(buf) then
      vim.api.nvim_buf_delete(buf, { force = true })
    end
  end
end

--- Frees the windows and the names that a session will use, if the file is one. Neovim 0.11 has no
--- event for that.
---@param path string about to be sourced
function M.before_source(path)
  if
    vim.fn.filereadable(path) == 1 and vim.fn.readfile(path, "", 1)[1] == "let SessionLoad = 1"
  then
    wipe(named_as_ours("nofile"))
  end
end

--- Removes what a session left, and opens the panel if this tab had it.
function M.after_session_load()
  local left = named_as_ours("")
  local had_panel = vim.iter(left):any(function(buf)
    return vim.api.nvim_buf_get_name(buf) == "perch://transcript" and vim.fn.bufwinid(buf) ~= -1
  end)
  wipe(left)
  if had_panel then
    require("perch.ui.panel").show()
    require("perch.session").ensure()
  end
end

return M
