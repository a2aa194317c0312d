--- Tracks the hunks that were applied and await review. Every change fires `User PerchChanges`.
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

local function emit_changes()
  vim.api.nvim_exec_autocmds("User", { pattern = "PerchChanges", modeline = false })
end

--- Stores a file's hunks, and marks them in its buffer. If they are for an older version of the
--- buffer, the existing marks stay, since those have moved with the text.
---@param file perch.PendingFile
---@return boolean is_current false if the hunks are for an older version of the buffer
local function store(file)
  local path, regions = path_of(file.uri), {}
  local buf, known = buffers.find(path), files[path]
  files[path] = file.hunks[1] and file or nil
  if not buf or (ticks[buf] == vim.b[buf].changedtick and vim.deep_equal(known, file)) then
    return true
  end
  for _, hunk in ipairs(file.hunks) do
    if not hunk.whole then
      local first = hunk.range.start.line + math.min(hunk.range.start.character, 1)
      local stop = first + #render.lines(hunk, "new")
      local note = hunk.caution and { " " .. hunk.caution, "PerchWarning" }
      table.insert(
        regions,
        { hunk = hunk, first = first, stop = stop, buffer_side = "new", note = note }
      )
    end
  end
  local is_current = not regions[1] or file.version == documents.version(buf)
  if is_current then
    marks.set(buf, LAYER, regions)
    ticks[buf] = vim.b[buf].changedtick
  end
  return is_current
end

--- Requests one file's hunks for its current text. Typing meanwhile causes another request.
---@param uri string
local function fetch_file(uri)
  client.request("perch/changes/list", { uri = uri }, function(problem, result)
    if not problem then
      documents.flush()
      store(result.files[1] or { uri = uri, hunks = {} })
      emit_changes()
    end
  end)
end

--- Handles `perch/changes/update`.
---@param params { files: perch.PendingFile[] }
function M.update(params)
  documents.flush()
  for _, file in ipairs(params.files) do
    if not store(file) and client.get() then
      fetch_file(file.uri)
    end
  end
  emit_changes()
end

--- Removes every hunk from the editor. The server still has them.
function M.clear()
  files = {}
  for _, buf in ipairs(marks.buffers(LAYER)) do
    marks.set(buf, LAYER, {})
  end
  emit_changes()
end

--- Fetches all hunks, starting the server if needed.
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

--- Refetches a buffer's hunks after its text was sent. The server sends no update if no hunk moved,
--- but a reload or a formatter displaces the extmarks even then.
---@param buf integer
function M.on_buffer_synced(buf)
  if not (next(files) and documents.is_file(buf)) then
    return
  end
  local file = files[path_of(vim.uri_from_bufnr(buf))]
  if file then
    fetch_file(file.uri)
  elseif vim.list_contains(marks.buffers(LAYER), buf) then
    marks.set(buf, LAYER, {}) -- the buffer was renamed
  end
end

--- Returns the files that have hunks, sorted by path, with the folders last.
---@return perch.PendingFile[]
function M.files()
  local sorted = vim.tbl_values(files)
  table.sort(sorted, function(a, b)
    if (a.count == nil) ~= (b.count == nil) then
      return a.count == nil
    end
    return a.path < b.path
  end)
  return sorted
end

return M
