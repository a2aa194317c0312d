--- Restores the panel from |:mksession|, which saves Perch's buffers as empty, inert files.
local M = {}

---@param buftype string
---@return integer[]
local function perch_buffers(buftype)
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

--- Removes Perch's buffers and windows if a session file is about to be sourced, since it will
--- reuse their names. Neovim 0.11 has no event for the start of a session load.
---@param path string about to be sourced
function M.before_source(path)
  if
    vim.fn.filereadable(path) == 1 and vim.fn.readfile(path, "", 1)[1] == "let SessionLoad = 1"
  then
    wipe(perch_buffers("nofile"))
  end
end

--- Removes the session's empty `perch://` buffers, and reopens the panel if this tab had it.
function M.after_session_load()
  local leftovers = perch_buffers("")
  local had_panel = vim.iter(leftovers):any(function(buf)
    return vim.api.nvim_buf_get_name(buf) == "perch://transcript" and vim.fn.bufwinid(buf) ~= -1
  end)
  wipe(leftovers)
  if had_panel then
    require("perch.ui.panel").show()
    require("perch.session").ensure()
  end
end

return M
