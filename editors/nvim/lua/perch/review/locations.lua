--- Every hunk of every file, proposed or pending, and going from one to the next.
local buffers = require("perch.editor.buffers")
local marks = require("perch.review.marks")
local notify = require("perch.notify")
local pending = require("perch.review.pending")
local proposals = require("perch.review.proposals")
local render = require("perch.review.render")
local windows = require("perch.ui.windows")

local M = {}

---@class perch.HunkLocation
---@field file perch.PendingFile|perch.ProposedFile
---@field hunk perch.Hunk
---@field line integer 1-based
---@field buf? integer its buffer, if that is loaded
---@field proposal? perch.Proposal

--- By path and line. The proposed hunks come first, since a turn waits for them.
---@return perch.HunkLocation[]
function M.all()
  local marked, places = {}, {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    for _, spot in ipairs(marks.regions(buf)) do
      local key = spot.proposal and spot.hunk or spot.hunk.hunkId
      marked[key] = { buf = buf, line = (marks.lines(buf, spot)) }
    end
  end
  ---@param files (perch.PendingFile|perch.ProposedFile)[]
  ---@param proposal? perch.Proposal
  local function add(files, proposal)
    for _, file in ipairs(files) do
      local buf = buffers.find(vim.uri_to_fname(file.uri))
      for _, hunk in ipairs(file.hunks) do
        local place = marked[proposal and hunk or hunk.hunkId]
          or { buf = buf, line = hunk.whole and 1 or hunk.range.start.line + 1 }
        place.file, place.hunk, place.proposal = file, hunk, proposal
        table.insert(places, place)
      end
    end
  end
  for _, proposal in ipairs(proposals.all()) do
    add(proposal.files, proposal)
  end
  add(pending.files())
  return places
end

--- A hunk in one line.
---@param place perch.HunkLocation
---@return string
function M.describe(place)
  local file, hunk = place.file, place.hunk
  if hunk.whole then
    return file.change == "delete" and "deleted"
      or file.change == "move" and "moved from " .. vim.fn.fnamemodify(file.source, ":.")
      or "created"
  end
  local old, new = render.lines(hunk, "old"), render.lines(hunk, "new")
  local words = vim.iter({ new, old }):flatten():find(function(line)
    return line:find("%S") ~= nil
  end)
  local state = place.proposal and "proposed: "
    or hunk.rewritten and "rewritten: "
    or file.change == "create" and "created: "
  return ("%s+%d -%d %s"):format(state or "", #new, #old, vim.trim(words or ""))
end

---@param place perch.HunkLocation
function M.visit(place)
  local buf = place.proposal
      and proposals.buffer(place.proposal, place.file --[[@as perch.ProposedFile]])
    or buffers.load(vim.uri_to_fname(place.file.uri))
  windows.open_buffer(buf, place.line)
end

--- The place after the cursor in `places`, or before it.
---@param places perch.HunkLocation[]
---@param step 1|-1
---@return integer index which may be one off either end
local function beyond_cursor(places, step)
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  local from, to, last_here = 1, #places, nil
  if step < 0 then
    from, to = to, from
  end
  for index = from, to, step do
    if places[index].buf == buf and (places[index].line - line) * step > 0 then
      return index
    end
    last_here = places[index].buf == buf and index or last_here
  end
  return last_here and last_here + step or from
end

--- Goes to the next hunk or the previous one, into other files and round the ends.
---@param step 1|-1
function M.go(step)
  local count = vim.v.count1
  pending.fetch(function(problem)
    local all = M.all()
    local waiting = all[1] and all[1].proposal ~= nil
    local places = vim.tbl_filter(function(place)
      return not place.hunk.whole and (place.proposal ~= nil) == waiting
    end, all)
    if not places[1] then
      local rest = all[1] and "Only whole files are left to review. See :Perch review."
      return notify.problem(problem or rest or "There is nothing to review.")
    end
    M.visit(places[(beyond_cursor(places, step) + (count - 1) * step - 1) % #places + 1])
  end)
end

return M
