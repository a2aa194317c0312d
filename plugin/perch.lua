-- Loads the plugin from editors/nvim, since plugin managers look only at the repository's root.
local checkout = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h")
local plugin = checkout .. "/editors/nvim"

vim.opt.runtimepath:prepend(plugin)
dofile(plugin .. "/plugin/perch.lua")

if vim.fn.getftime(plugin .. "/doc/tags") < vim.fn.getftime(plugin .. "/doc/perch.txt") then
  -- A read-only install goes without help tags rather than fail at every start.
  vim.cmd("silent! helptags " .. vim.fn.fnameescape(plugin .. "/doc"))
end
