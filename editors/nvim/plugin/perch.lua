--- Defines `:Perch`, the <Plug> mappings and the global autocommands. Modules load on first use.
if vim.g.loaded_perch then
  return
end
if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Perch needs Neovim 0.11 or newer.", vim.log.levels.WARN)
  return
end
vim.g.loaded_perch = true

vim.api.nvim_create_user_command("Perch", function(call)
  require("perch.command").run(call)
end, {
  nargs = "*",
  range = true,
  desc = "Talk to Perch, the coding agent",
  complete = function(lead, line, column)
    return require("perch.command").complete(lead, line:sub(1, column))
  end,
})

for _, name in ipairs({
  "open",
  "add",
  "plan",
  "accept",
  "reject",
  "reject-why",
  "edit",
  "fix",
  "note",
  "delete-note",
}) do
  vim.keymap.set({ "n", "x" }, ("<Plug>(perch-%s)"):format(name), (":Perch %s<CR>"):format(name), {
    silent = true,
  })
end
for _, name in ipairs({
  "toggle",
  "new",
  "new-worktree",
  "chats",
  "history",
  "rename",
  "fork",
  "export",
  "delete-chat",
  "copy",
  "next",
  "cancel",
  "mode",
  "permissions",
  "model",
  "subagent-model",
  "effort",
  "flock",
  "learning",
  "traces",
  "rewind",
  "stop-task",
  "review",
  "next-hunk",
  "prev-hunk",
  "accept-file",
  "accept-all",
  "reject-file",
  "reject-all",
  "undo-reject",
  "edit-chat",
  "why",
  "notes",
  "send-notes",
  "delete-notes",
  "findings",
}) do
  vim.keymap.set("n", ("<Plug>(perch-%s)"):format(name), ("<Cmd>Perch %s<CR>"):format(name))
end

local group = vim.api.nvim_create_augroup("perch", {})

-- Scheduled, so that a setup() later in start-up still decides which server runs.
local attach_buffers = vim.schedule_wrap(function()
  require("perch.client").attach_buffers()
end)
-- FileType is not used, because it doesn't fire for a file that has no filetype.
vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile", "BufFilePost", "BufWritePost" }, {
  group = group,
  callback = function()
    attach_buffers()
  end,
})
attach_buffers()

vim.api.nvim_create_autocmd(
  { "BufReadPost", "BufNewFile", "BufWritePost", "FileChangedShellPost" },
  {
    group = group,
    callback = function(event)
      require("perch.editor.conflicts").record(event)
    end,
  }
)

-- Tracked from start-up, to tell later whether a server's diagnostics are for the current text.
vim.api.nvim_create_autocmd("LspNotify", {
  group = group,
  callback = function(event)
    require("perch.lsp_bridge.published").record_sent(event.data)
    require("perch.lsp_bridge.published").pull_if_missed(event)
  end,
})

vim.api.nvim_create_autocmd({ "TermOpen", "TermEnter", "BufEnter", "BufLeave" }, {
  group = group,
  callback = function(event)
    if vim.bo[event.buf].buftype == "terminal" then
      require("perch.terminal.commands").use(event.buf)
    end
  end,
})
vim.api.nvim_create_autocmd("TermRequest", {
  group = group,
  callback = function(event)
    require("perch.terminal.commands").on_request(event)
  end,
})
vim.api.nvim_create_autocmd("TermClose", {
  group = group,
  callback = function(event)
    require("perch.terminal.commands").on_close(event.buf, vim.v.event.status --[[@as integer]])
  end,
})

-- nvim-dap fires this whenever its active session changes, however late it was loaded.
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "DapProgressUpdate",
  callback = function()
    require("perch.debugger").watch()
  end,
})

vim.api.nvim_create_autocmd("SourcePre", {
  group = group,
  nested = true,
  callback = function(event)
    if package.loaded["perch.ui.windows"] then
      require("perch.ui.restore").before_source(event.match)
    end
  end,
})
vim.api.nvim_create_autocmd("SessionLoadPost", {
  group = group,
  pattern = "perch://*",
  callback = function()
    vim.schedule(require("perch.ui.restore").after_session_load)
  end,
})

vim.api.nvim_create_autocmd("DirChanged", {
  group = group,
  pattern = "global",
  callback = function()
    require("perch.client").on_directory_changed()
  end,
})
