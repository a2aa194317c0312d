--- Renders a permission request, a plan or a question as a card that lists its answer keys.
local block = require("perch.ui.block")
local cards = require("perch.ui.cards")
local plan_editor = require("perch.ui.plan_editor")
local prompts = require("perch.prompts")
local proposals = require("perch.review.proposals")
local render = require("perch.review.render")

local M = {}

local RISK_HIGHLIGHTS = { low = "PerchOk", medium = "PerchWarning" }
-- The tool kinds whose `command` is a shell command. For others it is code, a URL or arguments.
local SHELL_KINDS = { shell = true, background = true }

--- Adds a file's hunks with their numbers, so that the user can skip single ones.
---@param card perch.Block
---@param proposal perch.Proposal
---@param file perch.ProposedFile
local function add_hunks(card, proposal, file)
  for number, hunk in ipairs(proposal.hunks) do
    if vim.list_contains(file.hunks, hunk) then
      local target, accepted = { uri = file.uri, hunk = hunk }, proposal.accepted[hunk.hunkId]
      card:add({
        { ("  %d"):format(number), number <= 9 and "PerchKey" or "PerchDim" },
        {
          hunk.whole and "  all of it" or ("  line %d"):format(hunk.range.start.line + 1),
          "PerchDim",
        },
        proposals.NOTES[accepted],
      }, target)
      for _, side in ipairs(accepted == false and {} or { "old", "new" }) do
        for _, line in ipairs(render.lines(hunk, side)) do
          card:add({ { side == "old" and "  -" or "  +" }, { line } }, target)
          card:highlight_line(side == "old" and "PerchDiffDelete" or "PerchDiffAdd")
        end
      end
    end
  end
end

---@param card perch.Block
---@param prompt perch.Prompt
local function permission(card, prompt)
  local command = block.split(prompt.command)
  card:add({
    { ("  %s risk"):format(prompt.risk), RISK_HIGHLIGHTS[prompt.risk] or "PerchError" },
    -- Show the line count, since blank lines could push the end of a command out of sight.
    { #command > 1 and (" · %d lines"):format(#command) or "", "PerchWarning" },
    { prompt.reason and " · " .. prompt.reason or "", "PerchDim" },
  })
  for number, line in ipairs(command) do
    local prefix = number == 1 and SHELL_KINDS[prompt.toolKind] and "  $ " or "  > "
    card:add({ { prefix, "PerchDim" }, { line, "PerchCommand" } })
  end
  local proposal = proposals.of(prompt)
  for _, file in ipairs(prompt.files or {}) do
    card.uri = card.uri or file.uri
    card:add({
      { ("  %s "):format(file.change), "PerchDim" },
      { file.path .. (file.destination and " → " .. file.destination or ""), "PerchPath" },
    }, { uri = file.uri })
    if proposal and proposal.hunks[2] and vim.list_contains(proposal.files, file) then
      add_hunks(card, proposal, file)
      card:diff(file.fileId and file.diff, file.uri, "-") -- the files of a deleted folder
    else
      card:diff(file.diff, file.uri, "-")
    end
  end
  if prompt.saves and prompt.saves[1] then
    local text = "Saves your unsaved changes first: " .. table.concat(prompt.saves, ", ")
    card:add({ { "  " .. text, "PerchWarning" } })
  end
end

---@param prompt perch.Prompt
---@param count integer how many prompts wait in the chat
---@param keys_enabled boolean whether its keys work yet
---@return perch.Block
function M.make(prompt, count, keys_enabled)
  local card = block.new()
  local edited = plan_editor.edited(prompt)
  local plan = edited or prompt.plan
  local title = plan and "Plan: " .. plan.title
    or prompt.question and "Question"
    or SHELL_KINDS[prompt.toolKind] and "Run this command?"
    or prompt.title
  card:add({
    { "? ", "PerchWarning" },
    { prompt.helper and prompt.helper .. " asks: " or "", "PerchWarning" },
    { title, "PerchTitle" },
    { edited and " · edited" or "", "PerchWarning" },
    { count > 1 and (" · 1 of %d"):format(count) or "", "PerchDim" },
  })
  card:highlight_line("PerchCard")
  if prompt.kind == "permission" then
    permission(card, prompt)
  elseif prompt.kind == "plan" then
    cards.add_steps(card, assert(plan).steps)
  else
    card:paragraph({ "  " }, prompt.question)
    for _, option in ipairs(vim.list_slice(prompt.options or {}, 10)) do
      card:paragraph({ "  - ", "PerchDim" }, option)
    end
  end
  card:add({})
  local hunks = (proposals.of(prompt) or { hunks = {} }).hunks
  if hunks[2] then
    local keys = ("1-%d"):format(math.min(#hunks, 9))
    card:add({
      { "  " .. keys, "PerchKey" },
      { "  skip that hunk, or " },
      { "x", "PerchKey" },
      { " on it" },
    })
    card:highlight_line("PerchCard")
  end
  for _, choice in ipairs(prompts.choices(prompt)) do
    card:add({
      { "  " },
      { choice.key, keys_enabled and "PerchKey" or "PerchDim" },
      { "  " .. choice.label },
    })
    card:highlight_line("PerchCard")
  end
  return card
end

return M
