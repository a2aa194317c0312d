--- Reads the diagnostics that a buffer shows, from every source, in LSP's form.
local M = {}

---@param buf integer
---@param lines perch.Lines
---@param encoding perch.Encoding
---@return lsp.Diagnostic[]
function M.on_lines(buf, lines, encoding)
  ---@param row integer
  ---@param byte integer
  ---@return lsp.Position
  local function position(row, byte)
    local line = vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
    return { line = row, character = vim.str_utfindex(line, encoding, byte, false) }
  end
  local diagnostics = {}
  for _, found in ipairs(vim.diagnostic.get(buf)) do
    if found.lnum < lines[2] and found.end_lnum >= lines[1] - 1 then
      table.insert(diagnostics, {
        range = {
          start = position(found.lnum, found.col),
          ["end"] = position(found.end_lnum, found.end_col),
        },
        message = found.message,
        severity = found.severity,
        source = found.source,
      })
    end
  end
  return diagnostics
end

return M
