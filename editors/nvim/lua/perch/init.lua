--- Provides the public Lua API. See `:help perch-lua`.
local M = {}

--- Sets options, which override those in `vim.g.perch`. Calling it is optional.
---@param options? perch.Options
function M.setup(options)
  require("perch.config").set(options or {})
  require("perch.client").push_settings()
end

--- Opens the panel with the cursor in the input.
---@param draft? string text to add to the input, unsent
function M.open(draft)
  require("perch.ui.panel").focus()
  if draft then
    require("perch.ui.input").add_text(draft)
  end
  require("perch.session").ensure()
end

--- Sends a message to the current chat and shows the panel, leaving the cursor where it is.
---@param text string
function M.send(text)
  require("perch.ui.panel").show()
  require("perch.ui.input").send(text)
end

--- Returns statusline text about running work and hunks to review, or "" if there is neither.
---@return string
function M.status()
  return require("perch.status").text()
end

return M
