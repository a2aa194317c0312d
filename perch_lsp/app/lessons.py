"""What the front ends can ask about an agent's lessons."""

from collections.abc import Awaitable, Callable

from perch_lsp.agent.services import Services
from perch_lsp.app.choosing import check_agent
from perch_lsp.errors import UsageError
from perch_lsp.learning import timelearn
from perch_lsp.learning.consolidation import consolidate
from perch_lsp.learning.learner import cost
from perch_lsp.learning.ledger import FOUND, Ledger, Logged
from perch_lsp.settings import Settings
from perch_lsp.settings.agents import narrowed
from perch_lsp.store.database import Database
from perch_lsp.store.jobs import JobStore
from perch_lsp.store.workspaces import workspace_key
from perch_lsp.types import views
from perch_lsp.types.messages import NOTHING_USED
from perch_lsp.workspace.text import count, one_line


def _check_trainer(settings: Settings, agent: str) -> None:
    if not settings.trains(agent):
        raise UsageError(
            f"Only the trainers of {agent} can teach it or change what it has learned, and "
            f"{settings.user_id} is not one here. See the setting `trainers`."
        )


class LessonService:
    """`as_trainer` is for a connection's user. Whoever runs the command line owns the files."""

    def __init__(self, services: Services, database: Database) -> None:
        self._services, self._database = services, database

    @property
    def workspace(self) -> str:
        folders = self._services.folders
        return workspace_key(folders[0]) if folders else ""

    async def settings_for(self, agent: str, *, as_trainer: bool = False) -> Settings:
        settings = (await self._services.load_settings()).settings
        check_agent(agent, settings)
        if as_trainer:
            _check_trainer(settings, agent)
        return settings

    def ledger(self, agent: str) -> Ledger:
        return Ledger(self._services.home, self._database, agent)

    async def timelearn(self, agent: str) -> views.TimeLearn:
        settings, jobs = await self.settings_for(agent), await JobStore(self._database).all()
        return views.TimeLearn(
            agent=agent,
            agents=settings.agent_names,
            entries=await timelearn.entries(self.ledger(agent), self._services.host.uri),
            nightly=next((job.schedule for job in jobs if job.agent == agent), None),
        )

    async def problems(self, agent: str) -> list[str]:
        return (await self.ledger(agent).read())[1]

    async def journal(self, agent: str) -> list[Logged]:
        """Newest first."""
        await self.settings_for(agent)
        return [one for one in await self.ledger(agent).journal() if one.made_in.kind != FOUND][
            ::-1
        ]

    async def undo(self, given: str, *, as_trainer: bool) -> str:
        return await self._change(timelearn.undo, given, as_trainer)

    async def approve(self, given: str, *, as_trainer: bool) -> str:
        return await self._change(timelearn.approve, given, as_trainer)

    async def _change(
        self, change: Callable[[Ledger, str], Awaitable[str | None]], given: str, as_trainer: bool
    ) -> str:
        settings, given = (
            (await self._services.load_settings()).settings,
            given.strip(" []").lower(),
        )
        barred = [name for name in settings.agent_names if as_trainer and not settings.trains(name)]
        for agent in (name for name in settings.agent_names if name not in barred):
            if said := await change(self.ledger(agent), given):
                self._services.host.show_learning(agent)
                return said
        for agent in barred:
            _check_trainer(settings, agent)
        raise UsageError(
            f"Nothing learned has the id {one_line(given)!r}. `perch-lsp timelearn` lists them."
        )

    async def consolidate(self, agent: str, *, as_trainer: bool = False) -> str:
        services, settings = self._services, await self.settings_for(agent, as_trainer=as_trainer)
        chosen = (await services.workspaces.recall(self.workspace)).choices.model
        name = settings.learning_model or settings.of_agent(agent).model or chosen or settings.model
        said = await consolidate(services, self._database, settings, agent, name)
        services.host.show_learning(agent)
        return said

    async def status(self, agent: str) -> list[str]:
        settings, ledger = await self.settings_for(agent), self.ledger(agent)
        lessons, problems = await ledger.read()
        memories = sum(one.kind == "memory" for one in lessons)
        waiting = sum(one.waiting for one in lessons)
        skills = count(len(lessons) - memories - waiting, "skill")
        people = narrowed(settings.of_agent(agent).trainers, settings.trainers)
        trainers = "everyone" if people is None or "*" in people else ", ".join(people) or "nobody"
        you = "is one" if settings.trains(agent) else "is not one here"
        idle = f"on, after {settings.learning_idle_s:g} idle seconds"
        rows = [
            f"Folder: {self._services.home.agent_folder(agent)}",
            f"Learned: {memories} in memory, {skills}" + f", {waiting} to approve" * bool(waiting),
            f"Trainers: {trainers}; {settings.user_id} {you}",
            f"Reflection: {idle if settings.learning else 'off (learning = false)'}",
        ]
        for kind in (timelearn.REFLECTION, timelearn.CONSOLIDATION):
            if spent := await ledger.store.spent(agent, kind):
                total = cost(sum((usage for _, usage in spent), NOTHING_USED))
                last = timelearn.minute(timelearn.iso(spent[-1][0]))
                rows.append(f"Spent on {count(len(spent), kind)}: {total}; the last at {last}")
        return rows + problems
