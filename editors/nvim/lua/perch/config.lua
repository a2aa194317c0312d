--- Reads and validates the user's options.
local M = {}

---@class perch.Options
---@field cmd? string[] the server's command line
---@field settings? table<string, any> the server's settings
---@field side? "left"|"right" where the panel opens
---@field width? number the panel's columns, or below 1 its share of the screen
---@field hint? boolean whether to show the keys for a hunk, an inline edit or a failed command

local DEFAULTS = { settings = {}, side = "right", width = 0.4, hint = true }

---@type table<string, { expected: string, is_valid: fun(value: any): boolean }>
local RULES = {
  cmd = {
    expected = 'a list such as { "perch-lsp", "serve" }',
    is_valid = function(value)
      return vim.islist(value) and type(value[1]) == "string"
    end,
  },
  hint = {
    expected = "true or false",
    is_valid = function(value)
      return type(value) == "boolean"
    end,
  },
  settings = {
    expected = "a table",
    is_valid = function(value)
      return type(value) == "table"
    end,
  },
  side = {
    expected = '"left" or "right"',
    is_valid = function(value)
      return value == "left" or value == "right"
    end,
  },
  width = {
    expected = "a number above 0",
    is_valid = function(value)
      return type(value) == "number" and value > 0
    end,
  },
}

---@type perch.Options
local from_setup = {}

---@param options perch.Options
function M.set(options)
  from_setup = vim.tbl_extend("force", from_setup, options)
end

--- Returns the effective options, and an error for each invalid one, which keeps its default.
---@return perch.Options options
---@return string[] problems
function M.get()
  local global = type(vim.g.perch) == "table" and vim.g.perch or {}
  local options, problems = vim.deepcopy(DEFAULTS), {}
  for name, value in vim.spairs(vim.tbl_extend("force", global, from_setup)) do
    local rule = RULES[name]
    if not rule then
      table.insert(problems, ("There is no option `%s`."):format(name))
    elseif not rule.is_valid(value) then
      table.insert(problems, ("The option `%s` must be %s."):format(name, rule.expected))
    else
      options[name] = value
    end
  end
  return options, problems
end

return M
