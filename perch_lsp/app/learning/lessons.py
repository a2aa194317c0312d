"""Lists, undoes, approves and consolidates an agent's lessons, for the front ends."""

from collections.abc import Awaitable, Callable

from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.choices import check_agent
from perch_lsp.errors import UsageError
from perch_lsp.learning import timelearn
from perch_lsp.learning.consolidation import consolidate
from perch_lsp.learning.learner import Resources, cost
from perch_lsp.learning.ledger import FOUND, Ledger, Logged
from perch_lsp.settings import Settings
from perch_lsp.settings.agents import narrowed
from perch_lsp.store.jobs import JobStore
from perch_lsp.types import views
from perch_lsp.types.frontend import LessonsChanged
from perch_lsp.types.messages import NOTHING_USED
from perch_lsp.workspace.text import count, one_line


def _check_trainer(settings: Settings, agent: str) -> None:
    if not settings.trains(agent):
        raise UsageError(
            f"Only the trainers of {agent} can teach it or change what it has learned, and "
            f"{settings.user_id} is not one here. See the setting `trainers`."
        )


class LessonService:
    """With `as_trainer`, a method checks that the session's user is one of the agent's trainers.

    The command line skips that check, since whoever runs it owns the files anyway.
    """

    def __init__(
        self, resources: Resources, workspace: Workspace, emit: Callable[[LessonsChanged], None]
    ) -> None:
        self._resources, self._workspace, self._emit = resources, workspace, emit
        self._home, self._database = resources.home, resources.database

    async def settings_for(self, agent: str, *, as_trainer: bool = False) -> Settings:
        settings = (await self._workspace.load_settings()).settings
        check_agent(agent, settings)
        if as_trainer:
            _check_trainer(settings, agent)
        return settings

    def ledger(self, agent: str) -> Ledger:
        return Ledger(self._home, self._database, agent)

    async def timelearn(self, agent: str) -> views.TimeLearn:
        settings, jobs = await self.settings_for(agent), await JobStore(self._database).all()
        return views.TimeLearn(
            agent=agent,
            agents=settings.agent_names,
            entries=await timelearn.entries(self.ledger(agent), self._workspace.documents.uri),
            nightly=next((job.schedule for job in jobs if job.agent == agent), None),
        )

    async def problems(self, agent: str) -> list[str]:
        return (await self.ledger(agent).read())[1]

    async def journal(self, agent: str) -> list[Logged]:
        """Return every change that was made to the agent's lessons, newest first."""
        await self.settings_for(agent)
        logged = await self.ledger(agent).journal()
        return [one for one in reversed(logged) if one.made_in.kind != FOUND]

    async def undo(self, given: str, *, as_trainer: bool) -> str:
        return await self._change(timelearn.undo, given, as_trainer)

    async def approve(self, given: str, *, as_trainer: bool) -> str:
        return await self._change(timelearn.approve, given, as_trainer)

    async def _change(
        self, change: Callable[[Ledger, str], Awaitable[str | None]], given: str, as_trainer: bool
    ) -> str:
        """Apply `change` for the agent that has a lesson or a pass with the `given` id."""
        settings = (await self._workspace.load_settings()).settings
        given = given.strip(" []").lower()
        barred = [name for name in settings.agent_names if as_trainer and not settings.trains(name)]
        for agent in (name for name in settings.agent_names if name not in barred):
            if text := await change(self.ledger(agent), given):
                self._emit(LessonsChanged(agent))
                return text
        for agent in barred:
            _check_trainer(settings, agent)
        raise UsageError(
            f"Nothing learned has the id {one_line(given)!r}. `perch-lsp timelearn` lists them."
        )

    async def consolidate(self, agent: str, *, as_trainer: bool = False) -> str:
        settings = await self.settings_for(agent, as_trainer=as_trainer)
        chosen = (await self._workspace.preferences.read()).choices.model
        name = settings.learning_model or settings.of_agent(agent).model or chosen or settings.model
        text = await consolidate(self._resources, settings, agent, name)
        self._emit(LessonsChanged(agent))
        return text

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
            f"Folder: {self._home.agent_folder(agent)}",
            f"Learned: {memories} in memory, {skills}"
            + (f", {waiting} to approve" if waiting else ""),
            f"Trainers: {trainers}; {settings.user_id} {you}",
            f"Reflection: {idle if settings.learning else 'off (learning = false)'}",
        ]
        for kind in (timelearn.REFLECTION, timelearn.CONSOLIDATION):
            if spent := await ledger.store.spent(agent, kind):
                total = cost(sum((usage for _, usage in spent), NOTHING_USED))
                last = timelearn.minute(timelearn.iso(spent[-1][0]))
                rows.append(f"Spent on {count(len(spent), kind)}: {total}; the last at {last}")
        return rows + problems
