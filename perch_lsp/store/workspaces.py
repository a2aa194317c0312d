"""Stores the user's choices for each workspace, where no repository can change them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from attrs import frozen

from perch_lsp import wire
from perch_lsp.store.database import Database
from perch_lsp.types.modes import Choices


@frozen
class Remembered:
    choices: Choices = Choices()
    trusted: bool = False
    network: bool = False  # this and `secrets`: what the sandbox allows
    secrets: bool = False


def workspace_key(folder: Path) -> str:
    return str(folder).encode("utf-8", "backslashreplace").decode()


class WorkspaceStore:
    def __init__(self, database: Database, key: str, former_keys: Sequence[str] = ()) -> None:
        """`former_keys` are those of a chat's folder before it was renamed. Only rules carry on."""
        self._database, self.key, self.keys = database, key, [key, *former_keys]

    async def read(self) -> Remembered:
        query = "SELECT choices, trusted, network, secrets FROM workspaces WHERE path = ?"
        row = await self._database.read(lambda db: db.execute(query, (self.key,)).fetchone())
        if row is None:
            return Remembered()
        return Remembered(wire.load(json.loads(row[0]), Choices), *map(bool, row[1:]))

    async def remember(self, choices: Choices) -> None:
        query = """INSERT INTO workspaces (path, choices) VALUES (?, ?)
            ON CONFLICT (path) DO UPDATE SET choices = json_patch(choices, excluded.choices)"""
        row = (self.key, json.dumps(wire.dump(choices)))
        await self._database.write(lambda db: db.execute(query, row))

    async def forget_choices(self) -> None:
        query = "UPDATE workspaces SET choices = '{}' WHERE path = ?"
        await self._database.write(lambda db: db.execute(query, (self.key,)))

    async def set_switch(self, name: Literal["trusted", "network", "secrets"], on: bool) -> None:
        query = f"""INSERT INTO workspaces (path, {name}) VALUES (?, ?)
            ON CONFLICT (path) DO UPDATE SET {name} = excluded.{name}"""
        await self._database.write(lambda db: db.execute(query, (self.key, on)))

    async def saved_rules(self) -> list[str]:
        query = """SELECT rule FROM saved_rules WHERE workspace IN (SELECT value FROM json_each(?))
            GROUP BY rule ORDER BY min(rowid)"""
        return [rule for (rule,) in await self._database.fetch(query, (json.dumps(self.keys),))]

    async def save_rules(self, rules: Sequence[str]) -> None:
        query = "INSERT OR IGNORE INTO saved_rules (workspace, rule) VALUES (?, ?)"
        await self._database.write(lambda db: db.executemany(query, [(self.key, r) for r in rules]))

    async def remove_rules(self, rules: Sequence[str]) -> None:
        query = "DELETE FROM saved_rules WHERE workspace = ? AND rule = ?"
        rows = [(key, rule) for key in self.keys for rule in rules]
        await self._database.write(lambda db: db.executemany(query, rows))
