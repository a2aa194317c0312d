"""Reads traces, and records the runs that belong to no chat.

A turn's id is CHAT/ITEM, and so is a subagent's. A review and a sandbox run are single steps of a
turn, with the ids `review-ROW` and `run-…`. Any other run has the id that it was recorded under.
"""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator

from attrs import Factory, evolve, frozen

from perch_lsp.store.chats import TraceStep, insert_steps
from perch_lsp.store.database import Database
from perch_lsp.wire import Json

SANDBOX_RUN = "sandbox"
REVIEW = "review"


@frozen
class Trace:
    id: str
    kind: str
    at: float
    title: str
    cost_usd: float | None = None


@frozen
class Recording:
    """Everything stored about a run. For a subagent, that is the whole turn that it ran in."""

    steps: list[TraceStep]
    items: list[Json] = Factory(list)
    messages: list[Json] = Factory(list)
    chat_id: str = ""
    subagent: Json | None = None


def cost_of(bodies: Iterable[Json]) -> float | None:
    """Sum the steps' costs. None if no model was called, or a price is unknown."""
    costs = [body["usage"].get("costUsd") for body in bodies if body.get("usage")]
    return None if not costs or None in costs else sum(costs)


class TraceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def record(
        self, run_id: str, kind: str, workspace: str, title: str, steps: list[TraceStep]
    ) -> None:
        """Add steps to a run outside any chat. With no workspace, it is listed in all of them."""

        def work(db: sqlite3.Connection) -> None:
            head = (run_id, kind, workspace, title)
            db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", head)
            insert_steps(db, run_id, [evolve(step, turn_id="") for step in steps])

        await self._database.write(work)

    async def recent(self, workspace: str, limit: int, containing: str | None) -> list[Trace]:
        """List traces, newest first. `containing` keeps only sandbox runs that have that text."""

        def work(db: sqlite3.Connection) -> list[Trace]:
            found = [] if containing else list(_recorded(db, workspace, limit))
            chats = "SELECT id, updated_at FROM chats WHERE workspace = ? ORDER BY updated_at DESC"
            for chat_id, updated_at in db.execute(chats, (workspace,)):
                if len(found) >= limit:
                    found = _newest(found, limit)
                    if updated_at < found[-1].at:  # nothing in an older chat could be listed
                        break
                found += _sandbox_runs(db, chat_id, containing or "")
                found += [] if containing else _of_chat(db, chat_id)
            return [_titled(db, trace) for trace in _newest(found, limit)]

        return await self._database.read(work)

    async def recording(self, trace_id: str) -> Recording | None:
        def work(db: sqlite3.Connection) -> Recording | None:
            if steps := _steps(db, "chat_id = ? AND turn_id = '' ORDER BY at, id", trace_id):
                return Recording(steps)
            if named := re.fullmatch(r"(\w+)/([0-9]{1,15})", trace_id):
                return _of_item(db, named[1], int(named[2]))
            if named := re.fullmatch(rf"{REVIEW}-([0-9]{{1,15}})", trace_id):
                steps = _steps(db, "kind = ? AND id = ?", REVIEW, named[1])
            else:
                where = "kind = ? AND json_extract(body, '$.id') = ? ORDER BY id DESC LIMIT 1"
                steps = _steps(db, where, SANDBOX_RUN, trace_id)
            return Recording(steps) if steps else None

        return await self._database.read(work)


def _newest(traces: list[Trace], limit: int) -> list[Trace]:
    return sorted(traces, key=lambda trace: -trace.at)[:limit]


def _steps(db: sqlite3.Connection, where: str, *values: str) -> list[TraceStep]:
    query = f"SELECT turn_id, kind, at, seconds, body FROM trace_steps WHERE {where}"
    rows = db.execute(query, values)
    return [TraceStep(turn, kind, at, took, json.loads(b)) for turn, kind, at, took, b in rows]


def _recorded(db: sqlite3.Connection, workspace: str, limit: int) -> Iterator[Trace]:
    # Each `record` replaces the run's row, so the highest rows are the latest.
    query = """SELECT id, kind, title FROM runs
        WHERE workspace IN (?, '') ORDER BY rowid DESC LIMIT ?"""
    for run_id, kind, title in db.execute(query, (workspace, limit)):
        if steps := _steps(db, "chat_id = ? ORDER BY at", run_id):
            yield Trace(run_id, kind, steps[0].at, title, cost_of(step.body for step in steps))


def _sandbox_runs(db: sqlite3.Connection, chat_id: str, containing: str) -> Iterator[Trace]:
    for step in _steps(db, "chat_id = ? AND kind = ?", chat_id, SANDBOX_RUN):
        output, code = step.body["output"], step.body["code"]
        if any(containing in t or _ungrouped(containing) in _ungrouped(t) for t in (output, code)):
            yield Trace(step.body["id"], SANDBOX_RUN, step.at, output or code)


def _ungrouped(text: str) -> str:
    """Drop digit separators and unify minus signs, so that -1,522.49 matches -1522.49."""
    return re.sub(r"(?<=\d)[,_'\xa0\u202f](?=\d{3}(?!\d))", "", text).replace("\u2212", "-")


def _of_chat(db: sqlite3.Connection, chat_id: str) -> Iterator[Trace]:
    """Yield a chat's reviews, turns and subagents. `_titled` fills in the last two's titles."""
    query = """SELECT id, turn_id, kind, at, json_extract(body, '$.run', '$.usage', '$.action')
        FROM trace_steps WHERE chat_id = ?"""
    runs: dict[tuple[str, str], list[tuple[float, Json]]] = defaultdict(list)
    for row, turn_id, kind, at, facts in db.execute(query, (chat_id,)):
        subagent, usage, action = json.loads(facts)
        body = {"usage": usage}
        runs["turn", turn_id].append((at, body))
        if subagent:
            runs["subagent", subagent].append((at, body))
        if kind == REVIEW:
            title = action.get("command") or action["tool"]
            yield Trace(f"{REVIEW}-{row}", REVIEW, at, title, cost_of([body]))
    for (kind, item_id), steps in runs.items():
        cost = cost_of(body for _, body in steps)
        yield Trace(f"{chat_id}/{item_id}", kind, min(at for at, _ in steps), "", cost)


def _items_from(db: sqlite3.Connection, chat_id: str, item_id: int) -> Iterator[Json]:
    """Yield that item and the rest of its turn."""
    query = "SELECT body FROM items WHERE chat_id = ? AND position >= ? ORDER BY position"
    for (body,) in db.execute(query, (chat_id, item_id - 1)):
        item = json.loads(body)
        if item["kind"] == "turn" and item["id"] != str(item_id):
            return
        yield item


def _titled(db: sqlite3.Connection, trace: Trace) -> Trace:
    if trace.kind not in ("turn", "subagent"):
        return trace
    chat_id, _, item_id = trace.id.partition("/")
    items = _items_from(db, chat_id, int(item_id))
    head = next(items, {})
    if head.get("kind") == "helper":
        return evolve(trace, title=f"{head['name']}: {head['task']}")
    text = next((item["text"] for item in items if item["kind"] == "userMessage"), "")
    return evolve(trace, title=f"(rewound) {text}" if head.get("rewound") else text)


def _of_item(db: sqlite3.Connection, chat_id: str, item_id: int) -> Recording | None:
    head = next(_items_from(db, chat_id, item_id), {})
    if head.get("id") != str(item_id) or head["kind"] not in ("turn", "helper"):
        return None
    turn = (chat_id, head["turnId"])
    query = "SELECT body FROM messages WHERE chat_id = ? AND turn_id = ? ORDER BY position"
    return Recording(
        _steps(db, "chat_id = ? AND turn_id = ? ORDER BY at, id", *turn),
        list(_items_from(db, chat_id, int(head["turnId"]))),
        [json.loads(body) for (body,) in db.execute(query, turn)],
        chat_id,
        head if head["kind"] == "helper" else None,
    )
