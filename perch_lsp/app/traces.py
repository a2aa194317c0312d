"""Lists a workspace's past runs, and replays one from what is stored."""

import datetime

from perch_lsp import wire
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.replay import ReplayBuilder
from perch_lsp.errors import UsageError
from perch_lsp.store.database import Database
from perch_lsp.store.traces import Trace, TraceStore
from perch_lsp.types.views import ReplayStep, TraceRow
from perch_lsp.workspace.text import one_line, printable

_TITLE_CHARACTERS = 100


class Traces:
    def __init__(self, database: Database, workspace: Workspace) -> None:
        self._store, self._workspace = TraceStore(database), workspace

    async def recent(self, limit: int, containing: str | None = None) -> list[TraceRow]:
        return list(map(_row, await self._store.recent(self._workspace.key, limit, containing)))

    async def replay(self, trace_id: str) -> list[ReplayStep]:
        recording = await self._store.recording(printable(trace_id))
        if recording is None:
            raise UsageError(f"There is no trace {trace_id[:60]!r}. `perch-lsp traces` lists them.")
        return ReplayBuilder(recording).steps()


def _row(trace: Trace) -> TraceRow:
    date = datetime.datetime.fromtimestamp(trace.at).astimezone().isoformat(timespec="seconds")
    row = {"id": trace.id, "kind": trace.kind, "date": date, "costUsd": trace.cost_usd}
    return wire.load(row | {"title": printable(one_line(trace.title, _TITLE_CHARACTERS))}, TraceRow)
