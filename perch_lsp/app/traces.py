"""Listing past runs and replaying one. Both only read what is stored."""

import datetime

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.app.replay import ReplayBuilder
from perch_lsp.errors import UsageError
from perch_lsp.store.traces import Trace, TraceStore
from perch_lsp.types.views import ReplayStep, TraceRow
from perch_lsp.workspace.text import one_line, printable

_TITLE = 100


async def recent(app: App, limit: int, containing: str | None = None) -> list[TraceRow]:
    return list(map(_row, await TraceStore(app.database).recent(app.workspace, limit, containing)))


async def replay(app: App, trace_id: str) -> list[ReplayStep]:
    recording = await TraceStore(app.database).recording(printable(trace_id))
    if recording is None:
        raise UsageError(f"There is no trace {trace_id[:60]!r}. `perch-lsp traces` lists them.")
    return ReplayBuilder(recording).steps()


def _row(trace: Trace) -> TraceRow:
    date = datetime.datetime.fromtimestamp(trace.at).astimezone().isoformat(timespec="seconds")
    row = {"id": trace.id, "kind": trace.kind, "date": date, "costUsd": trace.cost_usd}
    return wire.load(row | {"title": printable(one_line(trace.title, _TITLE))}, TraceRow)
