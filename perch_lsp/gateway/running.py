"""Runs every bot, and the jobs that come due."""

import contextlib
import logging
import re
from pathlib import Path

import anyio
import filelock

from perch_lsp.app.app import App
from perch_lsp.app.headless import Headless
from perch_lsp.app.session import Session
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.gateway.access import warnings_about
from perch_lsp.gateway.api import BotApi
from perch_lsp.gateway.bots import Bot, BotStore
from perch_lsp.gateway.dispatch import Dispatcher
from perch_lsp.gateway.state import StateFile

_log = logging.getLogger(__name__)
_JOB_SECONDS = 15
_TOKEN = re.compile(r"(?<=bot)\d+(:|%3A)[\w-]+|\d{5,}:[\w-]{30,}")


class _HideTokens(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _TOKEN.sub("[token]", super().format(record))


def log_to_stderr() -> None:
    """Log the gateway at INFO, and libraries at WARNING: their INFO lines hold the token."""
    handler = logging.StreamHandler()
    handler.setFormatter(_HideTokens("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger(__package__).setLevel(logging.INFO)


async def run_bots(app: App) -> None:
    """Run until cancelled, or until each bot has been removed or has failed."""
    store, failed = BotStore(app.home), list[str]()
    if not (bots := store.all()):
        raise UsageError("There is no bot yet. Add one with `perch-lsp gateway telegram add`.")

    async def run(name: str) -> None:
        try:
            while bot := store.get(name):  # again whenever it is changed
                await _run_bot(app, store, bot)
        except* Exception as errors:  # the other bots go on
            error: BaseException = errors
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            bug = None if isinstance(error, PerchError | OSError) else error
            _log.error("%s has stopped. %s", name, error, exc_info=bug)
            failed.append(name)

    lock = filelock.FileLock(app.home.state_folder("locks") / "gateway.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise PerchError("Another `perch-lsp gateway run` is running. Stop it first.") from None
    try:
        async with anyio.create_task_group() as group:
            for bot in bots:
                group.start_soon(run, bot.name)
    finally:
        lock.release()
    if failed:
        raise PerchError(f"No bot is left running: {', '.join(failed)} failed.")


async def _run_bot(app: App, store: BotStore, bot: Bot) -> None:
    if not Path(bot.folder).is_dir():
        raise PerchError(f"Its folder {bot.folder} is gone. Add it again with another --folder.")
    file = StateFile(store.state_path(bot))
    session = app.open_session([Path(bot.folder)], Headless())
    api = BotApi(bot, app.environ)
    try:
        for warning in warnings_about(bot, (await session.preferences.load()).settings):
            _log.warning("%s", warning)
        _log.info("Running %s", bot.describe())
        async with anyio.create_task_group() as group:
            group.start_soon(_run_jobs, session)
            await Dispatcher(app, bot, session, api, file).run(lambda: store.get(bot.name) == bot)
            group.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await api.aclose()
            await app.close_session(session)
        with contextlib.suppress(PerchError):
            if all(other.id != bot.id for other in store.all()):  # saved after its removal
                store.state_path(bot).unlink(missing_ok=True)


async def _run_jobs(session: Session) -> None:
    while True:
        try:
            await session.scheduler.run_due()
        except PerchError as error:
            _log.warning("The scheduled jobs couldn't run, and will be tried again: %s", error)
        except Exception:  # such as a locked database, which is no reason to stop answering
            _log.exception("The scheduled jobs couldn't run, and will be tried again.")
        await anyio.sleep(_JOB_SECONDS)
