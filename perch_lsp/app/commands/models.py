"""The slash commands about the model and its effort, and the editors' menu of them."""

import contextlib

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.choices import configure_and_show
from perch_lsp.app.commands.base import Command
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models import Capabilities, Model
from perch_lsp.models.effort import STANDARD_LEVELS, nearest_level, offered_levels
from perch_lsp.settings import INHERIT, ROOST, Settings
from perch_lsp.types.modes import FLOCK, Choices
from perch_lsp.types.views import ModelChoice, ModelMenu


async def model_menu(chat: Chat) -> ModelMenu:
    config = chat.options.config
    with contextlib.suppress(UsageError):  # a model may have been set since the last turn
        config = (await chat.workspace.load_settings()).settings
    current, _ = await _current(chat, config)
    return await _menu(chat, config, current)


async def _current(chat: Chat, config: Settings) -> tuple[Model | None, str]:
    """Return the model that would take the next turn, or else why none would."""
    try:
        return await chat.router.next_model(config), ""
    except PerchError as error:
        return None, str(error)


async def _menu(chat: Chat, config: Settings, current: Model | None) -> ModelMenu:
    in_use = [*([current.name] if current else []), chat.options.subagent_model]
    try:
        reachable = await chat.services.models.reachable(config, in_use)
    except UsageError:  # a turn reports it, as /model does
        reachable = []
    picks = f"; now {current.name}" if current and chat.options.settings.model == ROOST else ""
    choices = [ModelChoice(name=ROOST, detail=f"picks a model for each job{picks}")]
    choices += [
        ModelChoice(name=model.name, detail=_detail(model.capabilities)) for model in reachable
    ]
    reasoning = current.capabilities.reasoning if current else None
    return ModelMenu(
        models=choices,
        efforts=list(offered_levels(reasoning)),
        current=current.name if current else None,
        effort=nearest_level(chat.options.settings.effort, reasoning),
        subagent_model=chat.options.settings.subagent_model or config.subagent_model,
    )


def _detail(capabilities: Capabilities) -> str:
    price, size = capabilities.price, capabilities.context_tokens
    if price is None:
        words = ["price unknown"]
    elif price.input or price.output:
        words = [f"{_dollars(price.input)} in, {_dollars(price.output)} out per 1M tokens"]
    else:
        words = ["no charge"]
    if size:
        words.append(f"{size / 1e6:.2g}M context" if size >= 1e6 else f"{size // 1000}k context")
    if capabilities.local:
        words.append("local")
    if not capabilities.tools:
        words.append("no tools")
    return ", ".join(words)


def _dollars(amount: float) -> str:
    return f"${amount:.2f}".removesuffix(".00")


async def _model(chat: Chat, turn: Turn, name: str) -> None:
    if name:
        await configure_and_show(chat, Choices(model=name))
    current, problem = await _current(chat, chat.options.config)
    if not name:
        chosen = chat.options.settings.model
        rows = (
            f"- {choice.name}{' (chosen)' if choice.name == chosen else ''}: {choice.detail}"
            for choice in (await _menu(chat, chat.options.config, current)).models
        )
        chat.reporter.notice("\n".join(["Models, for /model NAME:", *rows]))
    elif current:
        chat.reporter.notice(
            f"{current.name}: {_detail(current.capabilities)}.{_effort_note(chat, current)}"
        )
    if problem:
        chat.reporter.notice(problem, "warning")


async def _subagent_model(chat: Chat, turn: Turn, name: str) -> None:
    if name:
        await configure_and_show(chat, Choices(subagent_model=name))
        return
    menu = await model_menu(chat)
    rows = (
        f"- {one.name}{' (chosen)' if one.name == menu.subagent_model else ''}: {one.detail}"
        for one in [ModelChoice(name=INHERIT, detail="the chat's own model"), *menu.models]
    )
    chat.reporter.notice("\n".join(["Models, for /subagent-model NAME:", *rows]))


async def _effort(chat: Chat, turn: Turn, level: str) -> None:
    await configure_and_show(chat, Choices(effort=level, flock=False) if level else Choices())
    current, _ = await _current(chat, chat.options.config)
    if current and (not level or _effort_note(chat, current)):
        offered = ", ".join(offered_levels(current.capabilities.reasoning))
        chat.reporter.notice(
            f"{current.name} offers {offered} and {FLOCK}.{_effort_note(chat, current)}"
        )


def _effort_note(chat: Chat, model: Model) -> str:
    """Say which level the chosen effort runs as, if the model lacks that effort."""
    chosen, reasoning = chat.options.settings.effort, model.capabilities.reasoning
    nearest = nearest_level(chosen, reasoning)
    return "" if nearest == chosen else f" On it, effort {chosen} runs as {nearest}."


async def _flock(chat: Chat, turn: Turn, state: str) -> None:
    if state not in ("", "on", "off"):
        raise UsageError("Write /flock, /flock on or /flock off.")
    await configure_and_show(
        chat, Choices(flock=state == "on" if state else not chat.options.settings.flock)
    )


COMMANDS = [
    Command("effort", "|".join([*STANDARD_LEVELS, FLOCK]), "Set how hard the model works", _effort),
    Command("flock", "[on|off]", "Have a team of workers do each task", _flock),
    Command("model", "[PROVIDER/MODEL|roost]", "List the models, or choose one", _model),
    Command(
        "subagent-model", "[PROVIDER/MODEL|inherit]", "Choose the subagents' model", _subagent_model
    ),
]
