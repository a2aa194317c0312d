"""Finds and reads the settings of Claude Code and Codex, and the hooks of plugins."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import Factory, define

from perch_lsp.errors import PerchError, UsageError
from perch_lsp.knowledge import jsonc
from perch_lsp.knowledge.reader import read_text
from perch_lsp.knowledge.sources import claude_folder, codex_folder
from perch_lsp.settings.hooks import HookSource, UserHook
from perch_lsp.settings.setup import FileReport
from perch_lsp.setups import permission_rules
from perch_lsp.setups.hook_files import read_hooks
from perch_lsp.setups.permission_rules import IrrelevantRule, MalformedRule, UnsupportedRule
from perch_lsp.workspace import disk
from perch_lsp.workspace.names import real
from perch_lsp.workspace.text import count, one_line, printable

EFFECTS = ("deny", "ask", "allow")
UNTRUSTED = "this folder is not trusted yet. Use /trust or `perch-lsp trust`"
_INSTEAD = {
    "model": "Perch has its own setting, `model`",
    "defaultMode": "Perch has its own settings, `mode` and `permissions`",
    "additionalDirectories": "use /add-dir",
    "enabledPlugins": "name a plugin's folder in Perch's setting `plugins`",
    "sandbox": "Perch has its own sandbox",
}
_MANAGED = {
    "linux": Path("/etc/claude-code/managed-settings.json"),
    "darwin": Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
    "win32": Path("C:/Program Files/ClaudeCode/managed-settings.json"),
}
_NOT_READ = {
    ".codex/config.toml": "of Codex's settings, Perch reads only hooks.json",
    ".cursor/hooks.json": "Perch reads only Claude Code's format of hooks",
}
_NOT_READ_IN_PLUGINS = {
    ".mcp.json": "copy its servers to Perch's settings",
    ".lsp.json": "your editor runs those",
}


@define
class OtherSettings:
    """Collects rules and hooks. A file whose deny rules can't be known raises UsageError."""

    _folders: Sequence[Path]
    _trusted: bool
    rules: dict[str, list[str]] = Factory(lambda: {effect: [] for effect in EFFECTS})
    hooks: list[UserHook] = Factory(list)
    reports: list[FileReport] = Factory(list)
    looked_for: list[Path] = Factory(list)  # the settings files, even those that are missing
    _seen: set[Path] = Factory(set)
    _hooks_off: list[tuple[str, bool]] = Factory(list)  # who said so, and whether that covers all

    def read_claude_and_codex(self) -> None:
        if os.path.exists(managed := _MANAGED.get(sys.platform, _MANAGED["linux"])):
            why = "Perch doesn't read managed settings. Copy their deny rules to your own"
            self._report(managed).skip("all of it", why, is_serious=True)
        self._read_claude(claude_folder() / "settings.json", None)
        self._read_hooks_file(codex_folder() / "hooks.json", is_folders=False)
        for folder in self._folders:
            for name in ("settings.json", "settings.local.json"):
                self._read_claude(folder / ".claude" / name, folder)
        for folder in self._folders[:1]:
            self._read_hooks_file(folder / ".codex/hooks.json", is_folders=True)
            self._name_unread(folder, _NOT_READ)
        for name, is_for_all in self._hooks_off:
            off = [one for one in self.hooks if is_for_all or one.source.is_folders]
            self.hooks = [one for one in self.hooks if one not in off]
            for report in (r for r in self.reports if r.name in {one.source.name for one in off}):
                report.skip("its hooks", f"{name} has disableAllHooks")

    def read_plugin(self, folder: Path, *, is_folders: bool) -> None:
        if not folder.is_dir():
            self._report(folder).skip("the plugin", "there is no such folder", is_serious=True)
            return
        is_folders = is_folders or any(map(folder.is_relative_to, self._folders))
        self._read_hooks_file(folder / "hooks/hooks.json", is_folders=is_folders, plugin=folder)
        self._name_unread(folder, _NOT_READ_IN_PLUGINS)

    def add_hooks(self, table: object, source: HookSource) -> None:
        """Take the `hooks` of one of Perch's own settings files."""
        self.reports.append(report := FileReport(source.name))
        self.hooks += read_hooks(table, source, self._project, report)

    @property
    def _project(self) -> Path | None:
        return next(iter(self._folders), None)

    def _read_claude(self, file: Path, folder: Path | None) -> None:
        """Read one settings file, which is the user's own if it has no `folder`."""
        try:
            values = self._load(file)
        except (ValueError, PerchError) as error:
            raise UsageError(
                f"{file} can't be read, so its deny rules are unknown: {str(error).rstrip('.')}. "
                "Fix it, or set other_tools = false in Perch's settings."
            ) from None
        if values is None:
            return
        report, is_main = self._report(file), folder in (None, self._project)
        permissions = values.pop("permissions", None) or {}
        if not isinstance(permissions, dict):
            raise UsageError(f"In {file}, permissions must be an object, with a list for deny.")
        for effect in EFFECTS:
            self._read_rules(file, folder, effect, permissions.pop(effect, None), report)
        if (hooks := values.pop("hooks", None)) and is_main:
            source = HookSource(name=report.name, is_folders=folder is not None)
            self.hooks += read_hooks(hooks, source, self._project, report)
        elif hooks:
            report.skip("hooks", "only those of the workspace's first folder run")
        if values.pop("disableAllHooks", None) is True and is_main:
            self._hooks_off.append((report.name, folder is None or self._trusted))
        for key in [*permissions, *values]:
            if key in EFFECTS or key.lower() in ("deny", "permissions", "permission"):
                shape = 'rules belong in "permissions": {"deny": […]}'
                report.skip(key, shape, is_serious=True)
            elif not key.startswith(("$", "_", "//")):
                report.skip(one_line(key), _INSTEAD.get(key, "Perch doesn't support that"))

    def _read_rules(
        self, file: Path, folder: Path | None, effect: str, rules: object, report: FileReport
    ) -> None:
        allows = effect == "allow"
        if not isinstance(rules, list):
            if rules is not None and not allows:
                raise UsageError(f"In {file}, permissions.{effect} must be a list of rules.")
            if rules is not None:
                report.skip("permissions.allow", "it must be a list of rules")
            return
        if allows and rules and folder and not (self._trusted and folder == self._project):
            why = UNTRUSTED if folder == self._project else "only the first folder's count"
            report.skip(count(len(rules), "allow rule"), why)
            return
        base = None if folder == self._project and folder else folder or file.parent
        for rule in rules:
            name = f"{effect} {printable(one_line(str(rule), 120))}"
            try:
                spelled = permission_rules.from_folder(rule, folder or self._project or file.parent)
                own = permission_rules.translate(spelled, base, allows=allows)
            except MalformedRule as error:
                if not allows:
                    raise UsageError(f"In {file}, the rule {name} is broken: {error}.") from None
                report.skip(name, str(error))
            except UnsupportedRule as error:
                is_serious = not (allows or isinstance(error, IrrelevantRule))
                report.skip(name, str(error), is_serious=is_serious)
            else:
                self.rules[effect] += own
                report.taken.append(f"{name}, as {', '.join(own)}")

    def _read_hooks_file(self, file: Path, *, is_folders: bool, plugin: Path | None = None) -> None:
        try:
            values = self._load(file)
        except (ValueError, PerchError) as error:
            self._report(file).skip("its hooks", f"it can't be read: {error}", is_serious=True)
            return
        if values is not None:
            report = self._report(file)
            source = HookSource(
                name=report.name, is_folders=is_folders, plugin=plugin, is_codex=plugin is None
            )
            self.hooks += read_hooks(values.get("hooks", values), source, self._project, report)

    def _load(self, file: Path) -> dict[str, Any] | None:
        """Return a file's object, or None if it is missing or has been read under another name."""
        file = disk.any_case(disk.any_case(file.parent) / file.name)
        self.looked_for.append(file)
        if (text := read_text(file, whole=True)) is None or real(file) in self._seen:
            return None
        self._seen.add(real(file))
        try:
            values = jsonc.loads(text.replace("\u00a0", " "), object_pairs_hook=_without_loss)
        except RecursionError:
            raise ValueError("its brackets are nested too deep") from None
        if not isinstance(values, dict):
            raise ValueError("it must hold one object")
        return values

    def _name_unread(self, folder: Path, reasons: dict[str, str]) -> None:
        for name in (name for name in reasons if os.path.exists(folder / name)):
            self._report(folder / name).skip("all of it", reasons[name], is_quiet=True)

    def _report(self, file: Path) -> FileReport:
        tops = [(self._project, ""), (Path.home(), "~/")]
        names = (
            f"{lead}{file.relative_to(top).as_posix()}"
            for top, lead in tops
            if top in file.parents and top
        )
        self.reports.append(FileReport(printable(next(names, str(file)))))
        return self.reports[-1]


def _without_loss(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Join the values of a repeated key, so that a second "deny" doesn't drop the first."""
    merged: dict[str, Any] = {}
    for key, value in pairs:
        earlier = merged.get(key)
        if key in (*EFFECTS, "permissions") and type(earlier) is type(value):
            if isinstance(value, list):
                value = merged[key] + value
            elif isinstance(value, dict):
                value = _without_loss([*merged[key].items(), *value.items()])
        merged[key] = value
    return merged
