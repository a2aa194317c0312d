"""The preferences of a session that neither uses nor changes what its workspace remembers."""

from collections.abc import Sequence
from typing import Literal

import attrs

from perch_lsp.store.database import Database
from perch_lsp.store.workspaces import Remembered, WorkspaceStore
from perch_lsp.types.modes import Choices


class IsolatedStore(WorkspaceStore):
    """Keeps choices, saved rules and the sandbox's switches only in memory.

    Trust stays as stored: without it, the project's own hooks would no longer guard the run.
    """

    def __init__(self, database: Database, key: str) -> None:
        super().__init__(database, key)
        self._choices = Choices()
        self._switches: dict[str, bool] = {}
        self._rules: list[str] = []

    async def read(self) -> Remembered:
        return Remembered(self._choices, (await super().read()).trusted, **self._switches)

    async def remember(self, choices: Choices) -> None:
        chosen = attrs.asdict(choices, filter=lambda _, value: value is not None)
        self._choices = attrs.evolve(self._choices, **chosen)

    async def forget_choices(self) -> None:
        self._choices = Choices()

    async def set_switch(self, name: Literal["trusted", "network", "secrets"], on: bool) -> None:
        if name == "trusted":
            await super().set_switch(name, on)
        else:
            self._switches[name] = on

    async def saved_rules(self) -> list[str]:
        return list(self._rules)

    async def save_rules(self, rules: Sequence[str]) -> None:
        self._rules = list(dict.fromkeys([*self._rules, *rules]))

    async def remove_rules(self, rules: Sequence[str]) -> None:
        self._rules = [rule for rule in self._rules if rule not in rules]
