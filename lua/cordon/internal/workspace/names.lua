-- The names that a commit holds back wherever they are, and how names are compared.

local names = {}

-- Editors, agents, shells and git run what these name without being asked.
local SETTINGS = [[
  .mcp.json .envrc .direnv .mise.toml mise.toml .mise.local.toml mise.local.toml
  .vscode .idea .fleet .zed .helix .vs .theia .devcontainer .devcontainer.json
  .exrc .vimrc .nvimrc .nvim.lua .lazy.lua .lvimrc .dir-locals.el .dir-locals-2.el
  .claude .claude.json .cursor .codex .gemini .windsurf .continue .cline .clinerules .roo .roomodes
  .kilocode .kiro .amazonq .qwen .junie .trae .goose .factory .augment .crush.json crush.json
  .opencode opencode.json opencode.jsonc .aider.conf.yml
  .bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .zlogin
  .gitconfig .ripgreprc hgrc hgrc-not-shared
]]

local IS_SETTING = {}
for name in SETTINGS:gmatch "%S+" do
  IS_SETTING[name] = true
end

-- What file systems that ignore case take for ASCII letters, and what HFS+ skips.
local FOLDS = { ["\u{17f}"] = "s", ["\u{212a}"] = "k", ["\u{df}"] = "ss", ["\u{1e9e}"] = "ss" }
for offset, letters in ipairs { "ff", "fi", "fl", "ffi", "ffl", "st", "st" } do
  FOLDS[utf8.char(0xfaff + offset)] = letters
end
for _, range in ipairs { { 0x200c, 0x200f }, { 0x202a, 0x202e }, { 0x206a, 0x206f } } do
  for code = range[1], range[2] do
    FOLDS[utf8.char(code)] = ""
  end
end
FOLDS["\u{feff}"] = ""
for code = 65, 90 do
  FOLDS[string.char(code)] = string.char(code + 32)
end

--- One spelling for all those that some file system takes for the same name or path.
---@param text string
---@return string
function names.fold(text)
  if not text:find "[A-Z\128-\255]" then
    return text
  end
  return (text:gsub("[\194-\244][\128-\191]*", FOLDS):gsub("[A-Z]", FOLDS))
end

---@param folded string
---@return boolean
function names.is_reserved(folded)
  return folded == ".cordon-commit" or folded:find "^%.cordon%-staged%-" ~= nil
end

--- Why an entry with this name is held back, with all that it holds.
---@param folded string
---@return cordon.HoldReason?
function names.reason(folded)
  if IS_SETTING[folded] or folded:sub(-15) == ".code-workspace" then
    return "settings"
  end
  return names.is_reserved(folded) and "reserved" or nil
end

return names
