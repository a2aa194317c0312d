"""A session's settings, and what its workspace remembers: choices, trust and saved rules."""

import contextlib

from attrs import evolve

from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.config import SettingsLayers
from perch_lsp.app.setup_report import setup_report
from perch_lsp.app.trust import set_trust
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.settings import LoadedSettings, Rules, Settings
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.types.modes import DEFAULT_AGENT, Choices


class Preferences:
    def __init__(self, workspace: Workspace, layers: SettingsLayers) -> None:
        self._workspace, self._layers = workspace, layers

    def set_editor_settings(self, **layers: object) -> None:
        """Replace those of the editor's layers that are given, by their `EditorSettings` names."""
        self._layers.editor = evolve(self._layers.editor, **layers)

    async def load(self) -> LoadedSettings:
        return await self._workspace.load_settings()

    async def remembered(self) -> Choices:
        """Return the user's choices in this workspace, which beat the files but not the flags."""
        chosen = (await self._workspace.preferences.read()).choices
        return evolve(chosen, **dict.fromkeys({"model", "agent"} & set(self._layers.flags)))

    async def usual_agent(self) -> str:
        """Return the agent that a new chat would be with."""
        with contextlib.suppress(PerchError):
            return default_agent((await self.load()).settings, await self.remembered())
        return DEFAULT_AGENT

    async def usual_model(self, settings: Settings) -> str:
        """Return the model that a new chat would start with."""
        remembered = await self.remembered()
        own = settings.of_agent(default_agent(settings, remembered)).model
        return own or remembered.model or settings.model

    async def set_trust(self, *, trusted: bool) -> str:
        """Trust the workspace's folder, or revoke that. Return what to tell the user."""
        return await set_trust(self._workspace, self._workspace.preferences, trusted=trusted)

    async def describe_setup(self) -> str:
        """List the files that set Perch up, with what was and wasn't taken from each."""
        loaded = await self.load()
        return (await setup_report(self._workspace, loaded, await self.usual_agent())).text()

    async def remove_rule(self, which: str) -> None:
        await remove_rule(self._workspace.preferences, which)

    async def describe_rules(self) -> str:
        return await describe_rules(self._workspace.preferences, (await self.load()).settings.rules)


def default_agent(settings: Settings, remembered: Choices) -> str:
    """Return the remembered agent if the settings still have it, and else their default."""
    return remembered.agent if remembered.agent in settings.agent_names else settings.agent


async def remove_rule(store: WorkspaceStore, which: str) -> None:
    """Remove a saved rule by its number or its text, or `all` of them."""
    saved = await store.saved_rules()
    named = {str(n): [rule] for n, rule in enumerate(saved, 1)} | {rule: [rule] for rule in saved}
    if which not in named and which != "all":
        raise UsageError(f"No saved rule is {which!r}. Give its number, its text, or all.")
    await store.remove_rules(named.get(which, saved))


async def describe_rules(store: WorkspaceStore, written: Rules) -> str:
    """List the saved rules, and those that are `written` in the settings."""
    rows = [f"{number}. {rule}" for number, rule in enumerate(await store.saved_rules(), 1)]
    lines = ["Always allowed in this workspace:", *rows] if rows else ["No rules are saved here."]
    for effect, rules in {"allow": written.allow, "ask": written.ask, "deny": written.deny}.items():
        lines += [f"Your settings {effect}: {', '.join(rules)}"] if rules else []
    return "\n".join(lines)
