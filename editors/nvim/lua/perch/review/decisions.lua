--- Accepts and rejects hunks, from a file's buffer or from the quickfix list.
local client = require("perch.client")
local documents = require("perch.editor.documents")
local inline = require("perch.inline.edits")
local marks = require("perch.review.marks")
local notify = require("perch.notify")
local prompts = require("perch.prompts")
local proposals = require("perch.review.proposals")
local quickfix = require("perch.review.quickfix")

local M = {}

---@alias perch.Scope "hunk"|"file"|"all"

--- Accepts or skips proposed hunks, and answers the prompt once none is left undecided.
---@param proposal perch.Proposal
---@param hunks perch.Hunk[]
---@param accepted boolean
---@param reason? string
local function decide(proposal, hunks, accepted, reason)
  if accepted and vim.uv.now() - proposal.arrived_at < prompts.ANSWER_DELAY_MS then
    return notify.problem("That edit has only just been proposed. Look at it first.")
  end
  proposals.decide(proposal, hunks, accepted, reason)
  if not proposals.undecided(proposal)[1] then
    prompts.answer(proposal.prompt, proposals.answer(proposal))
  end
end

local CHOICES = {
  { "discard", "Restore the old text, and drop my changes there" },
  { "merge", "Restore the old text around my lines" },
  { "keep", "Keep it as it is, and stop listing it" },
}

--- Sends one request for each target, in order, and stops at the first failure. In a conflict,
--- the user chooses.
---@param decision "accept"|"reject"
---@param targets table[] the params of each
---@param reason? string
local function request(decision, targets, reason)
  local params = table.remove(targets, 1)
  if params then
    params.feedback = decision == "reject" and reason or nil
    client.request("perch/changes/" .. decision, params, function(problem, facts)
      if not problem then
        return request(decision, targets, reason)
      elseif params.onConflict or not (facts and facts.canDiscard) then
        return notify.problem(problem)
      end
      local function label(choice)
        return choice[2]
      end
      vim.ui.select(CHOICES, { prompt = problem, format_item = label }, function(choice)
        if choice then
          params.onConflict = choice[1]
          request(decision, vim.list_extend({ params }, targets), reason)
        end
      end)
    end)
  end
end

--- Handles `perch/changes/rejected`.
---@param params { text: string }
function M.announce_reject(params)
  notify.background(params.text .. " :Perch undo-reject takes it back.")
end

function M.undo_reject()
  client.request("perch/changes/undo", {}, function(problem, result)
    if problem then
      return notify.problem(problem)
    end
    notify.background(result.text)
  end)
end

--- Returns a proposal's undecided hunks: those in the same file as `hunk`, or all of them.
---@param proposal perch.Proposal
---@param hunk perch.Hunk
---@param scope perch.Scope
---@return perch.Hunk[]
local function undecided_in_scope(proposal, hunk, scope)
  local file = vim.iter(proposal.files):find(function(other)
    return vim.list_contains(other.hunks, hunk)
  end)
  return vim.tbl_filter(function(other)
    return scope == "all" or vim.list_contains(file.hunks, other)
  end, proposals.undecided(proposal))
end

--- Selects the hunks now, and returns a function that accepts or rejects them later.
---@param decision "accept"|"reject"
---@param scope perch.Scope
---@param lines? perch.Lines
---@return fun(reason?: string)?
local function prepare(decision, scope, lines)
  local buf, cursor = vim.api.nvim_get_current_buf(), { vim.fn.line("."), vim.fn.line(".") }
  local listed = quickfix.in_lines(lines or cursor)
  local chosen = listed
    or marks.in_lines(buf, scope == "hunk" and (lines or cursor) or { 1, math.huge })
  if scope == "hunk" and not lines then
    -- An inline edit leaves the cursor where it was, which is often beside its hunk.
    local beside = not chosen[1] and inline.only_hunk(buf, cursor[1])
    chosen = { (beside and marks.in_lines(buf, beside) or chosen)[1] }
  end
  local proposal = chosen[1] and chosen[1].proposal
  local hunks = vim.iter(chosen):fold({}, function(found, entry)
    return entry.proposal == proposal and vim.list_extend(found, { entry.hunk }) or found
  end)
  if proposal then
    hunks = scope == "hunk" and hunks or undecided_in_scope(proposal, hunks[1], scope)
    return function(reason)
      decide(proposal, hunks, decision == "accept", reason)
    end
  end

  local uri = listed and listed[1] and listed[1].file.uri
    or documents.is_file(buf) and vim.uri_from_bufnr(buf)
  local narrowed = listed and quickfix.scope() or {}
  local targets = scope == "all" and { narrowed }
    or scope == "file" and { uri and vim.tbl_extend("force", narrowed, { uri = uri }) or nil }
    or vim.tbl_map(function(hunk)
      return { hunkId = hunk.hunkId }
    end, hunks)
  if not targets[1] then
    return notify.problem("There is no hunk here. :Perch review lists them.")
  end
  return function(reason)
    request(decision, targets, reason)
  end
end

--- Accepts or rejects the hunk under the cursor, those on some lines, a file's, or all of them.
---@param decision "accept"|"reject"
---@param scope perch.Scope
---@param reason? string
---@param lines? perch.Lines
function M.apply(decision, scope, reason, lines)
  local act = prepare(decision, scope, lines)
  if act then
    act(reason)
  end
end

--- Rejects the hunk under the cursor, or those on some lines, after asking why.
---@param lines? perch.Lines
function M.reject_with_reason(lines)
  local act = prepare("reject", "hunk", lines)
  if act then
    vim.ui.input({ prompt = "Why not? " }, function(reason)
      if reason then
        act(reason:find("%S") and reason or nil)
      end
    end)
  end
end

return M
