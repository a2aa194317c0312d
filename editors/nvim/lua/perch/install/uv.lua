--- Downloads the pinned uv, and checks it against its pinned checksum.
local process = require("perch.install.process")

local M = {}

local SYSTEMS = { Linux = "linux", Darwin = "darwin" }
local PROCESSORS = { x86_64 = "x64", aarch64 = "arm64", arm64 = "arm64" }

M.EXECUTABLE = process.WINDOWS and "uv.exe" or "uv"

---@class perch.UvPins the contents of editors/pins/uv.json
---@field version string
---@field python string
---@field releases string
---@field archives table<string, { name: string, sha256: string }>

--- Returns a file's SHA-256. Before Neovim 0.12, `sha256()` takes only text.
---@async
---@param file string
---@return string?
local function sha256(file)
  local cmd = process.WINDOWS and { "certutil", "-hashfile", file, "SHA256" }
    or vim.fn.executable("sha256sum") == 1 and { "sha256sum", file }
    or { "shasum", "-a", "256", file }
  return process.check(cmd):lower():match(("%x"):rep(64))
end

--- Unpacks uv into `folder`, and returns its path, or why it couldn't be downloaded. A download
--- that isn't the pinned one raises an error.
---@async
---@param pins perch.UvPins
---@param folder string
---@return string? path
---@return string? problem
function M.download(pins, folder)
  local machine = vim.uv.os_uname()
  local system = process.WINDOWS and "win32" or SYSTEMS[machine.sysname]
  local archive = pins.archives[("%s-%s"):format(system, PROCESSORS[machine.machine])]
  if not archive then
    return nil, ("Perch has no uv for %s on %s."):format(machine.sysname, machine.machine)
  end
  local release = vim.env.UV_DOWNLOAD_URL or ("%s/%s"):format(pins.releases, pins.version)
  local url = ("%s/%s"):format(release:gsub("/+$", ""), archive.name)
  local file = vim.fs.joinpath(folder, archive.name)
  local curl = { "curl", "-fsSL", "--connect-timeout", "20", "--speed-time", "60", "-o", file, url }
  local _, problem = process.run(curl)
  if problem then
    return nil, ("uv couldn't be downloaded from %s.\n%s"):format(url, problem)
  elseif sha256(file) ~= archive.sha256 then
    local text = "uv wasn't run, because %s doesn't match its checksum.\n"
      .. "The download was damaged, or a proxy or mirror changed it."
    error(text:format(url), 0)
  end
  -- Windows's own tar reads zip files, but Git's, which may be first on PATH, doesn't.
  local tar = process.WINDOWS and vim.env.SystemRoot .. "/System32/tar.exe" or "tar"
  process.check({ tar, "-xf", archive.name }, { cwd = folder })
  return vim.fs.find(M.EXECUTABLE, { path = folder, type = "file" })[1]
end

return M
