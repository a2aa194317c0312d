"""The handlers of the requests of the Learning and Traces views."""

from collections.abc import Callable
from typing import Any

from perch_lsp.app.session import Session
from perch_lsp.learning.schedule import NIGHTLY
from perch_lsp.server import protocol
from perch_lsp.server.handlers.chats import positive
from perch_lsp.server.protocol import TextResult
from perch_lsp.types import views

_LISTED_TRACES = 100


class ViewMethods:
    def __init__(self, session: Session) -> None:
        self._preferences, self._traces = session.preferences, session.traces
        self._lessons, self._jobs = session.lessons, session.scheduler

    def handlers(self) -> dict[protocol.Method, Callable[[Any], Any]]:
        return {
            protocol.LESSONS: self._list_lessons,
            protocol.UNLEARN: self._undo,
            protocol.APPROVE_LESSON: self._approve,
            protocol.CONSOLIDATE: self._consolidate,
            protocol.NIGHTLY: self._nightly,
            protocol.JOBS: self._list_jobs,
            protocol.TRACES: self._list_traces,
            protocol.REPLAY: self._replay,
        }

    async def _agent(self, params: protocol.AgentRef) -> str:
        return params.agent or await self._preferences.usual_agent()

    async def _list_lessons(self, params: protocol.AgentRef) -> views.TimeLearn:
        return await self._lessons.timelearn(await self._agent(params))

    async def _undo(self, params: protocol.Ref) -> TextResult:
        return TextResult(await self._lessons.undo(params.id, as_trainer=True))

    async def _approve(self, params: protocol.Ref) -> TextResult:
        return TextResult(await self._lessons.approve(params.id, as_trainer=True))

    async def _consolidate(self, params: protocol.AgentRef) -> TextResult:
        agent = await self._agent(params)
        return TextResult(await self._lessons.consolidate(agent, as_trainer=True))

    async def _nightly(self, params: protocol.NightlyParams) -> TextResult:
        agent = await self._agent(params)
        own = (job.schedule for job in await self._jobs.rows() if job.agent == agent)
        schedule = next(own, NIGHTLY) if params.on else None
        return TextResult(await self._jobs.set_nightly(agent, schedule, as_trainer=True))

    async def _list_jobs(self, _: protocol.Nothing) -> protocol.Jobs:
        return protocol.Jobs(await self._jobs.rows())

    async def _list_traces(self, params: protocol.ListParams) -> protocol.TraceRows:
        limit = positive("limit", params.limit, _LISTED_TRACES)
        return protocol.TraceRows(await self._traces.recent(limit))

    async def _replay(self, params: protocol.Ref) -> protocol.Replay:
        return protocol.Replay(await self._traces.replay(params.id))
