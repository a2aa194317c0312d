"""Scheduled jobs. Any process may run one that is due, and only one does."""

import time

from attrs import evolve

from perch_lsp.agent.services import Services
from perch_lsp.app.lessons import LessonService
from perch_lsp.errors import PerchError
from perch_lsp.learning import locks
from perch_lsp.learning.schedule import next_time
from perch_lsp.learning.timelearn import iso, minute
from perch_lsp.store.database import Database
from perch_lsp.store.jobs import JobStore, ScheduledJob
from perch_lsp.types import views

CONSOLIDATE = "consolidate"
FAILED = "Failed: "


class Scheduler:
    def __init__(self, services: Services, database: Database, lessons: LessonService) -> None:
        self._services, self._lessons, self.store = services, lessons, JobStore(database)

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
        """No schedule turns it off."""
        exists = any(job.agent == agent for job in await self.store.all())
        if schedule is not None or as_trainer or not exists:  # a job can outlive its agent
            await self._lessons.settings_for(agent, as_trainer=as_trainer)
        if schedule is None:
            await self.store.remove(CONSOLIDATE, agent)
            said = f"Scheduled consolidation of {agent} is off."
        else:
            schedule = " ".join(schedule.split())
            first = next_time(schedule, time.time())
            await self.store.schedule(CONSOLIDATE, agent, schedule, first)
            said = f"{agent} consolidates on the schedule {schedule}; next at {minute(iso(first))}."
        self._services.host.show_learning(agent)
        return said

    async def run_due(self) -> list[tuple[str, str]]:
        """Each that was run here: its agent, and its outcome."""
        done = []
        for due in [job for job in await self.store.all() if job.next_at <= time.time()]:
            async with locks.held(self._services.home, f"job-{due.kind}-{due.agent}"):
                # It stays due until it has run, so that the next process makes up for a kill.
                if due.kind == CONSOLIDATE and due in await self.store.all():
                    done.append((due.agent, await self._run(due)))
        return done

    async def _run(self, job: ScheduledJob) -> str:
        try:
            outcome = await self._lessons.consolidate(job.agent)
        except PerchError as error:
            outcome = f"{FAILED}{error}"
        except Exception as error:  # or it would be tried, and paid for, again and again
            outcome = f"{FAILED}a fault in Perch: {error!r}"
        now, first_line = time.time(), outcome.partition("\n")[0]
        later = next_time(job.schedule, now)
        await self.store.ran(evolve(job, next_at=later, last_at=now, outcome=first_line))
        self._services.host.show_learning(job.agent)
        return outcome
