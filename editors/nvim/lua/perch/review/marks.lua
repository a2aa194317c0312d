--- Where hunks are in buffers. Extmarks carry them along as the user types.
local highlights = require("perch.ui.highlights")
local hint = require("perch.review.hint")
local render = require("perch.review.render")

local M = {}

local ANCHORS = vim.api.nvim_create_namespace("perch.anchors")
local LOOKS = vim.api.nvim_create_namespace("perch.hunks")

---@class perch.HunkRegion a hunk at its place in a buffer
---@field hunk perch.Hunk
---@field first integer its first row, 0-based
---@field stop integer the row after its last
---@field buffer_side "old"|"new" the side of it that the buffer has
---@field proposal? perch.Proposal the waiting edit that it is part of
---@field note? perch.Chunk shown beside it
---@field hidden? boolean only its note is shown
---@field anchor? integer

---@class perch.BufferMarks
---@field layers table<string, perch.HunkRegion[]> "pending", or the id of a prompt
---@field layout? perch.Layout what the virtual lines were made for
---@field above? integer virtual rows above the first line

---@type table<integer, perch.BufferMarks>
local marked = {}

--- A buffer's hunks from top to bottom, at their present rows.
---@param buf integer
---@return perch.HunkRegion[]
function M.regions(buf)
  local spots, count = {}, marked[buf] and vim.api.nvim_buf_line_count(buf)
  for _, layer in pairs(marked[buf] and marked[buf].layers or {}) do
    for _, spot in ipairs(layer) do
      local row, _, details =
        unpack(vim.api.nvim_buf_get_extmark_by_id(buf, ANCHORS, spot.anchor, { details = true }))
      if details then
        local stop = details.end_row and details.end_row + math.min(details.end_col, 1) or row
        spot.first, spot.stop = math.min(row, count), math.min(math.max(row, stop), count)
        table.insert(spots, spot)
      end
    end
  end
  table.sort(spots, function(a, b)
    return a.first < b.first or (a.first == b.first and a.anchor < b.anchor)
  end)
  return spots
end

--- The lines from which a hunk is acted on. One with no lines has the line that has its sign.
---@param buf integer
---@param spot perch.HunkRegion
---@return integer first 1-based
---@return integer last
function M.lines(buf, spot)
  local first = math.min(spot.first + 1, vim.api.nvim_buf_line_count(buf))
  return first, math.max(first, spot.stop)
end

--- The hunks on some lines. Proposed ones hide the others, since a turn waits for them.
---@param buf integer
---@param lines perch.Lines
---@return perch.HunkRegion[]
function M.in_lines(buf, lines)
  local found = vim.tbl_filter(function(spot)
    local first, last = M.lines(buf, spot)
    return first <= lines[2] and last >= lines[1]
  end, M.regions(buf))
  local proposed = vim.tbl_filter(function(spot)
    return spot.proposal ~= nil
  end, found)
  return proposed[1] and proposed or found
end

local function show_hint()
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  hint.show(vim.fn.mode() == "n" and M.in_lines(buf, { line, line })[1] or nil)
end

--- Neovim leaves virtual lines above the first line out of view, unless it is scrolled to them.
---@param buf integer
local function reveal_top(buf)
  local rows = marked[buf] and marked[buf].above or 0
  for _, win in ipairs(rows > 0 and vim.fn.win_findbuf(buf) or {}) do
    vim.api.nvim_win_call(win, function()
      local view = vim.fn.winsaveview()
      local room = vim.fn.winheight(0) - vim.fn.winline() - math.min(vim.o.scrolloff, 5)
      if view.topline == 1 and view.topfill < rows and room > 0 then
        vim.fn.winrestview({ topfill = math.min(rows, view.topfill + room) })
      end
    end)
  end
end

---@param buf integer
function M.draw(buf)
  vim.api.nvim_buf_clear_namespace(buf, LOOKS, 0, -1)
  local state = marked[buf]
  if state then
    state.layout, state.above = render.layout(buf), 0
    for _, spot in ipairs(M.regions(buf)) do
      state.above = state.above + render.draw(buf, LOOKS, spot, state.layout)
    end
    reveal_top(buf)
  end
  show_hint()
end

--- Draws again where the room for text has changed, as when the first sign adds a column.
local function refit()
  for buf, state in pairs(marked) do
    if not vim.deep_equal(state.layout, render.layout(buf)) then
      M.draw(buf)
    end
  end
end

--- A window's sign column is known only once it has been drawn, which comes after `SafeState`.
local function refit_after_redraw()
  if next(marked) then
    vim.defer_fn(refit, 20)
  end
end

--- Replaces one layer of a buffer's hunks.
---@param buf integer
---@param layer string
---@param spots perch.HunkRegion[]
function M.set(buf, layer, spots)
  local state, count = marked[buf] or { layers = {} }, vim.api.nvim_buf_line_count(buf)
  for _, spot in ipairs(state.layers[layer] or {}) do
    vim.api.nvim_buf_del_extmark(buf, ANCHORS, spot.anchor)
  end
  for _, spot in ipairs(spots) do
    spot.anchor = vim.api.nvim_buf_set_extmark(buf, ANCHORS, math.min(spot.first, count), 0, {
      end_row = spot.stop > spot.first and math.min(spot.stop, count) or nil,
    })
  end
  state.layers[layer] = spots[1] and spots or nil
  marked[buf] = next(state.layers) and state or nil
  highlights.define()
  M.draw(buf)
  refit_after_redraw()
end

--- The buffers that have a layer.
---@param layer string
---@return integer[]
function M.buffers(layer)
  return vim.tbl_filter(function(buf)
    return marked[buf].layers[layer] ~= nil
  end, vim.tbl_keys(marked))
end

local group = vim.api.nvim_create_augroup("perch.marks", {})
---@param events string[]
---@param callback fun(buf: integer)
local function on(events, callback)
  vim.api.nvim_create_autocmd(events, {
    group = group,
    callback = function(event)
      callback(event.buf)
    end,
  })
end

on({ "CursorMoved", "BufWinEnter" }, reveal_top)
on({ "CursorMoved", "ModeChanged", "BufEnter" }, show_hint)
on({ "WinResized", "SafeState" }, refit)
on({ "BufWinEnter", "TabEnter" }, refit_after_redraw)
on({ "TextChanged", "TextChangedI" }, function(buf)
  -- The server sends pending hunks anew after typing, but not proposed ones.
  if (M.in_lines(buf, { 1, math.huge })[1] or {}).proposal then
    M.draw(buf)
  end
end)
on({ "BufUnload" }, function(buf)
  marked[buf] = nil
  vim.api.nvim_buf_clear_namespace(buf, ANCHORS, 0, -1)
  vim.api.nvim_buf_clear_namespace(buf, LOOKS, 0, -1)
end)

return M
