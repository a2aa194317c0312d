--- How a subagent, or a Flock's worker or checker, looks. Its items go between its two blocks.
local block = require("perch.ui.block")
local format = require("perch.ui.format")
local markdown = require("perch.ui.markdown")

local M = {}

---@param text? string
---@return string
local function opening(text)
  local lines = block.split(vim.trim(text or ""))
  return block.truncate((lines[1] or "") .. (lines[2] and " …" or ""), 120)
end

---@param card perch.Block
---@param item perch.Item
---@param look perch.DisplayState
---@param mark perch.Chunk
function M.head(card, item, look, mark)
  local facts = format.join(
    item.phase and "phase " .. item.phase,
    item.status == "cancelled" and "stopped" or item.status,
    format.dollars(item.costUsd)
  )
  card.compact, card.foldable = true, true
  card:add({
    mark,
    { item.name, "PerchTitle" },
    { (" · %s %s"):format(facts, look.toggled and "▾" or "▸"), "PerchDim" },
  })
  if look.toggled then
    local files = item.files --[[@as string[]?]]
    local territory = files and files[1] and "may change " .. table.concat(files, ", ")
    card:paragraph({ "  │ ", "PerchDim" }, item.task, "PerchUser", true)
    card:paragraph({ "  │ ", "PerchDim" }, format.join(item.model, territory), "PerchDim", true)
  elseif item.status == "failed" then
    card:paragraph({ "  " }, opening(item.text), "PerchError")
  elseif item.status == "done" then
    card:paragraph({ "  " }, opening(item.text), "PerchDim")
  elseif item.status ~= "cancelled" then
    card:paragraph({ "  " }, opening(item.activity or item.task), "PerchDim")
  end
end

--- The report, unless it is the last thing that the helper said.
---@param item perch.Item
---@param last? perch.Item of its own items
---@return perch.Block
function M.report(item, last)
  local said = last and last.kind == "message" and vim.trim(last.text or "")
  local card = markdown.render(item.text ~= said and item.text or "")
  card.item = item
  return card
end

return M
