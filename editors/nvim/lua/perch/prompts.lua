--- Defines the choices for each kind of prompt. The cards show them, and the panel's keys run them.
local chats = require("perch.chats")
local client = require("perch.client")
local drafts = require("perch.drafts")
local notify = require("perch.notify")
local proposals = require("perch.review.proposals")

local M = {}

---@class perch.Choice
---@field key string
---@field label string
---@field run fun()

--- Answer keys are ignored this long after a prompt appears: they were meant for something else.
M.ANSWER_DELAY_MS = 400

--- The keys that can answer a prompt. None starts Insert mode, so starting to type answers nothing.
M.KEYS = { "y", "Y", "n", "f", "e", "W", "1", "2", "3", "4", "5", "6", "7", "8", "9" }

---@param prompt perch.Prompt
---@param answer table
---@param done? fun(taken: boolean)
function M.answer(prompt, answer, done)
  ---@param problem? string
  local function finish(problem)
    if done then
      done(not problem)
    end
    if problem then
      notify.problem(problem)
    end
  end
  if not chats.find_prompt(prompt) then
    return finish("That prompt no longer waits for an answer.")
  end
  local params = vim.tbl_extend("force", answer, { promptId = prompt.promptId })
  client.request("perch/prompt/answer", params, finish)
end

--- Answers a prompt. Approving a plan or sending it back takes the user's edits of it along.
---@param prompt perch.Prompt
---@param answer table
---@param done? fun(taken: boolean)
local function answer_from_card(prompt, answer, done)
  local plan_editor = require("perch.ui.plan_editor")
  local plan = answer.decision ~= "reject" and plan_editor.edited(prompt) or nil
  if plan and answer.decision == "approve" and not plan.steps[1] then
    return notify.problem("A plan needs at least one step.")
  end
  M.answer(prompt, vim.tbl_extend("force", answer, { plan = plan }), function(taken)
    if taken and answer.decision ~= "reject" then
      plan_editor.close(prompt)
    end
    if done then
      done(taken)
    end
  end)
end

---@param prompt perch.Prompt
---@return perch.Choice[]
function M.choices(prompt)
  local choices = {}
  ---@param key string
  ---@param label string
  ---@param answer table
  ---@param text_field? { key: string, prompt: string } a field of the answer that the user types
  local function offer(key, label, answer, text_field)
    local function run()
      if not text_field then
        return answer_from_card(prompt, answer)
      end
      vim.ui.input({ prompt = text_field.prompt }, function(text)
        if text and vim.trim(text) ~= "" then
          local earlier = answer[text_field.key] and answer[text_field.key] .. "\n" or ""
          local completed = vim.tbl_extend("force", answer, { [text_field.key] = earlier .. text })
          answer_from_card(prompt, completed, function(succeeded)
            if not succeeded then
              drafts.add(prompt.chatId, text)
            end
          end)
        end
      end)
    end
    table.insert(choices, { key = key, label = label, run = run })
  end

  if prompt.kind == "permission" then
    local proposal = proposals.of(prompt)
    local allow = proposal and proposals.answer(proposal) or { decision = "allowOnce" }
    if proposal and allow.hunkIds then
      offer(
        "y",
        ("allow %d of %d hunks"):format(proposals.count_taken(proposal), #proposal.hunks),
        allow
      )
      offer("W", "the same, and say why", allow, { key = "feedback", prompt = "Why only these? " })
    elseif allow.decision == "allowOnce" then
      offer("y", "allow", allow)
      if prompt.always then
        local always = { decision = "allowAlways", feedback = allow.feedback }
        offer("Y", (prompt.always:gsub("^%u", string.lower)), always)
      end
    end
    local feedback = { key = "feedback", prompt = "What should Perch do instead? " }
    local reject = { decision = "reject", feedback = allow.feedback }
    offer("f", "reject with feedback", reject, feedback)
    offer("n", "reject", reject)
  elseif prompt.kind == "plan" then
    offer("y", "approve", { decision = "approve" })
    offer("Y", "approve, apply edits from here on", { decision = "approve", autoEdits = true })
    table.insert(choices, {
      key = "e",
      label = "edit the plan",
      run = function()
        require("perch.ui.plan_editor").open(prompt)
      end,
    })
    local feedback = { key = "feedback", prompt = "What should change in the plan? " }
    offer("f", "send back with feedback", { decision = "revise" }, feedback)
    offer("n", "reject", { decision = "reject" })
  else
    for number, option in ipairs(vim.list_slice(prompt.options or {}, 1, 9)) do
      offer(tostring(number), option, { answer = option })
    end
    offer("f", "answer in your own words", {}, { key = "answer", prompt = "Your answer: " })
    offer("n", "don't answer", {})
  end
  return choices
end

return M
