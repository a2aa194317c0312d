--- Opens a proposed plan in a buffer for editing. Writing the buffer approves the edited plan, and
--- until then the prompt's card and its keys have that version.
local notify = require("perch.notify")
local prompts = require("perch.prompts")
local windows = require("perch.ui.windows")

local M = {}

---@type table<string, integer> the buffers that plans are edited in, by prompt id
local buffers = {}

---@param plan perch.Plan
---@return string[]
local function to_lines(plan)
  local parts = { "# " .. plan.title:gsub("\n", " "), "" }
  for number, step in ipairs(plan.steps) do
    table.insert(parts, ("%d. %s"):format(number, (step:gsub("\n", "\n   "))))
  end
  return vim.split(table.concat(parts, "\n"), "\n")
end

--- Parses the buffer into a plan. An unindented line starts a step; an indented one continues it.
---@param lines string[]
---@param title string used if the heading was deleted
---@return perch.Plan
local function from_lines(lines, title)
  local steps = {}
  for _, line in ipairs(lines) do
    if line:match("^# ") and not steps[1] then
      title = vim.trim(line:sub(3))
    elseif line:match("^%s+%S") and steps[1] then
      steps[#steps] = steps[#steps] .. "\n" .. line:gsub("^  ? ?", "")
    elseif line:match("%S") then
      table.insert(steps, line:match("^%d+[.)]%s+(.*)") or line:match("^[-*]%s+(.*)") or line)
    end
  end
  return { title = title, steps = steps }
end

--- Returns a number that changes with each edit of a prompt's plan, or nil if it isn't being edited.
---@param prompt perch.Prompt
---@return integer?
function M.version(prompt)
  local buf = buffers[prompt.promptId]
  return buf and vim.api.nvim_buf_is_loaded(buf) and vim.b[buf].changedtick or nil
end

--- Returns a prompt's plan as the user has edited it, or nil if they haven't changed it.
---@param prompt perch.Prompt
---@return perch.Plan?
function M.edited(prompt)
  if M.version(prompt) then
    local lines = vim.api.nvim_buf_get_lines(buffers[prompt.promptId], 0, -1, true)
    local is_changed = not vim.deep_equal(lines, to_lines(prompt.plan))
    return is_changed and from_lines(lines, prompt.plan.title) or nil
  end
end

--- Deletes the buffer of a plan whose edits the server has taken.
---@param prompt perch.Prompt
function M.close(prompt)
  if M.version(prompt) then
    vim.api.nvim_buf_delete(buffers[prompt.promptId], { force = true })
  end
end

--- Writes a copy of the buffer, for `:write {path}`. Neovim has already checked for overwriting.
---@param buf integer
---@param path string
local function copy(buf, path)
  if not pcall(vim.fn.writefile, vim.api.nvim_buf_get_lines(buf, 0, -1, true), path) then
    notify.problem(("%s can't be written."):format(path))
  end
end

--- Approves the edited plan and deletes the buffer. If the server refuses, the edits stay unsaved.
---@param prompt perch.Prompt
---@param buf integer
local function approve(prompt, buf)
  local plan = from_lines(vim.api.nvim_buf_get_lines(buf, 0, -1, true), prompt.plan.title)
  if not plan.steps[1] then
    return notify.problem("A plan needs at least one step.")
  end
  vim.bo[buf].modified = false
  prompts.answer(prompt, { decision = "approve", plan = plan }, function(succeeded)
    if not vim.api.nvim_buf_is_valid(buf) then
      return
    elseif not succeeded then
      vim.bo[buf].modified = true
    elseif not vim.bo[buf].modified then
      vim.api.nvim_buf_delete(buf, {})
    end
  end)
end

---@param prompt perch.Prompt
function M.open(prompt)
  local name = "perch://plan/" .. prompt.promptId
  local shown = vim.fn.bufexists(name) == 1 and vim.fn.win_findbuf(vim.fn.bufadd(name))[1]
  if shown then
    return vim.api.nvim_set_current_win(shown)
  end
  local buf = windows.scratch("plan/" .. prompt.promptId)
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, to_lines(prompt.plan))
  buffers[prompt.promptId] = buf
  local options = vim.bo[buf]
  options.buftype, options.bufhidden, options.modified = "acwrite", "wipe", false

  local came_from = vim.api.nvim_get_current_win()
  local win = vim.api.nvim_open_win(buf, true, { split = "below", win = -1 })
  options.filetype = "markdown"
  vim.wo[win][0].winbar =
    " :w approves this plan · :Perch, then f sends it back · :q! drops edits"
  local title = require("perch.ui.wording").title(require("perch.chats").get(prompt.chatId))
  vim.wo[win][0].statusline = require("perch.ui.bars").literal(" Plan of the chat: " .. title)
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "BufWipeout" }, {
    buffer = buf,
    callback = require("perch.ui.panel").redraw,
  })

  -- A :wall from another window, or a plugin that saves on leaving, approves nothing.
  local inside = true
  vim.api.nvim_create_autocmd({ "BufEnter", "BufLeave" }, {
    buffer = buf,
    callback = function(event)
      inside = event.event == "BufEnter"
    end,
  })
  vim.api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buf,
    callback = function(event)
      if event.match ~= name then
        copy(buf, event.match)
      elseif inside then
        approve(prompt, buf)
      end
    end,
  })
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = tostring(win),
    once = true,
    callback = function()
      if vim.api.nvim_get_current_win() == win then
        vim.schedule(function()
          vim.fn.win_gotoid(came_from)
        end)
      end
    end,
  })
end

return M
