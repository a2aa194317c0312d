"""Calls the Bot API through python-telegram-bot, and returns the gateway's own types."""

import contextlib
import datetime
import logging
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import anyio
import telegram
from telegram import error as errors
from telegram.request import HTTPXRequest
from telegram.warnings import PTBDeprecationWarning, PTBUserWarning

from perch_lsp.errors import PerchError
from perch_lsp.gateway.bots import Bot
from perch_lsp.gateway.state import Incoming, Outgoing, Press
from perch_lsp.network import proxy_for, ssl_context

_log = logging.getLogger(__name__)
_TELEGRAM = "https://api.telegram.org"
_POLL_SECONDS = 25
_BEST_EFFORT_SECONDS = 3


class TryAgain(PerchError):
    """The network, the server or a rate limit is in the way."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds  # if Telegram said how long to wait


class Undeliverable(PerchError):
    """Telegram will never take this request, as when its user has blocked the bot."""


class BotApi:
    def __init__(self, bot: Bot, environ: Mapping[str, str]) -> None:
        url = (bot.api_url or _TELEGRAM).rstrip("/")
        self._token = bot.token
        # The library warns about its own use of `retry_after`, whose two types are both handled.
        warnings.filterwarnings("ignore", ".*`retry_after`", PTBDeprecationWarning)
        warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'", PTBUserWarning)
        self._request = HTTPXRequest(
            read_timeout=30,
            proxy=proxy_for(url, environ),
            httpx_kwargs={"verify": ssl_context(environ), "trust_env": False},
        )
        self._bot = telegram.Bot(
            bot.token,
            base_url=lambda token: f"{url}/bot{token}",
            base_file_url=lambda token: f"{url}/file/bot{token}",
            request=self._request,
            get_updates_request=self._request,
        )

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._request.shutdown()

    async def poll(self, offset: int | None) -> tuple[int | None, list[Incoming | Press]]:
        """Confirm the updates before `offset`, and wait for more. Return the next offset too."""
        kinds = ["message", "callback_query"]
        query = {"offset": offset, "timeout": _POLL_SECONDS, "allowed_updates": kinds}
        # `get_updates` fails on the whole batch, for ever, if it can't parse one update in it.
        with self._translated_errors():
            updates = await self._bot.do_api_request(
                "getUpdates", query, read_timeout=_POLL_SECONDS + 30
            )
        following = updates[-1]["update_id"] + 1 if updates else None
        return following, [one for one in map(self._parse, updates) if one]

    def _parse(self, update: dict[str, Any]) -> Incoming | Press | None:
        try:
            return _read(telegram.Update.de_json(update, self._bot))
        except Exception as error:  # the library raises whatever its constructors do
            _log.warning("Skipped an update that python-telegram-bot can't parse: %r", error)
            return None

    async def send(self, message: Outgoing) -> None:
        """Send plain text. A link gets no preview, for which Telegram would fetch it."""
        rows = [
            [telegram.InlineKeyboardButton(button.label, callback_data=button.data)]
            for button in message.buttons
        ]
        keyboard = telegram.InlineKeyboardMarkup(rows) if rows else None
        with self._translated_errors():
            if message.as_file:
                await self._bot.send_document(
                    message.user, message.text.encode(), filename="perch.txt", reply_markup=keyboard
                )
            else:
                await self._bot.send_message(
                    message.user,
                    message.text,
                    reply_markup=keyboard,
                    link_preview_options=telegram.LinkPreviewOptions(is_disabled=True),
                )

    async def acknowledge(self, press: Press, text: str, *, remove_buttons: bool) -> None:
        with _best_effort():
            await self._bot.answer_callback_query(press.query_id, text)
        if remove_buttons:
            with _best_effort():
                await self._bot.edit_message_reply_markup(press.user, press.message_id)

    async def show_typing(self, user: int) -> None:
        with _best_effort():
            await self._bot.send_chat_action(user, "typing")

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except errors.InvalidToken:
            raise PerchError(
                "Telegram refused the token. Get one from @BotFather, and add the bot again."
            ) from None
        except errors.RetryAfter as error:
            wait = error.retry_after
            seconds = wait.total_seconds() if isinstance(wait, datetime.timedelta) else wait
            raise TryAgain("Telegram's rate limit was reached", seconds) from None
        except errors.Conflict:
            raise TryAgain("Another program polls for this bot, or it has a webhook") from None
        except errors.TelegramError as error:
            reason = error.message.replace(self._token, "[token]")
            if isinstance(error, errors.BadRequest | errors.Forbidden | errors.ChatMigrated):
                raise Undeliverable(reason) from None
            raise TryAgain(reason) from None


@contextlib.contextmanager
def _best_effort() -> Iterator[None]:
    with anyio.move_on_after(_BEST_EFFORT_SECONDS), contextlib.suppress(errors.TelegramError):
        yield


def _read(update: telegram.Update) -> Incoming | Press | None:
    """Return a press or a private message. In a group, all members would read the answer."""
    if query := update.callback_query:
        user, shown = query.from_user.id, query.message
        message_id = shown.message_id if shown and shown.chat.id == user else None
        return Press(user, query.id, query.data or "", message_id)
    message = update.message
    if not (message and message.from_user) or message.from_user.is_bot:
        return None
    if message.chat.type != "private" or message.chat.id != message.from_user.id:
        return None
    is_forwarded = bool(message.forward_origin or message.via_bot)
    return Incoming(message.chat.id, message.text or "", is_forwarded)
