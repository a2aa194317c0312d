--- Tracks where hunks are in buffers, with extmarks that move as the user types, and redraws them.
local highlights = require("perch.ui.highlights")
local hint = require("perch.review.hint")
local render = require("perch.review.render")

local M = {}

local ANCHORS = vim.api.nvim_create_namespace("perch.anchors")
local DECORATIONS = vim.api.nvim_create_namespace("perch.hunks")

---@class perch.HunkRegion a hunk and the rows that it covers in a buffer
---@field hunk perch.Hunk
---@field first integer its first row, 0-based
---@field stop integer the row after its last
---@field buffer_side "old"|"new" the side of the hunk that the buffer contains
---@field proposal? perch.Proposal the proposed edit that it belongs to
---@field note? perch.Chunk virtual text shown beside it
---@field hidden? boolean only its note is shown
---@field anchor? integer

---@class perch.BufferMarks
---@field layers table<string, perch.HunkRegion[]> keyed by "pending" or by a prompt's id
---@field layout? perch.Layout the layout that the virtual lines were drawn for
---@field above? integer virtual rows above the first line

---@type table<integer, perch.BufferMarks>
local marked = {}

--- Returns a buffer's hunks from top to bottom, with their current rows.
---@param buf integer
---@return perch.HunkRegion[]
function M.regions(buf)
  local regions, count = {}, marked[buf] and vim.api.nvim_buf_line_count(buf)
  for _, layer in pairs(marked[buf] and marked[buf].layers or {}) do
    for _, region in ipairs(layer) do
      local row, _, details =
        unpack(vim.api.nvim_buf_get_extmark_by_id(buf, ANCHORS, region.anchor, { details = true }))
      if details then
        local stop = details.end_row and details.end_row + math.min(details.end_col, 1) or row
        region.first, region.stop = math.min(row, count), math.min(math.max(row, stop), count)
        table.insert(regions, region)
      end
    end
  end
  table.sort(regions, function(a, b)
    return a.first < b.first or (a.first == b.first and a.anchor < b.anchor)
  end)
  return regions
end

--- Returns the lines on which the cursor selects a hunk. An empty hunk uses the line with its sign.
---@param buf integer
---@param region perch.HunkRegion
---@return integer first 1-based
---@return integer last
function M.lines(buf, region)
  local first = math.min(region.first + 1, vim.api.nvim_buf_line_count(buf))
  return first, math.max(first, region.stop)
end

--- Returns the hunks on some lines: only the proposed ones if there are any, as they block a turn.
---@param buf integer
---@param lines perch.Lines
---@return perch.HunkRegion[]
function M.in_lines(buf, lines)
  local found = vim.tbl_filter(function(region)
    local first, last = M.lines(buf, region)
    return first <= lines[2] and last >= lines[1]
  end, M.regions(buf))
  local proposed = vim.tbl_filter(function(region)
    return region.proposal ~= nil
  end, found)
  return proposed[1] and proposed or found
end

local function show_hint()
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  hint.show(vim.fn.mode() == "n" and M.in_lines(buf, { line, line })[1] or nil)
end

--- Scrolls to show virtual lines above the first line, which Neovim otherwise leaves out of view.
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
  vim.api.nvim_buf_clear_namespace(buf, DECORATIONS, 0, -1)
  local state = marked[buf]
  if state then
    state.layout, state.above = render.layout(buf), 0
    for _, region in ipairs(M.regions(buf)) do
      state.above = state.above + render.draw(buf, DECORATIONS, region, state.layout)
    end
    reveal_top(buf)
  end
  show_hint()
end

--- Redraws the buffers whose text width has changed, as when the first sign adds a column.
local function redraw_resized()
  for buf, state in pairs(marked) do
    if not vim.deep_equal(state.layout, render.layout(buf)) then
      M.draw(buf)
    end
  end
end

--- Checks the layout again shortly. The sign column appears in a redraw, which follows `SafeState`.
local function check_layout_soon()
  if next(marked) then
    vim.defer_fn(redraw_resized, 20)
  end
end

--- Replaces one layer of a buffer's hunks.
---@param buf integer
---@param layer string
---@param regions perch.HunkRegion[]
function M.set(buf, layer, regions)
  local state, count = marked[buf] or { layers = {} }, vim.api.nvim_buf_line_count(buf)
  for _, region in ipairs(state.layers[layer] or {}) do
    vim.api.nvim_buf_del_extmark(buf, ANCHORS, region.anchor)
  end
  for _, region in ipairs(regions) do
    region.anchor = vim.api.nvim_buf_set_extmark(buf, ANCHORS, math.min(region.first, count), 0, {
      end_row = region.stop > region.first and math.min(region.stop, count) or nil,
    })
  end
  state.layers[layer] = regions[1] and regions or nil
  marked[buf] = next(state.layers) and state or nil
  highlights.define()
  M.draw(buf)
  check_layout_soon()
end

--- Returns the buffers that have hunks in a layer.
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
on({ "WinResized", "SafeState" }, redraw_resized)
on({ "BufWinEnter", "TabEnter" }, check_layout_soon)
on({ "TextChanged", "TextChangedI" }, function(buf)
  -- After typing, the server resends pending hunks but not proposed ones, so redraw those here.
  if (M.in_lines(buf, { 1, math.huge })[1] or {}).proposal then
    M.draw(buf)
  end
end)
on({ "BufUnload" }, function(buf)
  marked[buf] = nil
  vim.api.nvim_buf_clear_namespace(buf, ANCHORS, 0, -1)
  vim.api.nvim_buf_clear_namespace(buf, DECORATIONS, 0, -1)
end)

return M
