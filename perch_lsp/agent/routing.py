"""Chooses the model for each job, and falls back to another when Roost's pick fails."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from attrs import Factory, define, evolve, frozen

from perch_lsp.agent import tokens
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.stats import Spending
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models import Job, Model, Models, Needs, NoModel, Outage
from perch_lsp.settings import ROOST, Settings
from perch_lsp.types.messages import ToolResult
from perch_lsp.workspace.text import one_line

T = TypeVar("T")

MAX_OVERFLOWS = 6  # for one request
_SMALLEST_WINDOW = 2048
_TOO_FEW_TOKENS = 8192
_MORE_CONTEXT = {
    "ollama": "set OLLAMA_CONTEXT_LENGTH=32768 for Ollama and restart it",
    "lmstudio": "load it with a longer context in LM Studio",
    "llama-server": "give llama-server a larger --ctx-size",
}
_JOB_WORDS = {Job.MAIN: "", Job.REVIEW: " for reviews", Job.SUMMARY: " for summaries"}


@define
class RoutingState:
    """What the routers of a chat and of its subagents share. Only they change it."""

    roost_pick: str | None
    stays_local: bool  # Roost may pick no hosted model for this chat
    windows: dict[str, int]  # by model: the tokens that overflows have shown to fit
    resolved: dict[tuple[str, Needs], Model] = Factory(dict)  # a cache for one turn


@frozen
class Router:
    """Chooses models for one conversation."""

    state: RoutingState
    _models: Models
    _options: ChatOptions
    _spending: Spending
    _conversation: Conversation
    _reporter: Reporter
    _role: Role

    async def with_model(self, job: Job, use: Callable[[Model], Awaitable[T]]) -> T:
        """Call `use` with the model for that job. Under Roost, try another after an outage."""
        name, named_by_user = self._model_name(job)
        if name != ROOST:
            local_only = self.state.stays_local and not named_by_user
            model = await self._resolve(name, Needs(job, local_only=local_only))
            self._note_use(job, model, is_new=True)
            return await use(model)
        earlier = await self._earlier_pick(job)
        model = earlier or await self._pick(job)
        self._note_use(job, model, is_new=earlier is None)
        return await self._with_fallbacks(job, model, use)

    async def next_model(self, config: Settings) -> Model:
        """Return the model that would take the next turn, without loading or announcing it."""
        settings, chosen = self._options.settings, self._options.model_chosen
        name = settings.model if chosen else config.model_of(settings.agent)
        needs = self._needs(Job.MAIN)
        if name != ROOST and chosen:
            needs = evolve(needs, local_only=False)
        elif name == ROOST and self.state.roost_pick:
            with contextlib.suppress(UsageError):
                return await self._models.preview(self.state.roost_pick, config, needs)
        return await self._models.preview(name, config, needs)

    async def find_model(self, wanted: str, who: str) -> str | None:
        """Return the model that a file asks for, or else say that it isn't there and return None.

        A file never takes a local chat to a hosted model. A family's name, such as `sonnet`, never
        takes a chat from the provider that the user chose to another.
        """
        options, word = self._options, wanted.lower()
        with contextlib.suppress(PerchError):
            now = await self.next_model(options.config)
            models = await self._models.reachable(options.config, [now.name, wanted])
            is_local, is_roost = now.capabilities.local, options.settings.model == ROOST
            for model in sorted([now, *models], key=lambda m: m.provider.name != now.provider.name):
                name, is_near = model.name.lower(), model.provider.name == now.provider.name
                is_kin = word in name.partition("/")[2] and (is_near or is_roost)
                is_it = word == name or ("/" not in word and is_kin)
                if is_it and options.user_is_trainer and (model.capabilities.local or not is_local):
                    return model.name
        self._reporter.warn_once(
            f"{who} asks for the model {one_line(wanted)}, which this chat can't use, so it gets "
            "the usual one."
        )
        return None

    def forget_pick(self) -> None:
        """Have Roost choose again."""
        self.state.roost_pick = None

    def clear_cache(self) -> None:
        """Look each model up again, as the settings may have changed."""
        self.state.resolved = {}

    def window_of(self, model: Model) -> int | None:
        """Return the context window in tokens, from the catalog or from earlier overflows."""
        known = (model.capabilities.context_tokens, self.state.windows.get(model.name))
        return min(filter(None, known), default=None)

    def learn_window(
        self, model: Model, stated: int | None, asked: int, assumed: int | None, share: float
    ) -> None:
        """Lower the window after a request of `asked` tokens, made to fit `assumed`, overflowed.

        A limit that the provider states is used if it is lower. Otherwise the estimate was wrong,
        and only that `share` of it is tried next. Subagents that overflow together get one result.
        """
        if stated and (assumed is None or stated < assumed):
            window = stated
        else:
            window = max(int(min(asked, assumed or asked) * share), _SMALLEST_WINDOW)
        self.state.windows[model.name] = min(window, self.window_of(model) or window)

    async def _resolve(self, name: str, needs: Needs) -> Model:
        resolved = self.state.resolved
        if (name, needs) not in resolved:
            resolved[name, needs] = await self._models.resolve(name, self._options.config, needs)
        return resolved[name, needs]

    async def _with_fallbacks(
        self, job: Job, model: Model, use: Callable[[Model], Awaitable[T]]
    ) -> T:
        """Try models until one answers. Only then does the pick change: the network may be down."""
        models, options = self._models, self._options
        avoid: frozenset[str] = frozenset()

        def needs_after(outage: Outage) -> Needs:
            return evolve(self._needs(job), avoid=avoid | {_failed_name(model, outage)})

        async def has_fallback(outage: Outage) -> bool:
            with contextlib.suppress(NoModel):
                return bool(await models.preview(ROOST, options.config, needs_after(outage)))
            return False

        while True:
            try:
                result = await use(model.with_fallback(has_fallback))
            except Outage as outage:
                if not await has_fallback(outage):
                    raise
                models.cool_down(_failed_name(model, outage))
                needs = needs_after(outage)
                model, avoid = await models.resolve(ROOST, options.config, needs), needs.avoid
                moves = f"Roost moves to {model.name}{_JOB_WORDS[job]}."
                self._reporter.notice(f"{outage.reason}. {moves}", "warning")
            else:
                if avoid and job is Job.MAIN:
                    self.state.roost_pick = model.name
                return result

    def _model_name(self, job: Job) -> tuple[str, bool]:
        """Return the model's name, and whether the user gave it for this chat or this job."""
        options, own = self._options, None
        if job is Job.REVIEW:
            own = options.config.reviewer_model
        elif job is Job.MAIN:
            own = self._role.own_model(options)
        name = own or options.settings.model
        return name, name != ROOST and bool(own or options.model_chosen)

    def _needs(self, job: Job) -> Needs:
        local_only = self.state.stays_local
        if job is not Job.MAIN:  # a summary needs no large window, as it is made in pieces
            return Needs(job, tools=job is Job.REVIEW, local_only=local_only)
        history, counted = self._conversation.history, self._conversation.counted
        images = any(isinstance(message, ToolResult) and message.images for message in history)
        size = max(tokens.of_history(history), counted.tokens if counted else 0)
        return Needs(job, images=images, context_tokens=size, local_only=local_only)

    async def _earlier_pick(self, job: Job) -> Model | None:
        """Return Roost's earlier pick for the chat, if it serves this job.

        In a local chat it serves every job, since a second model would push it out of memory.
        """
        state = self.state
        if state.roost_pick and (job is Job.MAIN or state.stays_local):
            with contextlib.suppress(UsageError):  # its key or its server has gone
                needs = Needs(job, local_only=state.stays_local)
                return await self._resolve(state.roost_pick, needs)
        return None

    async def _pick(self, job: Job) -> Model:
        model = await self._models.resolve(ROOST, self._options.config, self._needs(job))
        if job is Job.MAIN and (earlier := self.state.roost_pick) != model.name:
            self.state.roost_pick = model.name
            lost = f"{earlier} can't be reached any more. " if earlier else ""
            text = f"{lost}Roost picked {model.name}."
            self._reporter.transcript.notice(text, "warning" if earlier else "info")
        return model

    def _note_use(self, job: Job, model: Model, *, is_new: bool) -> None:
        """Keep a chat local if it starts on a local model, and warn of a tiny window."""
        if job is not Job.MAIN or not self._role.is_main:
            return
        if not model.capabilities.local:
            self.state.stays_local = False  # the user asked for a hosted model by name
        elif is_new and not self._spending.by_model:
            self.state.stays_local = True
        if relative := model.capabilities.assumed_like:
            self._reporter.warn_once(
                f"Perch doesn't know {model.name}, and takes its size and price from {relative}. "
                "To correct them, give it a table in models.toml."
            )
        size = model.capabilities.context_tokens or _TOO_FEW_TOKENS
        if size < _TOO_FEW_TOKENS and (remedy := _MORE_CONTEXT.get(model.provider.name)):
            self._reporter.warn_once(
                f"{model.name} has only {size:,} tokens of context; for more, {remedy}."
            )


def _failed_name(model: Model, outage: Outage) -> str:
    """Return the name of what is down: the whole provider, or only this model."""
    return model.provider.name if outage.affects_provider else model.name
