"""Decides who is a trainer, a guest or a stranger, by Telegram's id alone."""

import enum

from attrs import evolve

from perch_lsp.gateway.bots import Bot
from perch_lsp.settings import Settings
from perch_lsp.settings.agents import EVERYONE, admits
from perch_lsp.types.modes import DEFAULT_AGENT


class Access(enum.Enum):
    STRANGER = enum.auto()  # gets no answer
    GUEST = enum.auto()  # gets a model with no tools
    TRAINER = enum.auto()  # gets a Session


def may_talk(bot: Bot, user: int) -> bool:
    return admits(bot.users, str(user))


def access_of(bot: Bot, user: int, settings: Settings) -> Access:
    """A trainer must be in the bot's two lists, and in any that the settings have."""
    if not may_talk(bot, user):
        return Access.STRANGER
    if admits(bot.trainers, str(user)) and evolve(settings, user=str(user)).trains(bot.agent):
        return Access.TRAINER
    return Access.GUEST


def warnings_about(bot: Bot, settings: Settings) -> list[str]:
    """Describe what the bot's lists do that their author may not have meant."""
    if not bot.users:
        return [f"Nobody may talk to {bot.name} until you add it again with --users."]
    if EVERYONE in bot.trainers:
        who = "Anyone on Telegram" if EVERYONE in bot.users else "Each of its users"
        return [f"{who} can read files and run commands on this machine through {bot.name}."]
    reasons = {
        Access.STRANGER: "isn't in --users",
        Access.GUEST: f"isn't among the trainers of {bot.agent} in your settings",
    }
    warnings = [
        f"{user} is not a trainer of {bot.name}, since that id {reason}."
        for user in bot.trainers
        if (reason := reasons.get(access_of(bot, int(user), settings)))
    ]
    if bot.agent == DEFAULT_AGENT and bot.has_guests:
        warnings.append(
            f"Guests of {bot.name} can ask what {bot.agent} has learned about you and other people "
            "(USER.md and people.md). To keep that private, give the bot another --agent."
        )
    return warnings
