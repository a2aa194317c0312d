-- Opens Perch on top of any configuration, without installing the plugin:
--
--   PERCH_SERVER=/path/to/perch-lsp nvim -c "luafile /path/to/editors/nvim/launch.lua" [FILE]
--
-- `-c` runs after the user's configuration, so this survives a plugin manager that resets
-- 'runtimepath', as lazy.nvim does. Both variables are optional:
--
--   PERCH_SERVER  the perch-lsp program to run
--   PERCH_DRAFT   text to put in the input, unsent
local plugin = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h")
local server, draft = vim.env.PERCH_SERVER, vim.env.PERCH_DRAFT
vim.env.PERCH_SERVER, vim.env.PERCH_DRAFT = nil, nil

vim.opt.runtimepath:prepend(plugin)
dofile(plugin .. "/plugin/perch.lua")
if not vim.g.loaded_perch then
  return
end
vim.cmd("silent! helptags " .. vim.fn.fnameescape(plugin .. "/doc"))

if server then
  require("perch").setup({ cmd = { server, "serve" } })
end

-- Start screens and session restorers arrange the windows on VimEnter, so the panel comes after.
local open = vim.schedule_wrap(function()
  require("perch").open(draft)
end)
if vim.v.vim_did_enter == 1 then
  open()
else
  vim.api.nvim_create_autocmd("VimEnter", { once = true, callback = open })
end
