"""Reads and merges the settings: the user's file, then the project's, the editor's and flags."""

import difflib
import math
import os
import re
import tomllib
import typing
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.home import Home
from perch_lsp.knowledge.reader import read_text
from perch_lsp.permissions.rules import RuleSet
from perch_lsp.settings import LoadedSettings, Rules, Settings
from perch_lsp.settings.agents import narrowed
from perch_lsp.settings.hooks import HookSource
from perch_lsp.setups.settings_files import OtherSettings
from perch_lsp.types.modes import Permissions
from perch_lsp.workspace import disk
from perch_lsp.workspace.names import real

PROJECT_FILE = Path(".perch/config.toml")
_CAPS = ("max_turn_cost_usd", "max_chat_cost_usd")
_AGENT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")  # it names a folder
_converter = wire.strict_converter()


class SettingsError(UsageError):
    pass


@attrs.define
class EditorSettings:
    """Settings as the editor sent them, not yet checked."""

    user: object = None
    folder: object = None  # kept in the folder, so they count as the project's
    options: object = None  # `user` and `trainers`, given beside the settings


@attrs.define
class SettingsLayers:
    """One session's sources of settings."""

    home: Home
    flags: wire.Json
    editor: EditorSettings = attrs.Factory(EditorSettings)

    def read(self, folders: Sequence[Path], *, trusted: bool) -> LoadedSettings:
        home, editor, flags = self.home, self.editor, self.flags
        warnings: list[str] = []
        limits: list[Permissions] = []
        hooks: list[tuple[object, HookSource]] = []
        plugins: dict[Path, bool] = {}  # with whether the project names it

        def layer(values: object, source: str, name: str, base: wire.Json | None) -> wire.Json:
            """Check one layer. A project's has the `base` that it may loosen only if trusted."""
            is_folders = base is not None
            if isinstance(values, dict) and "hooks" in values:
                hooks.append((values["hooks"], HookSource(name=name, is_folders=is_folders)))
                values = {key: value for key, value in values.items() if key != "hooks"}
            own = _checked(values, source, warnings)
            if is_folders and own.pop("keep_chats_days", None):
                warnings.append(f"{name} sets keep_chats_days, which only your own settings can.")
            if base is not None and not trusted:
                own = _only_tighter(own, _structure(base), name, warnings)
            if is_folders and "permissions" in own:
                limits.append(Permissions(own["permissions"]))
            start = folders[0] if is_folders and folders else home.config
            for plugin in filter(str.isprintable, own.pop("plugins", [])):
                plugins.setdefault(real(start / os.path.expanduser(plugin)), is_folders)
            return own

        merged = layer(_read(home.config_file), str(home.config_file), str(home.config_file), None)
        name = "the editor's settings for Perch"
        editors = layer(editor.user, name, name, None)
        name = "the initialization options"
        options = layer(editor.options, name, name, None)
        for file in (folder / PROJECT_FILE for folder in folders[:1]):
            merged = _merge(merged, layer(_read(file), str(file), PROJECT_FILE.as_posix(), merged))
        merged = _merge(merged, editors)
        name = "this folder's editor settings"
        merged = _merge(merged, layer(editor.folder, name, "This folder", merged))
        settings = _structure(_merge(_merge(merged, options), flags))
        if "model" in flags:
            agents = {name: attrs.evolve(one, model=None) for name, one in settings.agents.items()}
            settings = attrs.evolve(settings, agents=agents)
        loaded = LoadedSettings(settings, warnings, settings.permissions if limits else None)
        names = PROJECT_FILE, Path(".vscode/settings.json")
        own_files = [home.config_file, *(folder / name for folder in folders[:1] for name in names)]
        others = OtherSettings(folders, trusted, looked_for=own_files)
        return _with_other_files(loaded, others, hooks, plugins)


def _with_other_files(
    loaded: LoadedSettings,
    others: OtherSettings,
    hooks: list[tuple[object, HookSource]],
    plugins: dict[Path, bool],
) -> LoadedSettings:
    """Add the rules of other tools' settings, and the hooks of all files."""
    try:
        if loaded.settings.other_tools:
            others.read_claude_and_codex()
    except UsageError as error:
        raise SettingsError(str(error)) from None
    for folder, is_folders in plugins.items():
        others.read_plugin(folder, is_folders=is_folders)
    for table, source in hooks:
        others.add_hooks(table, source)
    own = attrs.asdict(loaded.settings.rules)
    rules = Rules(**{key: list(dict.fromkeys(own[key] + others.rules[key])) for key in own})
    found = [attrs.evolve(hook, settings_files=tuple(others.looked_for)) for hook in others.hooks]
    settings = attrs.evolve(
        loaded.settings, rules=rules, hooks=found, plugins=list(map(str, plugins))
    )
    serious = [
        f"Not in force, from {file.name}: {one.what}: {one.why}."
        for file in others.reports
        for one in file.skipped
        if one.is_serious
    ]
    warnings = [*loaded.warnings, *serious]
    return attrs.evolve(loaded, settings=settings, warnings=warnings, files=others.reports)


def _read(file: Path) -> wire.Json:
    try:
        text = read_text(disk.any_case(file), whole=True) or ""
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError:  # text pasted from a web page has no-break spaces
            return tomllib.loads(text.replace("\u00a0", " "))
    except RecursionError:
        raise SettingsError(f"{file} can't be read: its brackets are nested too deep.") from None
    except (ValueError, PerchError) as error:
        raise SettingsError(f"{file} can't be read: {str(error).rstrip('.')}.") from None


def _structure(values: wire.Json) -> Settings:
    return wire.structure(_converter, values, Settings)


def _checked(values: Any, source: str, warnings: list[str]) -> wire.Json:
    """Validate one layer by itself, so that an error can name its source. Return its known keys."""

    def known(value: Any, kind: Any, where: str) -> Any:
        is_map = typing.get_origin(kind) is dict
        if not (is_map or attrs.has(kind)):
            # Lua can't tell an empty list from an empty table.
            return [] if value == {} else value
        if not isinstance(value or {}, dict):
            raise UsageError(f"{where.rstrip('.') or 'it'} must be a table")
        given = {key: one for key, one in (value or {}).items() if one is not None}
        if is_map:
            return {k: known(v, typing.get_args(kind)[1], f"{where}{k}.") for k, v in given.items()}
        fields = attrs.fields_dict(kind)
        for key in (key for key in given if key not in fields):
            warnings.append(f"In {source}, {where}{key} is not a setting.{suggest(key, fields)}")
        return {
            k: known(v, fields[k].type, f"{where}{k}.") for k, v in given.items() if k in fields
        }

    try:
        layer: wire.Json = known(values, Settings, "")
        settings = _structure(layer)
        if settings.max_steps < 1:
            raise UsageError("max_steps must be at least 1")
        if not 1 <= layer.get("keep_chats_days", 1) <= 100_000:
            raise UsageError("keep_chats_days must be from 1 to 100,000, or left out")
        for key in (*_CAPS, "learning_idle_s"):
            if not layer.get(key, 0) >= 0:
                raise UsageError(f"{key} must be 0 or more")
        for name in (name for name in settings.agents if not _AGENT_NAME.fullmatch(name)):
            raise UsageError(f"the agent {name!r} needs a name of a-z, 0-9, - and _")
        RuleSet(settings.rules.allow, settings.rules.ask, settings.rules.deny)
    except UsageError as error:
        raise SettingsError(f"In {source}, {str(error).rstrip('.')}.") from None
    return layer


def _only_tighter(
    project: wire.Json, base: Settings, source: str, warnings: list[str]
) -> wire.Json:
    """Return only those of an untrusted project's settings that tighten the user's."""
    wanted = _structure(project)
    is_tighter = {
        "mode": not base.mode.stricter_than(wanted.mode),
        "permissions": not base.permissions.stricter_than(wanted.permissions),
        "max_steps": wanted.max_steps <= base.max_steps,
        "rules": not wanted.rules.allow,
        "learning": not wanted.learning,
        "trainers": True,  # the layers' lists only ever narrow each other
    }
    for cap in _CAPS:
        usual = getattr(base, cap)
        is_tighter[cap] = project.get(cap, 0) <= (math.inf if usual is None else usual)
    if ignored := [key for key in project if not is_tighter.get(key)]:
        names = ", ".join("rules.allow" if key == "rules" else key for key in ignored)
        warnings.append(
            f"{source} sets {names}, which Perch ignores until you trust this folder, "
            "with /trust or `perch-lsp trust`."
        )
    rules = {"rules": {"ask": wanted.rules.ask, "deny": wanted.rules.deny}}
    return {key: value for key, value in project.items() if key not in ignored} | rules


def _merge(under: wire.Json, over: wire.Json) -> wire.Json:
    """Lay one layer over another. Rules add up, and the list of trainers can only shrink."""
    merged = _overlaid(under, over)
    for effect in set(under.get("rules", {})) & set(over.get("rules", {})):
        merged["rules"][effect] = under["rules"][effect] + over["rules"][effect]
    if "trainers" in under:
        merged["trainers"] = narrowed(under["trainers"], over.get("trainers"))
    return merged


def _overlaid(under: wire.Json, over: wire.Json) -> wire.Json:
    tables = (key for key, value in over.items() if isinstance(value, dict) and key in under)
    return under | over | {key: _overlaid(under[key], over[key]) for key in tables}


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean …?" with the closest choice, or nothing if none is close."""
    close = difflib.get_close_matches(word.lower(), list(choices))
    close.sort(key=lambda choice: sorted(choice) != sorted(word.lower()))  # swapped letters first
    return f" Did you mean {close[0]}?" if close else ""
