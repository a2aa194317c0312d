--- Shows the Learning view: an agent's memories and skills (TimeLearn), and its consolidation.
local block = require("perch.ui.block")
local buffers = require("perch.editor.buffers")
local client = require("perch.client")
local format = require("perch.ui.format")
local notify = require("perch.notify")
local session = require("perch.session")
local windows = require("perch.ui.windows")

local M = {}

local ICONS = { memory = "📝 ", skill = "🧠 " }

---@type perch.View
local view
---@type string? the agent that is shown; nil means the workspace's default
local agent
---@type perch.TimeLearn?
local listing
---@type perch.Job[]
local jobs = {}
---@type perch.Chunk? the result of the user's last action
local outcome
---@type string? why the list couldn't be loaded
local load_error
---@type table<string, true?> by agent
local consolidating = {}
local last_fetch_id = 0

---@param page perch.Block
---@param shown perch.TimeLearn
local function add_controls(page, shown)
  local busy = consolidating[shown.agent]
  for _, control in ipairs({
    { "ga", "Agent: " .. shown.agent },
    { "gc", busy and "Consolidating…" or "Consolidate now", busy and "PerchRunning" },
    { "gn", "Nightly: " .. (shown.nightly and "On, " .. format.schedule(shown.nightly) or "Off") },
  }) do
    local chunks = { { control[1], "PerchKey" }, { "  " .. control[2], control[3] } }
    page:add(chunks, { id = control[1], key = control[1] })
  end
  for _, job in ipairs(jobs) do
    local last = job.lastAt and "Last: " .. format.local_time(job.lastAt)
    local name, due =
      ("%s for %s"):format(job.kind, job.agent), "Next: " .. format.local_time(job.nextAt)
    page:paragraph(
      { "    Job: ", "PerchDim" },
      format.join(name, due, last, job.outcome),
      "PerchDim"
    )
  end
end

---@param page perch.Block
---@param entry perch.Lesson
local function add_entry(page, entry)
  local first = #page.lines + 1
  page:paragraph({ ICONS[entry.kind] or "·  " }, entry.text)
  page:add({ { "   " .. format.join(format.local_time(entry.date), entry.origin), "PerchDim" } })
  if entry.status == "waiting" then
    page:add({
      { "   Not used until you approve it: ", "PerchWarning" },
      { "A", "PerchKey" },
      { " approve · " },
      { "u", "PerchKey" },
      { " discard" },
    })
  end
  page:set_target(first, entry)
end

local function draw()
  local page = block.new()
  if listing then
    add_controls(page, listing)
  end
  page:paragraph({ "! ", "PerchError" }, load_error, "PerchError")
  if outcome then
    page:paragraph({ outcome[2] == "PerchError" and "! " or "· ", outcome[2] }, unpack(outcome))
  elseif not (listing or load_error) then
    page:add({ { "Loading…", "PerchDim" } })
  end
  page:add({})
  for _, entry in ipairs(listing and listing.entries or {}) do
    add_entry(page, entry)
  end
  if listing and not listing.entries[1] then
    page:add({ { "Nothing has been learned yet. /learn reviews a chat now.", "PerchDim" } })
  end
  view:draw("TimeLearn", "<CR> open · u undo · r refresh · q close", page)
end

local function fetch()
  last_fetch_id = last_fetch_id + 1
  local fetch_id = last_fetch_id
  client.request("perch/learning/list", { agent = agent }, function(problem, result)
    if fetch_id ~= last_fetch_id then
      return
    elseif problem then
      listing, agent, load_error = nil, nil, problem -- `r` then shows the default agent
      return draw()
    end
    client.request("perch/jobs/list", {}, function(failure, scheduled)
      if fetch_id == last_fetch_id then
        listing, agent, jobs = result, result.agent, scheduled and scheduled.jobs or {}
        load_error = failure
        draw()
      end
    end)
  end)
end

--- Sends `perch/learning/VERB`, shows its result, and refreshes the view.
---@param verb string
---@param params table
---@param done? fun()
local function request(verb, params, done)
  outcome = nil
  client.request("perch/learning/" .. verb, params, function(problem, result)
    if done then
      done()
    end
    outcome = problem and { problem, "PerchError" } or { result.text, "PerchOk" }
    local win = vim.fn.bufwinid("perch://learning")
    if win == -1 or vim.fn.line("w0", win) > 4 then -- the view's result line is not visible
      notify.background(outcome[1], problem and vim.log.levels.WARN or nil)
    end
    draw()
    M.update()
  end)
end

---@param verb "undo"|"approve"
---@return fun()
local function on_entry(verb)
  return function()
    local entry = view:target()
    if not (entry and entry.status) then
      notify.problem("Put the cursor on a memory or a skill.")
    else
      request(verb, { id = entry.id })
      if verb == "undo" then -- move away, or a second `u` would undo the next entry too
        vim.api.nvim_win_set_cursor(0, { 1, 0 })
      end
    end
  end
end

local function consolidate()
  local agent_name = listing and listing.agent
  if agent_name and not consolidating[agent_name] then
    consolidating[agent_name] = true
    request("consolidate", { agent = agent_name }, function()
      consolidating[agent_name] = nil
    end)
    draw()
  end
end

local function toggle_nightly()
  return listing and request("nightly", { agent = listing.agent, on = not listing.nightly })
end

local function pick_agent()
  if listing then
    local options = { prompt = "Whose learning?", format_item = block.printable }
    vim.ui.select(listing.agents, options, function(name)
      if name then
        M.open(name)
      end
    end)
  end
end

local function refresh()
  outcome, load_error = nil, nil
  fetch()
end

local KEYS = {
  u = { "undo this lesson", on_entry("undo") },
  A = { "approve this skill", on_entry("approve") },
  ga = { "pick an agent", pick_agent },
  gc = { "consolidate now", consolidate },
  gn = { "switch the nightly pass", toggle_nightly },
  r = { "refresh", refresh },
}
KEYS["<CR>"] = {
  "open",
  function()
    local target = view:target() or {}
    if target.key then
      KEYS[target.key][2]()
    elseif target.uri then
      windows.open_buffer(buffers.add(vim.uri_to_fname(target.uri)), (target.line or 0) + 1)
    end
  end,
}
view = require("perch.ui.view").new("learning", KEYS)

--- Handles `perch/learning/update`. It refreshes for any agent, since all agents' jobs are shown.
function M.update()
  if view:windows()[1] and client.get() then
    fetch()
  end
end

---@param name? string by default, the agent of the panel's chat
function M.open(name)
  agent, listing = name or vim.tbl_get(session, "chat", "settings", "agent"), nil
  view:enter()
  refresh()
  draw()
end

return M
