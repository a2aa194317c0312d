"""Scheduled jobs. Every process that shares the home sees the same ones."""

from attrs import frozen

from perch_lsp.store.database import Database


@frozen
class ScheduledJob:
    kind: str
    agent: str
    schedule: str
    next_at: float
    last_at: float | None = None
    outcome: str | None = None


class JobStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def all(self) -> list[ScheduledJob]:
        query = "SELECT kind, agent, schedule, next_at, last_at, outcome FROM jobs ORDER BY 4, 2"
        return [ScheduledJob(*row) for row in await self._database.fetch(query)]

    async def schedule(self, kind: str, agent: str, schedule: str, next_at: float) -> None:
        """Create or change a job. Setting the same schedule again keeps its next run time."""
        query = """INSERT INTO jobs (kind, agent, schedule, next_at) VALUES (?, ?, ?, ?)
            ON CONFLICT (kind, agent) DO UPDATE
            SET schedule = excluded.schedule, next_at = excluded.next_at
            WHERE schedule != excluded.schedule"""
        await self._database.write(lambda db: db.execute(query, (kind, agent, schedule, next_at)))

    async def remove(self, kind: str, agent: str) -> None:
        query = "DELETE FROM jobs WHERE kind = ? AND agent = ?"
        await self._database.write(lambda db: db.execute(query, (kind, agent)))

    async def ran(self, job: ScheduledJob) -> None:
        """Record a run. If the schedule was changed meanwhile, its next run time is kept."""
        query = """UPDATE jobs SET last_at = ?, outcome = ?,
                next_at = CASE schedule WHEN ? THEN ? ELSE next_at END
            WHERE kind = ? AND agent = ?"""
        row = (job.last_at, job.outcome, job.schedule, job.next_at, job.kind, job.agent)
        await self._database.write(lambda db: db.execute(query, row))
