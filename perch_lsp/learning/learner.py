"""Runs the model that learns, and records its trace and its cost."""

import contextlib
import functools
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from importlib import resources
from pathlib import Path

from anyio import to_thread
from attrs import Factory, define, evolve, frozen

from perch_lsp import wire
from perch_lsp.agent import tokens
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Step
from perch_lsp.agent.loop import Loop
from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.skills import SkillSource, find_skills
from perch_lsp.learning import tools
from perch_lsp.learning.draft import Draft
from perch_lsp.learning.ledger import new_pass_id
from perch_lsp.learning.lessons import LessonChange
from perch_lsp.models import ContextOverflow, Model, Models, Request
from perch_lsp.settings import Settings
from perch_lsp.store.chats import TraceStep
from perch_lsp.store.database import Database
from perch_lsp.store.lessons import LessonStore
from perch_lsp.store.traces import TraceStore
from perch_lsp.types.items import StopReason
from perch_lsp.types.messages import NOTHING_USED, Reply, ToolResult, Usage, UserMessage
from perch_lsp.workspace.redaction import Secrets
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.text import dollars, printable

_USUAL_WINDOW = 100_000
_MAX_ROOM = 40_000  # tokens. A model misses things in more than this.
_MIN_ROOM = 400
_SMALL_WINDOW = 32_768
_CUT_OFF = "Not run: your reply was cut off. Make fewer and shorter calls at a time."


@define
class LearningOutcome:
    passes: dict[str, list[LessonChange]] = Factory(dict)  # what was saved, by the pass's id
    usage: Usage | None = None  # None if no model was called

    @property
    def changes(self) -> list[LessonChange]:
        return [change for own in self.passes.values() for change in own]


def cost(usage: Usage) -> str:
    used = f"{usage.input_tokens + usage.output_tokens:,} tokens"
    return used if usage.cost_usd is None else f"{dollars(usage.cost_usd)}, {used}"


@frozen
class Resources:
    """What a reflection or a consolidation needs from the process and the workspace."""

    home: Home
    environ: Mapping[str, str]
    models: Models
    database: Database
    folders: Sequence[Path]

    def secrets(self, settings: Settings) -> Secrets:
        """Collect the values of the environment's keys and tokens, which no lesson may hold."""
        return Secrets.of_variables(self.environ, self.models.key_variables(settings))

    async def taken_skill_names(self, agent: str) -> list[str]:
        """Return the names of other skills, which would hide a learned one of the same name."""
        reader = Reader(Roots([Root(folder) for folder in self.folders]))
        skills = await to_thread.run_sync(find_skills, reader, self.home, agent, "")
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
        fixed = tokens.of_text(self._system) + tokens.of_tools(tools.SPECS)
        return max(min((window - fixed) // 2, _MAX_ROOM), _MIN_ROOM)

    def shrink(self, error: ContextOverflow, task: str) -> None:
        """Lower `room` after an overflow, so that the same can be read in smaller parts."""
        if self.room <= _MIN_ROOM:
            raise PerchError(
                f"{self._model.name} has too small a context to learn with. Set learning_model."
            )
        self._window = error.limit or self._window
        halved = min(self.room, tokens.of_text(task)) // 2
        self.room = max(min(halved, self._room_in(self._window)), _MIN_ROOM)

    async def work(self, task: str, draft: Draft, max_steps: int) -> bool:
        """Have the model do a task, with tools that change `draft`. Return True if it finished."""
        conversation = Conversation(self._id)
        conversation.record(UserMessage(printable(task)))
        self._trace("task", time.time(), title="What the learner was given", text=printable(task))
        ask_model = functools.partial(self._ask, conversation)
        run_calls = functools.partial(self._run_calls, conversation, draft)
        stop = await Loop(conversation, ask_model, run_calls, Hook()).run(max_steps)
        return stop.reason is StopReason.DONE

    async def _run_calls(self, conversation: Conversation, draft: Draft, reply: Reply) -> Step:
        for call in reply.calls:
            started = time.time()
            if reply.finish == "length" and call is reply.parts[-1]:
                result = ToolResult(call.id, call.name, _CUT_OFF, failed=True)
            else:
                result = await to_thread.run_sync(tools.run, draft, call)
            conversation.record(evolve(result, text=draft.secrets.redact(result.text)))
            text = draft.secrets.redact(printable(f"{call.arguments}\n{result.text}"))
            outcome = "failed" if result.failed else "done"
            self._trace(
                "tool", started, tool=call.name, title=call.name, outcome=outcome, text=text
            )
        return Step(reply)

    async def _ask(self, conversation: Conversation) -> Reply:
        started, name = time.time(), self._model.name
        budget = self._window // 4 if self._window < _SMALL_WINDOW else None
        request = Request(self._system, conversation.history, tools.SPECS, self._id, "low", budget)
        try:
            reply = await self._model.reply(request, lambda _: None)
        except PerchError as error:
            self._trace("model", started, model=name, outcome="failed", error=str(error))
            raise
        self._outcome.usage = (self._outcome.usage or NOTHING_USED) + reply.usage
        facts = {"outcome": reply.finish, "usage": wire.dump(reply.usage), "text": reply.text}
        self._trace("model", started, model=name, **facts)
        if reply.finish == "refusal":
            raise PerchError(f"{name} declined. Set another learning_model.")
        if not reply.calls and reply.finish == "length":
            raise PerchError(
                f"The reply of {name} was cut off, so nothing was changed. Raise its provider's "
                "max_output_tokens, or set another learning_model."
            )
        conversation.record(reply)
        return reply

    def _trace(self, kind: str, started: float, **body: object) -> None:
        self._steps.append(TraceStep("", kind, started, time.time() - started, body))

    @contextlib.asynccontextmanager
    async def traced(
        self, database: Database, agent: str, workspace: str, title: str
    ) -> AsyncIterator[None]:
        """Store the trace and the cost at the end of the block, even if it fails or is stopped."""
        try:
            yield
        finally:
            if self._steps:
                await TraceStore(database).record(
                    self._id, self._kind, workspace, title, self._steps
                )
            if self._outcome.usage:
                await LessonStore(database).spend(agent, self._kind, self._outcome.usage)
