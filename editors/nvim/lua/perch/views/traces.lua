--- Shows the Traces view: the list of runs, or one run step by step.
local block = require("perch.ui.block")
local client = require("perch.client")
local format = require("perch.ui.format")

local M = {}

local PAGE_SIZE = 100

---@type perch.View
local view
---@type perch.Trace[]?
local traces
---@type { trace: perch.Trace, steps: perch.Step[], open: table<integer, boolean> }?
local replay
---@type string?
local problem
local limit = PAGE_SIZE

---@param page perch.Block
local function add_list(page)
  for _, trace in ipairs(traces or {}) do
    page:add({
      { format.local_time(trace.date), "PerchDim" },
      { ("  %-13s"):format(trace.kind), "PerchPath" },
      { (" %7s  "):format(format.dollars(trace.costUsd) or ""), "PerchDim" },
      { block.truncate(trace.title, math.max(20, vim.o.columns - 42)) },
    }, trace)
  end
  if traces and #traces >= limit then
    page:add({ { "<CR>", "PerchKey" }, { " show earlier runs", "PerchDim" } }, { older = true })
  elseif not (problem or page.lines[1]) then
    page:add({ { traces and "Nothing has run in this project yet." or "Loading…", "PerchDim" } })
  end
end

---@param page perch.Block
---@param number integer
---@param step perch.Step
---@param open? boolean
local function add_step(page, number, step, open)
  local first, lines = #page.lines + 1, block.split((step.text:gsub("\r\n", "\n")))
  local took = step.seconds > 0 and ("%.2f s"):format(step.seconds)
  local details = format.join(took, format.dollars(step.costUsd))
  page:add({
    { ("%2d. "):format(number), "PerchDim" },
    { step.kind, "PerchPath" },
    { " " .. step.title },
    { details ~= "" and " · " .. details or "", "PerchDim" },
    { lines[1] and (open and " ▾" or " ▸") or "", "PerchDim" },
  })
  for _, line in ipairs(open and lines or {}) do
    page:add({ { "    " .. line, line:match("^%-%-%- %u") and "PerchDim" or nil } })
  end
  page:set_target(first, { id = number })
end

local function draw()
  local page = block.new()
  page:paragraph({ "! ", "PerchError" }, problem, "PerchError")
  if not replay then
    add_list(page)
    return view:draw("Traces", "<CR> replay · r refresh · q close", page)
  end
  for number, step in ipairs(replay.steps) do
    add_step(page, number, step, replay.open[number])
  end
  local trace = replay.trace
  local title = format.join(block.truncate(trace.title, 24), format.dollars(trace.costUsd))
  view:draw(title, "]] [[ step · <CR> fold · - back", page)
end

---@param done? fun() called if it succeeds
local function fetch(done)
  client.request("perch/traces/list", { limit = limit }, function(failure, result)
    problem, traces = failure, result and result.traces or traces
    draw()
    if done and result then
      done()
    end
  end)
end

---@param trace perch.Trace
local function show(trace)
  client.request("perch/traces/show", { id = trace.id }, function(failure, result)
    problem = failure
    replay = result and { trace = trace, steps = result.steps, open = { true } }
    draw()
    for _, win in ipairs(view:windows()) do
      view:go_to(1, win)
    end
  end)
end

local function activate()
  local target = view:target() or {}
  if replay and target.id then
    replay.open[target.id] = not replay.open[target.id]
    draw()
    view:go_to(target.id)
  elseif target.older then
    limit = limit + PAGE_SIZE
    fetch()
  elseif target.id then
    show(target)
  end
end

--- Returns an action that unfolds only the next or previous step, and scrolls it into view.
---@param by 1|-1
---@return fun()
local function move_by(by)
  return function()
    if replay then
      local from = (view:target() or {}).id or 0
      local number = math.max(1, math.min(from + by * vim.v.count1, #replay.steps))
      replay.open = { [number] = true }
      draw()
      view:go_to(number)
      vim.fn.winrestview({ topline = math.max(1, vim.fn.line(".") - 2), skipcol = 0 })
    end
  end
end

local function back()
  local from = replay and replay.trace.id
  if from then
    replay = nil
    draw()
    view:go_to(from)
  end
end

view = require("perch.ui.view").new("traces", {
  ["<CR>"] = { "replay, or fold", activate },
  ["]]"] = { "next step", move_by(1) },
  ["[["] = { "previous step", move_by(-1) },
  ["-"] = { "back to the list", back },
  ["<BS>"] = { "back to the list", back },
  r = { "refresh", fetch },
})

---@param id? string a run to replay at once
function M.open(id)
  traces, replay, problem, limit = nil, nil, nil, PAGE_SIZE
  view:enter()
  draw()
  fetch(id and function()
    local listed = vim.iter(traces):find(function(trace)
      return trace.id == id
    end)
    show(listed or { id = id, title = id })
  end)
end

vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("perch.traces", {}),
  pattern = "PerchUpdate",
  callback = function(update)
    if update.data.event == "ended" and view:windows()[1] then
      fetch()
    end
  end,
})

return M
