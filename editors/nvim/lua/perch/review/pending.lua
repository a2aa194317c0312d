--- The hunks that have landed and wait to be reviewed. Every change fires `User PerchChanges`.
local buffers = require("perch.editor.buffers")
local client = require("perch.client")
local documents = require("perch.editor.documents")
local marks = require("perch.review.marks")
local render = require("perch.review.render")

local M = {}

local LAYER = "pending"

---@type table<string, perch.PendingFile> by real path
local files = {}
---@type table<integer, integer> each buffer's |b:changedtick| when it was last marked
local ticks = {}

---@param uri string
---@return string
local function path_of(uri)
  return buffers.real_path(vim.uri_to_fname(uri))
end

local function announce()
  vim.api.nvim_exec_autocmds("User", { pattern = "PerchChanges", modeline = false })
end

--- Keeps a file's hunks and marks them. If the user has typed since, the old marks stay, which
--- have followed the text.
---@param file perch.PendingFile
---@return boolean fits
local function take(file)
  local path, spots = path_of(file.uri), {}
  local buf, known = buffers.find(path), files[path]
  files[path] = file.hunks[1] and file or nil
  if not buf or (ticks[buf] == vim.b[buf].changedtick and vim.deep_equal(known, file)) then
    return true
  end
  for _, hunk in ipairs(file.hunks) do
    if not hunk.whole then
      local first = hunk.range.start.line + math.min(hunk.range.start.character, 1)
      local stop = first + #render.lines(hunk, "new")
      table.insert(spots, { hunk = hunk, first = first, stop = stop, buffer_side = "new" })
    end
  end
  local fits = not spots[1] or file.version == documents.version(buf)
  if fits then
    marks.set(buf, LAYER, spots)
    ticks[buf] = vim.b[buf].changedtick
  end
  return fits
end

--- Asks for a file's hunks as they fit its buffer now. Typing meanwhile leads here again.
---@param uri string
local function ask(uri)
  client.request("perch/changes/list", { uri = uri }, function(problem, result)
    if not problem then
      documents.flush()
      take(result.files[1] or { uri = uri, hunks = {} })
      announce()
    end
  end)
end

--- Handles `perch/changes/update`.
---@param params { files: perch.PendingFile[] }
function M.update(params)
  documents.flush()
  for _, file in ipairs(params.files) do
    if not take(file) and client.get() then
      ask(file.uri)
    end
  end
  announce()
end

--- Forgets every hunk. The server keeps them.
function M.clear()
  files = {}
  for _, buf in ipairs(marks.buffers(LAYER)) do
    marks.set(buf, LAYER, {})
  end
  announce()
end

--- Fetches all hunks, starting the server if need be.
---@param done? fun(problem?: string)
function M.fetch(done)
  client.request("perch/changes/list", {}, function(problem, result)
    if not problem then
      local gone = vim.tbl_extend("force", {}, files)
      for _, file in ipairs(result.files) do
        gone[path_of(file.uri)] = nil
      end
      for _, file in pairs(gone) do
        table.insert(result.files, { uri = file.uri, hunks = {} })
      end
      M.update(result)
    end
    if done then
      done(problem)
    end
  end)
end

--- Follows a buffer that the server has just been told of. The server is silent if no hunk moved,
--- but a reload or a formatter displaces the marks even then.
---@param buf integer
function M.on_buffer_synced(buf)
  if not (next(files) and documents.is_file(buf)) then
    return
  end
  local file = files[path_of(vim.uri_from_bufnr(buf))]
  if file then
    ask(file.uri)
  elseif vim.list_contains(marks.buffers(LAYER), buf) then
    marks.set(buf, LAYER, {}) -- it has another name now
  end
end

--- The files that have hunks, by path.
---@return perch.PendingFile[]
function M.files()
  local sorted = {}
  for _, file in vim.spairs(files) do
    table.insert(sorted, file)
  end
  return sorted
end

return M
