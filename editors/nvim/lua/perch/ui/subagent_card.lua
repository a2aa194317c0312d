--- Renders a subagent, or a Flock's worker or checker, as a header and a report. When it is
--- unfolded, its own items go between the two.
local block = require("perch.ui.block")
local format = require("perch.ui.format")
local markdown = require("perch.ui.markdown")

local M = {}

---@param text? string
---@return string
local function first_line(text)
  local lines = block.split(vim.trim(text or ""))
  return block.truncate((lines[1] or "") .. (lines[2] and " …" or ""), 120)
end

---@param card perch.Block
---@param item perch.Item
---@param display perch.Display
---@param icon perch.Chunk
function M.head(card, item, display, icon)
  local details = format.join(
    item.phase and "phase " .. item.phase,
    format.status(item),
    format.dollars(item.costUsd)
  )
  card.compact, card.foldable = true, true
  card:add({
    icon,
    { item.name, "PerchTitle" },
    { (" · %s %s"):format(details, display.toggled and "▾" or "▸"), "PerchDim" },
  })
  if display.toggled then
    local files = item.files --[[@as string[]?]]
    local write_scope = files and files[1] and "may change " .. table.concat(files, ", ")
    card:paragraph({ "  │ ", "PerchDim" }, item.task, "PerchUser", true)
    card:paragraph({ "  │ ", "PerchDim" }, format.join(item.model, write_scope), "PerchDim", true)
  elseif item.status == "failed" then
    card:paragraph({ "  " }, first_line(item.text), "PerchError")
  elseif item.status == "done" then
    card:paragraph({ "  " }, first_line(item.text), "PerchDim")
  elseif item.status ~= "cancelled" then
    card:paragraph({ "  " }, first_line(item.activity or item.task), "PerchDim")
  end
end

--- Renders the subagent's report, or an empty block if that would repeat its last message.
---@param item perch.Item
---@param last? perch.Item the subagent's last item
---@return perch.Block
function M.report(item, last)
  local last_message = last and last.kind == "message" and vim.trim(last.text or "")
  local card = markdown.render(item.text ~= last_message and item.text or "")
  card.item = item
  return card
end

return M
