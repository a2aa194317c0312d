"""Which model does a job for a chat, and which takes over when it fails."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from attrs import evolve

from perch_lsp.agent import sizes
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import UsageError
from perch_lsp.models import Job, Model, Needs, NoModel, Outage
from perch_lsp.settings import INHERIT, ROOST, Settings
from perch_lsp.types.messages import ToolResult

T = TypeVar("T")

_TOO_FEW_TOKENS = 8192
_MORE_CONTEXT = {
    "ollama": "set OLLAMA_CONTEXT_LENGTH=32768 for Ollama and restart it",
    "lmstudio": "load it with a longer context in LM Studio",
    "llama-server": "give llama-server a larger --ctx-size",
}
_JOBS = {Job.MAIN: "", Job.REVIEW: " for reviews", Job.SUMMARY: " for summaries"}


async def with_model(thread: Thread, job: Job, use: Callable[[Model], Awaitable[T]]) -> T:
    chat = thread.chat
    name, is_asked_for = _named(thread, job)
    local_only = chat.state.stays_local and not is_asked_for
    if name != ROOST:
        model = await _resolved(chat, name, Needs(job, local_only=local_only))
        _begin(thread, job, model, is_new=True)
        return await use(model)
    kept = await _kept(chat, job)
    model = kept or await _pick(thread, job)
    _begin(thread, job, model, is_new=kept is None)
    return await _with_relief(thread, job, model, use)


async def _resolved(chat: Chat, name: str, needs: Needs) -> Model:
    if (name, needs) not in chat.resolved:
        chat.resolved[name, needs] = await chat.services.models.resolve(name, chat.config, needs)
    return chat.resolved[name, needs]


async def _with_relief(
    thread: Thread, job: Job, model: Model, use: Callable[[Model], Awaitable[T]]
) -> T:
    """The chat's pick changes only once another model has answered: the network may be down."""
    chat, models = thread.chat, thread.chat.services.models
    avoid: frozenset[str] = frozenset()

    def beyond(outage: Outage) -> Needs:
        return evolve(_needs(thread, job), avoid=avoid | {_culprit(model, outage)})

    async def has_fallback(outage: Outage) -> bool:
        with contextlib.suppress(NoModel):
            return bool(await models.preview(ROOST, chat.config, beyond(outage)))
        return False

    while True:
        try:
            result = await use(model.with_fallback(has_fallback))
        except Outage as outage:
            if not await has_fallback(outage):
                raise
            models.cool_down(_culprit(model, outage))
            needs = beyond(outage)
            model, avoid = await models.resolve(ROOST, chat.config, needs), needs.avoid
            reason = str(outage).rpartition("; ")[0] or str(outage).rstrip(".")
            thread.notice(f"{reason}. Roost moves to {model.name}{_JOBS[job]}.", "warning")
        else:
            if avoid and job is Job.MAIN:
                chat.state.roost_pick = model.name
            return result


async def next_model(chat: Chat, config: Settings) -> Model:
    """The one that would take the next turn. Nothing is loaded, kept or said."""
    state, preview = chat.state, chat.services.models.preview
    name = chat.settings.model if state.model_chosen else config.model_of(chat.settings.agent)
    needs = _needs(chat, Job.MAIN)
    if name != ROOST and state.model_chosen:
        needs = evolve(needs, local_only=False)
    elif name == ROOST and state.roost_pick:
        with contextlib.suppress(UsageError):
            return await preview(state.roost_pick, config, needs)
    return await preview(name, config, needs)


def _named(thread: Thread, job: Job) -> tuple[str, bool]:
    """The model's name, and whether the user gave that name for this chat or this job."""
    chat, own = thread.chat, None
    if job is Job.REVIEW:
        own = chat.config.reviewer_model
    elif job is Job.MAIN and thread.helper and chat.config.subagent_model != INHERIT:
        own = chat.config.subagent_model
    name = own or chat.settings.model
    return name, name != ROOST and bool(own or chat.state.model_chosen)


def _needs(thread: Thread, job: Job) -> Needs:
    local_only = thread.chat.state.stays_local
    if job is not Job.MAIN:  # a summary is made in as many pieces as it takes
        return Needs(job, tools=job is Job.REVIEW, local_only=local_only)
    images = any(isinstance(message, ToolResult) and message.images for message in thread.history)
    size = max(sizes.of_history(thread.history), thread.counted[1] if thread.counted else 0)
    return Needs(job, images=images, context_tokens=size, local_only=local_only)


async def _kept(chat: Chat, job: Job) -> Model | None:
    """A local chat's side jobs use it too: a second model would push it out of memory."""
    state = chat.state
    if state.roost_pick and (job is Job.MAIN or state.stays_local):
        with contextlib.suppress(UsageError):  # its key or its server has gone
            needs = Needs(job, local_only=state.stays_local)
            return await _resolved(chat, state.roost_pick, needs)
    return None


async def _pick(thread: Thread, job: Job) -> Model:
    chat = thread.chat
    model = await chat.services.models.resolve(ROOST, chat.config, _needs(thread, job))
    if job is Job.MAIN and (earlier := chat.state.roost_pick) != model.name:
        chat.state.roost_pick = model.name
        lost = f"{earlier} can't be reached any more. " if earlier else ""
        chat.notice(f"{lost}Roost picked {model.name}.", "warning" if earlier else "info")
    return model


def _begin(thread: Thread, job: Job, model: Model, *, is_new: bool) -> None:
    chat, capabilities = thread.chat, model.capabilities
    if job is not Job.MAIN or thread.helper:
        return
    if not capabilities.local:
        chat.state.stays_local = False  # it got here only by being asked for
    elif is_new and not chat.state.spent:
        chat.state.stays_local = True
    size = capabilities.context_tokens or _TOO_FEW_TOKENS
    if size < _TOO_FEW_TOKENS and (remedy := _MORE_CONTEXT.get(model.provider.name)):
        chat.warn_once(f"{model.name} has only {size:,} tokens of context; for more, {remedy}.")


def _culprit(model: Model, outage: Outage) -> str:
    return model.provider.name if outage.is_providers else model.name
