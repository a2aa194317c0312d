--- Renders Markdown as a block. Each message is parsed alone, so an unclosed fence ends with its
--- message, and a command or a diff elsewhere in the transcript is never mistaken for markup.
local block = require("perch.ui.block")

local M = {}

-- A larger section is not highlighted, since parsing it would cause a noticeable pause.
local MAX_BYTES = 20000
-- The last section is reparsed as it grows, so parse only this many lines of an unclosed fence.
local OPEN_CODE_LINES = 40
-- Only these nodes are concealed, so that a link's address stays visible.
local CONCEALED = { code_span_delimiter = true, emphasis_delimiter = true }
local UNCOLOURED = { spell = true, nospell = true, conceal = true }

---@param result perch.Block
---@param node TSNode
---@param style vim.api.keyset.set_extmark
local function mark(result, node, style)
  local first, from, last, to = node:range()
  for row = first, math.min(last, #result.lines - 1) do
    local length = #result.lines[row + 1]
    local start, stop = row == first and from or 0, row == last and math.min(to, length) or length
    if stop > start then
      table.insert(result.marks, { row, start, vim.tbl_extend("force", style, { end_col = stop }) })
    end
  end
end

---@param result perch.Block
local function highlight(result)
  local source = table.concat(result.lines, "\n") .. "\n"
  local parser = vim.treesitter.get_string_parser(source, "markdown")
  parser:parse(true)
  parser:for_each_tree(function(tree, language_tree)
    local language = language_tree:lang()
    local query = vim.treesitter.query.get(language, "highlights")
    if not query then
      return
    end
    local priority = language == "markdown" and 100 or 110
    for id, node in query:iter_captures(tree:root(), source) do
      local name = query.captures[id]
      if name == "conceal" and CONCEALED[node:type()] then
        mark(result, node, { conceal = "" })
      elseif not UNCOLOURED[name] and not vim.startswith(name, "_") then
        mark(result, node, { hl_group = ("@%s.%s"):format(name, language), priority = priority })
      end
    end
  end)
end

--- Splits the text at each unindented paragraph that is outside a code fence.
---@param text string
---@return string[][]
---@return boolean open the last one ends inside a fence
local function sections(text)
  local found, fence, after_blank = {}, nil, true
  for _, line in ipairs(block.split(text)) do
    if not found[1] or (after_blank and not fence and line:match("^%S")) then
      table.insert(found, {})
    end
    table.insert(found[#found], line)
    local ticks = line:match("^%s*(```+)[^`]*$") or line:match("^%s*(~~~+)")
    if ticks and not fence then
      fence = ticks
    elseif ticks and fence and vim.startswith(ticks, fence) and vim.trim(line) == ticks then
      fence = nil
    end
    after_blank = line == ""
  end
  return found, fence ~= nil
end

---@param lines string[]
---@return perch.Block
local function render_section(lines)
  local section = block.new()
  for _, line in ipairs(lines) do
    section:add({ { line } })
  end
  if #table.concat(lines) <= MAX_BYTES then
    -- If a parser is missing or doesn't match its queries, the text just has no highlights.
    pcall(highlight, section)
  end
  return section
end

---@type table<string, perch.Block> the last message's sections, cached while it streams
local parsed = {}

---@param text string
---@return perch.Block
function M.render(text)
  local result, cache, plain = block.new(), {}, {}
  local all, open = sections((vim.trim(text):gsub("\r\n", "\n")))
  if open then
    plain = vim.list_slice(all[#all], OPEN_CODE_LINES + 1)
    all[#all] = vim.list_slice(all[#all], 1, OPEN_CODE_LINES)
  end
  for _, lines in ipairs(all) do
    local source = table.concat(lines, "\n")
    cache[source] = parsed[source] or render_section(lines)
    for _, found in ipairs(cache[source].marks) do
      table.insert(result.marks, { #result.lines + found[1], found[2], found[3] })
    end
    vim.list_extend(result.lines, cache[source].lines)
  end
  vim.list_extend(result.lines, vim.tbl_map(block.printable, plain))
  parsed = cache
  return result
end

return M
