"""Checks, applies and remembers a user's choice of mode, model, effort or agent."""

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import explain_auto_review
from perch_lsp.app.config import suggest
from perch_lsp.errors import UsageError
from perch_lsp.models import Models
from perch_lsp.models.effort import STANDARD_LEVELS
from perch_lsp.settings import INHERIT, ROOST, Settings
from perch_lsp.types.modes import FLOCK, Choices


def check_agent(name: str, settings: Settings) -> None:
    if name not in (names := settings.agent_names):
        hint = suggest(name, names) or f" Add [agents.{name}] to your settings."
        raise UsageError(f"There is no agent called {name!r}.{hint}")


def validate(chat: Chat, choices: Choices) -> None:
    """Raise UsageError if the chat can't take these choices."""
    settings, config, models = chat.options.settings, chat.options.config, chat.services.models
    if choices.agent not in (None, settings.agent):
        check_agent(choices.agent or "", config)
        if chat.log.user_texts() or chat.conversation.inbox:
            raise UsageError(f"This chat is with {settings.agent}. Start a new one first.")
    if choices.model not in (None, ROOST):
        models.pick(choices.model or "", config)
    if choices.subagent_model not in (None, ROOST, INHERIT):
        models.pick(choices.subagent_model or "", config)
    if choices.effort is not None:
        _check_effort(models, choices.effort, "There is no effort")
    elif settings.effort == config.effort.lower() and not chat.transcript.turn_id:
        _check_effort(models, settings.effort, "Your settings name an unknown effort,")


def _check_effort(models: Models, effort: str, lead: str) -> None:
    if effort not in STANDARD_LEVELS and effort not in (levels := models.efforts()):
        own = ", ".join(level for level in levels if level not in STANDARD_LEVELS)
        hint = suggest(effort, [*levels, FLOCK])
        raise UsageError(
            f"{lead} {effort!r}.{hint} Use {', '.join(STANDARD_LEVELS)} or "
            f"{FLOCK}, or a model's own level: {own}."
        )


async def configure(chat: Chat, choices: Choices) -> None:
    """Apply the user's choices, and remember them for the workspace's next chats."""
    options = chat.options
    if choices.model or choices.agent or choices.subagent_model:
        options.set_config((await chat.workspace.load_settings()).settings)
    is_new = choices.model not in (None, options.settings.model) or choices.subagent_model
    if is_new and not options.user_is_trainer:
        raise UsageError(f"Only the trainers of {options.settings.agent} can change its model.")
    validate(chat, choices)
    if choices.model == ROOST:
        chat.router.forget_pick()
    options.choose(choices)
    if chat.transcript.turn_id:
        await explain_auto_review(chat)
    await chat.preferences.remember(choices)


async def configure_and_show(chat: Chat, choices: Choices) -> None:
    """As `configure`, but show the settings even if none has changed."""
    before = chat.options.settings
    await configure(chat, choices)
    if chat.options.settings == before:  # a change has been announced already
        chat.reporter.notice(before.describe())
