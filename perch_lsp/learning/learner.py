"""The model that learns: its loop, its trace and its cost."""

import contextlib
import time
from collections.abc import AsyncIterator
from importlib import resources

from anyio import to_thread
from attrs import Factory, define, evolve

from perch_lsp import wire
from perch_lsp.agent import sizes
from perch_lsp.agent.services import Services
from perch_lsp.errors import PerchError
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.skills import SkillSource, find_skills
from perch_lsp.learning import tools
from perch_lsp.learning.draft import Draft
from perch_lsp.learning.ledger import new_pass_id
from perch_lsp.learning.lessons import LessonChange
from perch_lsp.learning.secrets import Secrets
from perch_lsp.models import ContextOverflow, Model, Request
from perch_lsp.settings import Settings
from perch_lsp.store.chats import TraceStep
from perch_lsp.store.database import Database
from perch_lsp.store.lessons import LessonStore
from perch_lsp.store.traces import TraceStore
from perch_lsp.types.messages import (
    NOTHING_USED,
    Message,
    Reply,
    Text,
    ToolResult,
    Usage,
    UserMessage,
)
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.secrets import is_secret_variable
from perch_lsp.workspace.text import dollars, printable

_USUAL_WINDOW = 100_000
_MOST_ROOM = 40_000  # tokens. A model misses things in more than this.
_LEAST_ROOM = 400
_SMALL_WINDOW = 32_768
_CUT_OFF = "Not run: your reply was cut off. Make fewer and shorter calls at a time."


@define
class LearningOutcome:
    passes: dict[str, list[LessonChange]] = Factory(dict)  # what has landed, by the pass's id
    usage: Usage | None = None  # None if no model was called

    @property
    def changes(self) -> list[LessonChange]:
        return [change for own in self.passes.values() for change in own]


def cost(usage: Usage) -> str:
    tokens = f"{usage.input_tokens + usage.output_tokens:,} tokens"
    return tokens if usage.cost_usd is None else f"{dollars(usage.cost_usd)}, {tokens}"


def secrets_of(services: Services, settings: Settings) -> Secrets:
    keys = services.models.key_variables(settings)
    pairs = services.environ.items()
    return Secrets(v for name, v in pairs if name in keys or is_secret_variable(name, v))


async def other_skills(services: Services, agent: str) -> list[str]:
    """The names that a learned skill can't have, since it would never be offered."""
    reader = Reader(Roots([Root(folder) for folder in services.folders]))
    skills = await to_thread.run_sync(find_skills, reader, services.home, agent, "")
    return [name for name, skill in skills.items() if skill.source is not SkillSource.LEARNED]


class Learner:
    def __init__(self, kind: str, model: Model, outcome: LearningOutcome) -> None:
        self._kind, self._model, self._outcome = kind, model, outcome
        self._id = f"{kind}-{new_pass_id()[1:]}"
        prompt = resources.files(__package__).joinpath(f"texts/{kind}.md")
        self._system = prompt.read_text("utf-8").strip()
        self._steps: list[TraceStep] = []
        self._window = model.capabilities.context_tokens or _USUAL_WINDOW
        self.room = self._room_in(self._window)  # tokens, for what it is given to read

    def _room_in(self, window: int) -> int:
        fixed = sizes.of_text(self._system) + sizes.of_tools(tools.SPECS)
        return max(min((window - fixed) // 2, _MOST_ROOM), _LEAST_ROOM)

    def shrink(self, error: ContextOverflow, case: str) -> None:
        """After an overflow, so that the same can be read again in smaller parts."""
        if self.room <= _LEAST_ROOM:
            raise PerchError(
                f"{self._model.name} has too small a context to learn with. Set learning_model."
            )
        self._window = error.limit or self._window
        halved = min(self.room, sizes.of_text(case)) // 2
        self.room = max(min(halved, self._room_in(self._window)), _LEAST_ROOM)

    async def work(self, case: str, draft: Draft, most_steps: int) -> bool:
        """True if the model came to its end."""
        history: list[Message] = [UserMessage(printable(case))]
        self._trace("task", time.time(), title="What the learner was given", text=printable(case))
        for _ in range(most_steps):
            reply = await self._ask(history)
            if reply.finish == "refusal":
                raise PerchError(f"{self._model.name} declined. Set another learning_model.")
            if not reply.calls and reply.finish == "length":
                raise PerchError(
                    f"The reply of {self._model.name} was cut off, so nothing was changed. Raise "
                    "its provider's max_output_tokens, or set another learning_model."
                )
            if not reply.calls:
                return True
            history.append(reply)
            for call in reply.calls:
                started = time.time()
                if reply.finish == "length" and call is reply.parts[-1]:
                    result = ToolResult(call.id, call.name, _CUT_OFF, failed=True)
                else:
                    result = await to_thread.run_sync(tools.run, draft, call)
                history.append(evolve(result, text=draft.secrets.hidden(result.text)))
                text = draft.secrets.hidden(printable(f"{call.arguments}\n{result.text}"))
                outcome = "failed" if result.failed else "done"
                self._trace(
                    "tool", started, tool=call.name, title=call.name, outcome=outcome, text=text
                )
        return False

    async def _ask(self, history: list[Message]) -> Reply:
        started, name = time.time(), self._model.name
        budget = self._window // 4 if self._window < _SMALL_WINDOW else None
        request = Request(self._system, history, tools.SPECS, self._id, "low", budget)
        try:
            reply = await self._model.reply(request, lambda _: None)
        except PerchError as error:
            self._trace("model", started, model=name, outcome="failed", error=str(error))
            raise
        self._outcome.usage = (self._outcome.usage or NOTHING_USED) + reply.usage
        text = "".join(part.text for part in reply.parts if isinstance(part, Text))
        usage = wire.dump(reply.usage)
        self._trace("model", started, model=name, outcome=reply.finish, usage=usage, text=text)
        return reply

    def _trace(self, kind: str, started: float, **body: object) -> None:
        self._steps.append(TraceStep("", kind, started, time.time() - started, body))

    @contextlib.asynccontextmanager
    async def traced(
        self, database: Database, agent: str, workspace: str, title: str
    ) -> AsyncIterator[None]:
        """A pass that fails or is stopped has cost something too."""
        try:
            yield
        finally:
            if self._steps:
                await TraceStore(database).record(
                    self._id, self._kind, workspace, title, self._steps
                )
            if self._outcome.usage:
                await LessonStore(database).spend(agent, self._kind, self._outcome.usage)
