"""Schedules and runs jobs. Any process may run a due job, and a lock lets only one do so."""

import time
from collections.abc import Callable

from attrs import evolve, frozen

from perch_lsp.app.learning.lessons import LessonService
from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.learning import locks
from perch_lsp.learning.schedule import describe_schedule, next_time
from perch_lsp.learning.timelearn import iso, minute
from perch_lsp.store.database import Database
from perch_lsp.store.jobs import JobStore, ScheduledJob
from perch_lsp.types import views
from perch_lsp.types.frontend import LessonsChanged

CONSOLIDATE = "consolidate"


@frozen
class JobRun:
    agent: str
    outcome: str  # in words
    failed: bool


class Scheduler:
    def __init__(
        self,
        home: Home,
        database: Database,
        lessons: LessonService,
        emit: Callable[[LessonsChanged], None],
    ) -> None:
        self._home, self._lessons, self._emit, self.store = home, lessons, emit, JobStore(database)

    async def rows(self) -> list[views.JobRow]:
        return [
            views.JobRow(
                kind=job.kind,
                agent=job.agent,
                schedule=job.schedule,
                next_at=iso(job.next_at),
                last_at=iso(job.last_at) if job.last_at else None,
                outcome=job.outcome,
            )
            for job in await self.store.all()
        ]

    async def set_nightly(self, agent: str, schedule: str | None, *, as_trainer: bool) -> str:
        """Set an agent's consolidation schedule, or remove it. Return what to tell the user."""
        exists = any(job.agent == agent for job in await self.store.all())
        if schedule is not None or as_trainer or not exists:  # a job can outlive its agent
            await self._lessons.settings_for(agent, as_trainer=as_trainer)
        if schedule is None:
            await self.store.remove(CONSOLIDATE, agent)
            text = f"Scheduled consolidation of {agent} is off."
        else:
            schedule = " ".join(schedule.split())
            first = next_time(schedule, time.time())
            await self.store.schedule(CONSOLIDATE, agent, schedule, first)
            text = (
                f"The lessons of {agent} are consolidated {describe_schedule(schedule)} "
                f"(cron: {schedule}). Next run: {minute(iso(first))}."
            )
        self._emit(LessonsChanged(agent))
        return text

    async def run_due(self) -> list[JobRun]:
        """Run the jobs that are due, and return those that this process ran."""
        done = []
        for due in [job for job in await self.store.all() if job.next_at <= time.time()]:
            async with locks.held(self._home, f"job-{due.kind}-{due.agent}"):
                # It stays due until it has run, so another process runs it after a kill.
                if due.kind == CONSOLIDATE and due in await self.store.all():
                    done.append(await self._run(due))
        return done

    async def _run(self, job: ScheduledJob) -> JobRun:
        failed = True
        try:
            outcome, failed = await self._lessons.consolidate(job.agent), False
        except PerchError as error:
            outcome = f"Failed: {error}"
        except Exception as error:  # or it would be tried, and paid for, again and again
            outcome = f"Failed: a fault in Perch: {error!r}"
        now, first_line = time.time(), outcome.partition("\n")[0]
        later = next_time(job.schedule, now)
        await self.store.ran(evolve(job, next_at=later, last_at=now, outcome=first_line))
        self._emit(LessonsChanged(job.agent))
        return JobRun(job.agent, outcome, failed)
