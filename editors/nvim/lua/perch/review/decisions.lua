--- Accepting and rejecting, from a file or from the quickfix list.
local client = require("perch.client")
local documents = require("perch.editor.documents")
local marks = require("perch.review.marks")
local notify = require("perch.notify")
local prompts = require("perch.prompts")
local proposals = require("perch.review.proposals")
local quickfix = require("perch.review.quickfix")

local M = {}

---@alias perch.Scope "hunk"|"file"|"all"

--- Decides on proposed hunks. The prompt is answered once none is left undecided.
---@param proposal perch.Proposal
---@param hunks perch.Hunk[]
---@param taken boolean
---@param reason? string
local function decide(proposal, hunks, taken, reason)
  if taken and vim.uv.now() - proposal.arrived_at < prompts.ANSWER_DELAY_MS then
    return notify.problem("That edit has only just been proposed. Look at it first.")
  end
  proposals.decide(proposal, hunks, taken, reason)
  if not proposals.undecided(proposal)[1] then
    prompts.answer(proposal.prompt, proposals.answer(proposal))
  end
end

--- Sends requests one after the other, up to the first that fails.
---@param verdict "accept"|"reject"
---@param targets { uri?: string, hunkId?: string }[]
---@param reason? string
local function request(verdict, targets, reason)
  local params = table.remove(targets, 1)
  if params then
    params.feedback = verdict == "reject" and reason or nil
    client.request("perch/changes/" .. verdict, params, function(problem)
      if problem then
        return notify.problem(problem)
      end
      request(verdict, targets, reason)
    end)
  end
end

--- The undecided hunks of a proposal, in the file that `hunk` is in or in all.
---@param proposal perch.Proposal
---@param hunk perch.Hunk
---@param scope perch.Scope
---@return perch.Hunk[]
local function rest_of(proposal, hunk, scope)
  local file = vim.iter(proposal.files):find(function(other)
    return vim.list_contains(other.hunks, hunk)
  end)
  return vim.tbl_filter(function(other)
    return scope == "all" or vim.list_contains(file.hunks, other)
  end, proposals.undecided(proposal))
end

--- Chooses the hunks now, and returns what gives the verdict on them.
---@param verdict "accept"|"reject"
---@param scope perch.Scope
---@param lines? perch.Lines
---@return fun(reason?: string)?
local function aim(verdict, scope, lines)
  local buf, cursor = vim.api.nvim_get_current_buf(), { vim.fn.line("."), vim.fn.line(".") }
  local listed = quickfix.in_lines(lines or cursor)
  local chosen = listed
    or marks.in_lines(buf, scope == "hunk" and (lines or cursor) or { 1, math.huge })
  if scope == "hunk" and not lines then
    chosen = { chosen[1] }
  end
  local proposal = chosen[1] and chosen[1].proposal
  local hunks = vim.iter(chosen):fold({}, function(found, one)
    return one.proposal == proposal and vim.list_extend(found, { one.hunk }) or found
  end)
  if proposal then
    hunks = scope == "hunk" and hunks or rest_of(proposal, hunks[1], scope)
    return function(reason)
      decide(proposal, hunks, verdict == "accept", reason)
    end
  end

  local uri = listed and listed[1] and listed[1].file.uri
    or documents.is_file(buf) and vim.uri_from_bufnr(buf)
  local targets = scope == "all" and { {} }
    or scope == "file" and { uri and { uri = uri } or nil }
    or vim.tbl_map(function(hunk)
      return { hunkId = hunk.hunkId }
    end, hunks)
  if not targets[1] then
    return notify.problem("There is no hunk here. :Perch review lists them.")
  end
  return function(reason)
    request(verdict, targets, reason)
  end
end

---@param verdict "accept"|"reject"
---@param scope perch.Scope
---@param reason? string
---@param lines? perch.Lines
function M.apply(verdict, scope, reason, lines)
  local act = aim(verdict, scope, lines)
  if act then
    act(reason)
  end
end

--- Rejects the hunk under the cursor, or those on some lines, after asking why.
---@param lines? perch.Lines
function M.reject_with_reason(lines)
  local act = aim("reject", "hunk", lines)
  if act then
    vim.ui.input({ prompt = "Why not? " }, function(reason)
      if reason then
        act(reason:find("%S") and reason or nil)
      end
    end)
  end
end

return M
