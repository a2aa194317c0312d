--- Loads, saves and reloads buffers for the server, with no dialog and no message.
local cmdwin = require("perch.editor.cmdwin")
local conflicts = require("perch.editor.conflicts")
local documents = require("perch.editor.documents")

local M = {}

---@type table<string, true> by URI, so that requests which had to wait make one undo step
local to_reload = {}

--- Calls `action` with some options changed, and restores them afterwards.
---@param scope table `vim.o` or `vim.bo[buf]`
---@param options table<string, any>
---@param action fun()
---@return boolean succeeded
---@return string? problem
local function with_options(scope, options, action)
  local before = {}
  for name, value in pairs(options) do
    before[name], scope[name] = scope[name], value
  end
  local succeeded, problem = pcall(action)
  for name, value in pairs(before) do
    scope[name] = value
  end
  return succeeded, problem
end

--- Runs an Ex command that reads a file, without the swap file dialog.
---@param command string
local function read_quietly(command)
  local succeeded, problem = with_options(vim.o, { shortmess = vim.o.shortmess .. "A" }, function()
    vim.cmd("silent " .. command)
  end)
  if not succeeded then
    error(problem, 0)
  end
end

--- Returns the path with symlinks resolved, as far as it exists.
---@param path string
---@return string
function M.real_path(path)
  return vim.fs.normalize(vim.fn.resolve(path), { expand_env = false })
end

--- Returns the loaded buffers of a file, or of the files in a folder.
---@param path string
---@return table<integer, string> below the rest of each buffer's name after `path`
function M.under(path)
  local real, found = M.real_path(path), {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    local name = documents.is_file(buf) and M.real_path(vim.api.nvim_buf_get_name(buf))
    if name and vim.startswith(name .. "/", real .. "/") then
      found[buf] = name:sub(#real + 1)
    end
  end
  return found
end

--- Returns a file's buffer, if it is loaded.
---@param path string
---@return integer?
function M.find(path)
  for buf, suffix in pairs(M.under(path)) do
    if suffix == "" then
      return buf
    end
  end
end

--- Returns a file's buffer without loading it. A new one gets the short name that :edit would use.
---@param path string
---@return integer
function M.add(path)
  local short = vim.fn.fnamemodify(path, ":.")
  return vim.fn.bufadd(short:find("^[%w_.]") and short or path) -- a `~` would mean the home folder
end

--- Returns a file's buffer, loading it if needed.
---@param path string
---@return integer
function M.load(path)
  local buf = M.find(path)
  if not buf then
    buf = M.add(path)
    read_quietly(("call bufload(%d)"):format(buf))
    vim.bo[buf].buflisted = true
  end
  return buf
end

--- Reloads a buffer from disk, keeping its undo history and every window's view.
---@param buf integer
function M.reread(buf)
  local views = {}
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    views[win] = vim.api.nvim_win_call(win, vim.fn.winsaveview)
  end
  vim.api.nvim_buf_call(buf, function()
    read_quietly("keepalt keepjumps edit")
  end)
  for win, view in pairs(views) do
    vim.api.nvim_win_call(win, function()
      vim.fn.winrestview(view)
    end)
  end
end

---@param buf integer
---@param force boolean
local function write(buf, force)
  -- Skip BufWritePre: formatters run there, and would change more than the edit did.
  local ignored = table.concat(vim.list_extend({ "BufWritePre" }, vim.opt.eventignore:get()), ",")
  with_options(vim.o, { confirm = false, eventignore = ignored }, function()
    with_options(vim.bo[buf], { fixendofline = false }, function()
      vim.api.nvim_buf_call(buf, function()
        vim.cmd(("silent lockmarks write%s ++p"):format(force and "!" or ""))
      end)
    end)
  end)
end

--- Answers `perch/editor/save`.
---@param params { uris: string[] }
---@return { saved: string[] }
function M.save(params)
  local saved = vim.tbl_filter(function(uri)
    local buf = M.find(vim.uri_to_fname(uri))
    if buf and vim.bo[buf].modified and not vim.bo[buf].readonly then
      local changed_on_disk = conflicts.changed_on_disk(buf)
      if not changed_on_disk or conflicts.has_same_content(buf) then
        write(buf, changed_on_disk)
      end
    end
    return buf ~= nil and not vim.bo[buf].modified
  end, params.uris)
  return { saved = saved }
end

--- Answers `perch/editor/reload`.
---@param params { uris: string[] }
function M.reload(params)
  for _, uri in ipairs(params.uris) do
    to_reload[uri] = true
  end
  cmdwin.when_closed(function()
    for uri in pairs(to_reload) do
      to_reload[uri] = nil
      local path = vim.uri_to_fname(uri)
      local buf = M.find(path)
      if buf and not vim.bo[buf].modified and vim.fn.filereadable(path) == 1 then
        M.reread(buf)
      end
    end
    documents.flush()
  end)
end

return M
