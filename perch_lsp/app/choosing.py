"""A user's choice of mode, model, effort or agent: checked, applied and remembered."""

from perch_lsp.agent.chat import Chat, describe
from perch_lsp.agent.turn import advise
from perch_lsp.app.config import suggest
from perch_lsp.errors import UsageError
from perch_lsp.models.effort import STOPS
from perch_lsp.settings import ROOST, Settings
from perch_lsp.types.modes import FLOCK, Choices


def check_agent(name: str, settings: Settings) -> None:
    if name not in (names := settings.agent_names):
        hint = suggest(name, names) or f" Add [agents.{name}] to your settings."
        raise UsageError(f"There is no agent called {name!r}.{hint}")


def usual_model(settings: Settings, remembered: Choices) -> str:
    """The one that a new chat starts with."""
    agent = remembered.agent if remembered.agent in settings.agent_names else None
    return settings.of_agent(agent or settings.agent).model or remembered.model or settings.model


async def check(chat: Chat, choices: Choices) -> None:
    if choices.agent not in (None, chat.settings.agent):
        check_agent(choices.agent or "", chat.config)
        if chat.said() or chat.inbox:
            raise UsageError(f"This chat is with {chat.settings.agent}. Start a new one first.")
    if choices.model not in (None, ROOST):
        chat.services.models.pick(choices.model or "", chat.config)
    if choices.effort is not None:
        _check_effort(chat, choices.effort, "There is no effort")
    elif chat.settings.effort == chat.config.effort.lower() and not chat.transcript.turn_id:
        _check_effort(chat, chat.settings.effort, "Your settings name an unknown effort,")


def _check_effort(chat: Chat, effort: str, lead: str) -> None:
    if effort not in STOPS and effort not in (levels := chat.services.models.efforts()):
        own = ", ".join(level for level in levels if level not in STOPS)
        raise UsageError(
            f"{lead} {effort!r}.{suggest(effort, [*levels, FLOCK])} Use {', '.join(STOPS)} or "
            f"{FLOCK}, or a model's own level: {own}."
        )


async def configure(chat: Chat, choices: Choices) -> None:
    """The user's own choice, which the workspace's next chats start from."""
    if (choices.model, choices.agent) != (None, None):
        chat.config = (await chat.services.load_settings()).settings
    if choices.model not in (None, chat.settings.model) and not chat.is_trainer:
        raise UsageError(f"Only the trainers of {chat.settings.agent} can change its model.")
    await check(chat, choices)
    if choices.model == ROOST:
        chat.state.roost_pick = None  # it is being asked to choose
    chat.choose(choices)
    if chat.transcript.turn_id:
        await advise(chat)
    await chat.services.workspaces.remember(chat.workspace, choices)


async def set_and_say(chat: Chat, choices: Choices) -> None:
    before = chat.settings
    await configure(chat, choices)
    if chat.settings == before:  # a change announces itself
        chat.transcript.notice(describe(before))
