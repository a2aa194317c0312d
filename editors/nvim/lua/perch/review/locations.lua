--- Lists the proposed and pending hunks of all files, and jumps between them.
local buffers = require("perch.editor.buffers")
local format = require("perch.ui.format")
local marks = require("perch.review.marks")
local notify = require("perch.notify")
local pending = require("perch.review.pending")
local proposals = require("perch.review.proposals")
local render = require("perch.review.render")
local windows = require("perch.ui.windows")

local M = {}

local VERBS = { delete = "deleted", edit = "changed" }

---@class perch.HunkLocation
---@field file perch.PendingFile|perch.ProposedFile
---@field hunk perch.Hunk
---@field line integer 1-based
---@field buf? integer its buffer, if that is loaded
---@field proposal? perch.Proposal

--- Returns every hunk by path and line. Proposed hunks come first, since they block a turn.
---@return perch.HunkLocation[]
function M.all()
  local marked, locations = {}, {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    for _, region in ipairs(marks.regions(buf)) do
      local key = region.proposal and region.hunk or region.hunk.hunkId
      marked[key] = { buf = buf, line = (marks.lines(buf, region)) }
    end
  end
  ---@param files (perch.PendingFile|perch.ProposedFile)[]
  ---@param proposal? perch.Proposal
  local function add(files, proposal)
    for _, file in ipairs(files) do
      local buf = buffers.find(vim.uri_to_fname(file.uri))
      for _, hunk in ipairs(file.hunks) do
        local location = marked[proposal and hunk or hunk.hunkId]
          or { buf = buf, line = hunk.whole and 1 or hunk.range.start.line + 1 }
        location.file, location.hunk, location.proposal = file, hunk, proposal
        table.insert(locations, location)
      end
    end
  end
  for _, proposal in ipairs(proposals.all()) do
    add(proposal.files, proposal)
  end
  add(pending.files())
  return locations
end

--- Returns a one-line summary of a hunk.
---@param location perch.HunkLocation
---@return string
function M.describe(location)
  local file, hunk = location.file, location.hunk
  if hunk.whole and not hunk.cell then
    local what = file.destination and ("%s to %s"):format(file.change, file.destination)
      or file.change == "move" and "moved from " .. vim.fn.fnamemodify(file.source, ":.")
      or VERBS[file.change]
      or "created"
    local size = file.count and ("a folder of %d files"):format(file.count)
    return format.join(location.proposal and "proposed", what, size, file.note, hunk.caution)
  end
  local old, new = render.lines(hunk, "old"), render.lines(hunk, "new")
  local first_text = vim.iter({ new, old }):flatten():find(function(line)
    return line:find("%S") ~= nil
  end)
  local state = location.proposal and "proposed: "
    or hunk.cell and ("cell %d: "):format(hunk.cell + 1)
    or hunk.conflicts and ("conflict at line %d: "):format(hunk.conflicts[1] + 1)
    or hunk.caution and "maybe not Perch's: "
    or hunk.rewritten and "rewritten: "
    or file.change == "create" and "created: "
  return ("%s+%d -%d %s"):format(state or "", #new, #old, vim.trim(first_text or ""))
end

---@param location perch.HunkLocation
function M.visit(location)
  local buf = location.proposal
      and proposals.buffer(location.proposal, location.file --[[@as perch.ProposedFile]])
    or buffers.load(vim.uri_to_fname(location.file.uri))
  windows.open_buffer(buf, location.line)
end

--- Returns the index of the first location after the cursor, or of the last one before it.
---@param locations perch.HunkLocation[]
---@param step 1|-1
---@return integer index 0 or `#locations + 1` if the search passes an end
local function beyond_cursor(locations, step)
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  local from, to, last_here = 1, #locations, nil
  if step < 0 then
    from, to = to, from
  end
  for index = from, to, step do
    if locations[index].buf == buf and (locations[index].line - line) * step > 0 then
      return index
    end
    last_here = locations[index].buf == buf and index or last_here
  end
  return last_here and last_here + step or from
end

--- Jumps to the next or previous hunk, across files, wrapping around at the ends.
---@param step 1|-1
function M.go(step)
  local count = vim.v.count1
  pending.fetch(function(problem)
    local all = M.all()
    local has_proposed = all[1] and all[1].proposal ~= nil
    local locations = vim.tbl_filter(function(location)
      return not location.hunk.whole and (location.proposal ~= nil) == has_proposed
    end, all)
    if not locations[1] then
      local rest = all[1] and "Only whole files are left to review. See :Perch review."
      return notify.problem(problem or rest or "There is nothing to review.")
    end
    M.visit(locations[(beyond_cursor(locations, step) + (count - 1) * step - 1) % #locations + 1])
  end)
end

return M
