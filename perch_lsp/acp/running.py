"""Serves ACP on standard input and output, until the client closes them or sends a signal."""

import asyncio
import logging
import os
import signal
import sys
from typing import NoReturn, cast

import acp
import anyio

from perch_lsp.acp.agent import Options, PerchAgent
from perch_lsp.app.app import App


def serve(options: Options) -> NoReturn:
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    anyio.run(_run, options)
    os._exit(0)  # all is stored, and a normal exit would wait for threads still importing


async def _run(options: Options) -> None:
    reader, writer = await acp.stdio_streams()
    async with App.running() as app:
        with anyio.CancelScope() as serving:
            if sys.platform != "win32":  # where the SDK uses the standard streams themselves
                _hide_stdio()
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
            # The SDK's `Agent` lists every optional method, and refuses those that are missing.
            await acp.run_agent(
                cast(acp.Agent, PerchAgent(app, options)), input_stream=writer, output_stream=reader
            )


def _hide_stdio() -> None:
    """Keep children and stray prints away from the protocol. The SDK has its own descriptors."""
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
