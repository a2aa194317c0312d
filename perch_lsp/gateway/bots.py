"""The bots that the user has added, and the checks on what they typed."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from attrs import field, frozen

from perch_lsp.errors import UsageError
from perch_lsp.gateway import DEFAULT_GUEST_LIMIT, files
from perch_lsp.home import Home
from perch_lsp.network import is_loopback
from perch_lsp.settings.agents import EVERYONE

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")  # it names a file
_TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")


@frozen(kw_only=True)
class Bot:
    name: str
    token: str = field(repr=False)
    agent: str
    folder: str
    users: list[str]
    trainers: list[str]
    api_url: str | None = None  # Telegram's own if not set
    guest_limit: int = DEFAULT_GUEST_LIMIT  # answers to all guests together, in a day

    @property
    def id(self) -> str:
        """Telegram's id for the bot. It is public, and stays when the token is replaced."""
        return self.token.partition(":")[0]

    @property
    def has_guests(self) -> bool:
        return EVERYONE not in self.trainers and bool(set(self.users) - set(self.trainers))

    def describe(self) -> str:
        users, trainers = (",".join(one) or "none" for one in (self.users, self.trainers))
        facts = f"agent {self.agent}  users {users}  trainers {trainers}  folder {self.folder}"
        limit = f"  guests get {self.guest_limit:,} answers a day" if self.has_guests else ""
        return f"{self.name}  {facts}{limit}"


def parse_ids(text: str, flag: str) -> list[str]:
    """Read `*`, `none`, or ids with commas between them."""
    ids = [one.strip() for one in text.split(",") if one.strip()]
    if ids == ["none"]:
        return []
    if ids != [EVERYONE] and not all(re.fullmatch("[1-9][0-9]*", one) for one in ids):
        raise UsageError(
            f"{flag} takes '*', none, or Telegram's numeric user ids with commas between them. "
            "A @username won't do, since it can pass to someone else."
        )
    return list(dict.fromkeys(ids))


@frozen
class BotStore:
    _home: Home

    def all(self) -> list[Bot]:
        paths = sorted((self._home.state / "gateway" / "bots").glob("*.json"))
        return [bot for path in paths if (bot := files.read(path, Bot))]

    def get(self, name: str) -> Bot | None:
        return files.read(self._path(name), Bot)

    def add(self, bot: Bot) -> None:
        """Keep the bot, in place of any that has its name."""
        path = self._path(bot.name)
        if not _TOKEN.fullmatch(bot.token):
            raise UsageError("--token takes what @BotFather gave you, which looks like 123:ABC.")
        if bot.api_url and not _is_private_route(bot.api_url):
            raise UsageError(
                "--api-url takes an https:// address, or an http:// one on this machine, "
                "since every request holds the token."
            )
        for other in self.all():
            if other.id == bot.id and other.name != bot.name:
                raise UsageError(f"That token's bot is already added, as {other.name}.")
        files.write(path, bot)

    def remove(self, name: str) -> None:
        if (bot := self.get(name)) is None:
            raise UsageError(f"There is no bot {name}. See `perch-lsp gateway telegram list`.")
        self._path(name).unlink()
        self.state_path(bot).unlink(missing_ok=True)

    def state_path(self, bot: Bot) -> Path:
        return self._home.state_folder("gateway", "state") / f"{bot.id}.json"

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise UsageError("A bot's name is up to 64 small letters, digits, - and _.")
        return self._home.state_folder("gateway", "bots") / f"{name}.json"


def _is_private_route(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_safe = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url))
        return is_safe and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
