--- Defines the highlight groups, linked to standard ones so that they suit any colour scheme.
local M = {}

local LINKS = {
  PerchBar = "WinBar",
  PerchCard = "CursorLine",
  PerchCommand = "String",
  PerchDiffAdd = "DiffAdd",
  PerchDiffAddText = "DiffText",
  PerchDiffDelete = "DiffDelete",
  PerchDim = "Comment",
  PerchError = "DiagnosticError",
  PerchHint = "Comment",
  PerchKey = "Special",
  PerchNote = "DiagnosticHint",
  PerchOk = "DiagnosticOk",
  PerchPath = "Directory",
  PerchRunning = "DiagnosticInfo",
  PerchSelection = "Visual",
  PerchSignAdd = "Added",
  PerchSignDelete = "Removed",
  PerchTitle = "Title",
  PerchUser = "Function",
  PerchWarning = "DiagnosticWarn",
}

function M.define()
  for group, link in pairs(LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
  -- There is no standard group for removed words. This one is combined with PerchDiffDelete.
  vim.api.nvim_set_hl(0, "PerchDiffDeleteText", { reverse = true, default = true })
end

vim.api.nvim_create_autocmd("ColorScheme", {
  group = vim.api.nvim_create_augroup("perch.highlights", {}),
  callback = M.define,
})

return M
