--- Tracks the edits that await permission: marks their hunks, and records which ones are accepted.
local buffers = require("perch.editor.buffers")
local chats = require("perch.chats")
local cmdwin = require("perch.editor.cmdwin")
local marks = require("perch.review.marks")
local preview = require("perch.review.preview")
local render = require("perch.review.render")

local M = {}

---@class perch.Proposal
---@field prompt perch.Prompt
---@field files perch.ProposedFile[] those that have hunks
---@field hunks perch.Hunk[]
---@field accepted table<string, boolean> by hunk id, once decided; replaced on every change
---@field reasons table<string, string> by hunk
---@field arrived_at integer by `vim.uv.now()`

---@type table<string, perch.Proposal> by prompt
local proposals = {}

---@type table<boolean, perch.Chunk>
M.NOTES = { [true] = { " ✓ taken", "PerchOk" }, [false] = { " ⊘ skipped", "PerchWarning" } }

local function emit_changes()
  vim.api.nvim_exec_autocmds("User", { pattern = "PerchChanges", modeline = false })
end

--- Returns the row nearest to `row` at which the buffer has the wanted lines. The buffer may have
--- changed since the server read it.
---@param lines string[] the buffer's
---@param wanted string[]
---@param row integer
---@return integer?
local function locate(lines, wanted, row)
  for distance = 0, math.max(#lines, row) do
    for _, first in ipairs({ row + distance, row - distance }) do
      local matches = first >= 0 and first + #wanted <= #lines
      for number = 1, matches and #wanted or 0 do
        matches = matches and lines[first + number]:gsub("\r$", "") == wanted[number]
      end
      if matches then
        return first
      end
    end
  end
end

--- Returns the lines of a file that its diff shows, by row.
---@param diff string
---@return table<integer, string>
local function old_lines(diff)
  local found, row = {}, 0
  for line in vim.gsplit(diff, "\n") do
    local first = tonumber(line:match("^@@ %-(%d+)"))
    if first then
      row = first - 1
    elseif line:find("^[ -]") then
      found[row], row = line:sub(2), row + 1
    end
  end
  return found
end

--- Locates a hunk by its lines and their neighbours. An insertion has only the neighbours.
---@param lines string[] the buffer's
---@param wanted string[]
---@param row integer
---@param known table<integer, string> the lines around it when it was proposed
---@return integer?
local function locate_in_context(lines, wanted, row, known)
  for _, context in ipairs({ { 2, 2 }, { 2, 0 }, { 0, 2 }, { 0, 0 } }) do
    local run, above = vim.list_slice(wanted), 0
    while above < context[1] and known[row - above - 1] do
      table.insert(run, 1, known[row - above - 1])
      above = above + 1
    end
    for below = 0, context[2] - 1 do
      run[#run + 1] = known[row + #wanted + below]
    end
    local first = locate(lines, run, row - above)
    if first then
      return first + above
    end
  end
end

---@param region perch.HunkRegion
local function show_decision(region)
  local accepted = region.proposal.accepted[region.hunk.hunkId]
  region.note, region.hidden = M.NOTES[accepted], accepted == false
end

---@param proposal perch.Proposal
---@param file perch.ProposedFile
---@param buf integer
---@param buffer_side "old"|"new"
local function mark(proposal, file, buf, buffer_side)
  local lines, regions = vim.api.nvim_buf_get_lines(buf, 0, -1, true), {}
  if vim.endswith(file.path, ".ipynb") and buffer_side == "old" then
    return -- the buffer has JSON, and the hunks are in cells, which the card shows
  end
  local known = buffer_side == "old" and old_lines(file.diff) or {}
  for _, hunk in ipairs(file.hunks) do
    local wanted, start = render.lines(hunk, buffer_side), hunk.range.start
    local row = start.line + math.min(start.character, 1)
    local first = not hunk.whole and locate_in_context(lines, wanted, row, known)
    if first then
      local region = {
        hunk = hunk,
        first = first,
        stop = first + #wanted,
        buffer_side = buffer_side,
        proposal = proposal,
      }
      show_decision(region)
      table.insert(regions, region)
    end
  end
  marks.set(buf, proposal.prompt.promptId, regions)
end

--- Marks the proposal's files that are loaded and have no marks yet.
---@param proposal perch.Proposal
local function mark_loaded(proposal)
  local done = marks.buffers(proposal.prompt.promptId)
  for _, file in ipairs(proposal.files) do
    local buf = buffers.find(vim.uri_to_fname(file.uri))
    if buf and not file.fileId and not vim.list_contains(done, buf) then
      mark(proposal, file, buf, "old")
    end
  end
end

--- Returns the buffer that shows a file's proposed hunks, loading or creating it if needed.
---@param proposal perch.Proposal
---@param file perch.ProposedFile
---@return integer
function M.buffer(proposal, file)
  local path = vim.uri_to_fname(file.uri)
  if file.change == "create" and not file.fileId and not buffers.find(path) then
    local buf =
      preview.new_file_buffer(proposal.prompt.promptId, file, render.lines(file.hunks[1], "new"))
    mark(proposal, file, buf, "new")
    return buf
  end
  local buf = buffers.load(path)
  mark_loaded(proposal)
  return buf
end

---@param prompt perch.Prompt
---@return perch.Proposal?
local function new_proposal(prompt)
  local proposal = {
    prompt = prompt,
    files = {},
    hunks = {},
    accepted = {},
    reasons = {},
    arrived_at = vim.uv.now(),
  }
  for _, file in ipairs(prompt.files or {}) do
    if file.fileId and prompt.files[2] then -- so that it can be skipped like a hunk
      local top = { line = 0, character = 0 }
      local range = { start = top, ["end"] = top }
      file.hunks =
        { { hunkId = file.fileId, range = range, oldText = "", newText = "", whole = true } }
    end
    if (file.hunks or {})[1] then
      table.insert(proposal.files, file)
      vim.list_extend(proposal.hunks, file.hunks)
    end
  end
  return proposal.files[1] and proposal or nil
end

--- Updates the proposals and their marks to match the unanswered prompts.
function M.sync()
  local before = proposals
  proposals = {}
  for _, chat in ipairs(chats.waiting()) do
    for _, prompt in ipairs(chat.prompts) do
      proposals[prompt.promptId] = before[prompt.promptId] or new_proposal(prompt)
    end
  end
  for id in pairs(before) do
    if not proposals[id] then
      for _, buf in ipairs(marks.buffers(id)) do
        marks.set(buf, id, {})
      end
      cmdwin.when_closed(function()
        preview.close(id)
      end)
    end
  end
  for _, proposal in pairs(proposals) do
    mark_loaded(proposal)
  end
  if not vim.deep_equal(vim.tbl_keys(before), vim.tbl_keys(proposals)) then
    emit_changes()
  end
end

---@param prompt? perch.Prompt
---@return perch.Proposal?
function M.of(prompt)
  return prompt and proposals[prompt.promptId]
end

---@return perch.Proposal[]
function M.all()
  return vim.tbl_values(proposals)
end

--- Brings a prompt's first hunk into view, without moving the cursor.
---@param prompt? perch.Prompt
function M.reveal(prompt)
  local proposal = M.of(prompt)
  if not (prompt and proposal) then
    return
  end
  local first = vim.iter(proposal.files):find(function(file)
    return not file.fileId and not vim.endswith(file.path, ".ipynb")
  end)
  local buf = vim.iter(marks.buffers(prompt.promptId)):find(function(marked)
    return vim.fn.bufwinid(marked) ~= -1
  end) or first and M.buffer(proposal, first)
  if not buf then
    return
  end
  local region = vim.iter(marks.regions(buf)):find(function(other)
    return other.proposal == proposal
  end)
  if region then
    preview.show(prompt.promptId, buf, (marks.lines(buf, region)))
    marks.draw(buf)
  end
end

--- Records the user's decision on some hunks, and redraws them.
---@param proposal perch.Proposal
---@param hunks perch.Hunk[]
---@param accepted? boolean nil makes them undecided
---@param reason? string
function M.decide(proposal, hunks, accepted, reason)
  proposal.accepted = vim.deepcopy(proposal.accepted)
  for _, hunk in ipairs(hunks) do
    proposal.accepted[hunk.hunkId], proposal.reasons[hunk.hunkId] = accepted, reason
  end
  for _, buf in ipairs(marks.buffers(proposal.prompt.promptId)) do
    for _, region in ipairs(marks.regions(buf)) do
      if region.proposal == proposal then
        show_decision(region)
      end
    end
    marks.draw(buf)
  end
  emit_changes()
end

--- Toggles whether a hunk is skipped.
---@param proposal perch.Proposal
---@param hunk perch.Hunk
function M.toggle(proposal, hunk)
  if proposal.accepted[hunk.hunkId] == false then
    M.decide(proposal, { hunk }, nil)
  else
    M.decide(proposal, { hunk }, false)
  end
end

---@param proposal perch.Proposal
---@return perch.Hunk[]
function M.undecided(proposal)
  return vim.tbl_filter(function(hunk)
    return proposal.accepted[hunk.hunkId] == nil
  end, proposal.hunks)
end

---@param proposal perch.Proposal
---@return integer
function M.count_taken(proposal)
  return #vim.tbl_filter(function(hunk)
    return proposal.accepted[hunk.hunkId] ~= false
  end, proposal.hunks)
end

--- Returns the answer to the prompt that allows every hunk which wasn't skipped.
---@param proposal perch.Proposal
---@return { decision: string, hunkIds?: string[], skipFileIds?: string[], feedback?: string }
function M.answer(proposal)
  local ids, skipped_files, reasons, taken = {}, {}, {}, M.count_taken(proposal)
  for _, hunk in ipairs(proposal.hunks) do
    local reason = proposal.reasons[hunk.hunkId]
    local is_taken = proposal.accepted[hunk.hunkId] ~= false
    if is_taken and not hunk.whole then
      table.insert(ids, hunk.hunkId)
    elseif hunk.whole and not is_taken then
      table.insert(skipped_files, hunk.hunkId)
    end
    if reason and not vim.list_contains(reasons, reason) then
      table.insert(reasons, reason)
    end
  end
  return {
    decision = taken > 0 and "allowOnce" or "reject",
    hunkIds = taken > 0 and taken < #proposal.hunks and ids or nil,
    skipFileIds = taken > 0 and skipped_files[1] and skipped_files or nil,
    feedback = reasons[1] and table.concat(reasons, "\n"),
  }
end

--- Marks a buffer's hunks again if a reload or a formatter has left their marks on other text.
---@param buf integer
local function realign(buf)
  for _, region in ipairs(marks.regions(buf)) do
    local lines = vim.api.nvim_buf_get_lines(buf, region.first, region.stop, true)
    if
      region.proposal and not vim.deep_equal(lines, render.lines(region.hunk, region.buffer_side))
    then
      marks.set(buf, region.proposal.prompt.promptId, {})
    end
  end
  M.sync()
end

local group = vim.api.nvim_create_augroup("perch.proposals", {})
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "PerchUpdate",
  nested = true,
  callback = M.sync,
})
vim.api.nvim_create_autocmd(
  { "BufReadPost", "BufNewFile", "BufWritePost", "FileChangedShellPost" },
  {
    group = group,
    callback = vim.schedule_wrap(function(event)
      realign(event.buf)
    end),
  }
)

return M
