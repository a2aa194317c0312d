"""Runs Perch's own llama-server. The first request starts it, and it ends with this process."""

import collections
import os
import secrets
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Mapping

import anyio
from anyio import to_thread
from attrs import evolve

from perch_lsp.execution import janitor
from perch_lsp.execution.processes import spawn_janitor
from perch_lsp.models.errors import ModelError
from perch_lsp.models.local.saved import LocalModel
from perch_lsp.models.local.servers import json_client
from perch_lsp.models.providers import Key, Provider, without_keys
from perch_lsp.settings import Settings
from perch_lsp.settings.providers import LocalSettings
from perch_lsp.workspace.programs import OWN_CONSOLE, which

PROGRAM = "llama-server"
_START_S = 600  # gigabytes, from a slow disk
_POLL_S = 0.05
_IDLE_S = 900  # then it frees its memory until the next request


class _Server:
    def __init__(self, command: list[str], usual: Provider, environ: Mapping[str, str]) -> None:
        self.command, self.is_ready = command, False
        # The key keeps out this machine's other users, and web pages.
        self.key = Key(secrets.token_hex(16), "Perch")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.provider = evolve(usual, base_url=f"http://127.0.0.1:{port}/v1")
        mark = f"{uuid.uuid4().hex}/"
        self._janitor = spawn_janitor(mark)
        own = {"LLAMA_API_KEY": self.key.secret, "LLAMA_OFFLINE": "1", janitor.MARK: mark}
        try:
            self.process = subprocess.Popen(
                [*command, "--host", "127.0.0.1", "--port", str(port)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**environ, **own},
                start_new_session=True,
                creationflags=OWN_CONSOLE,
            )
        except OSError as error:
            self._janitor.communicate()
            raise ModelError(
                f"{command[0]} can't be started ({error.strerror}); run `perch-lsp local` again."
            ) from error
        self._log: collections.deque[bytes] = collections.deque(maxlen=200)
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def _read_log(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self._log.append(line)

    def failure_line(self) -> str:
        self._reader.join(1)
        lines = [line.decode(errors="replace").strip() for line in list(self._log)]
        errors = [line for line in lines if "error" in line.lower()]
        return (errors[0] if errors else lines[-1] if lines else "it said nothing")[-300:]

    def stop(self) -> None:
        self.process.kill()  # it has nothing to save
        self.process.wait()
        self._janitor.communicate()


class Runner:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._server: _Server | None = None
        self._starting = anyio.Lock(fast_acquire=True)

    async def locate(
        self, model: LocalModel, usual: Provider, settings: Settings
    ) -> tuple[Provider, Key]:
        """Return the server's address and key. Start it first if it is down or out of date."""
        command = self._command(model, settings.local)
        async with self._starting:
            server = self._server
            if server is None or server.command != command or server.process.poll() is not None:
                await self.aclose()
                environ = without_keys(self._environ, settings)
                server = self._server = _Server(command, usual, environ)
            if not server.is_ready:  # a cancel leaves it loading for the next request
                await to_thread.run_sync(self._wait_for, server, model, abandon_on_cancel=True)
            return server.provider, server.key

    def _command(self, model: LocalModel, settings: LocalSettings) -> list[str]:
        if not model.file.is_file():
            raise ModelError(f"{model.file} is gone; run `perch-lsp local` again.")
        found = str(model.program) if model.program.is_file() else None
        found = found or which(PROGRAM, path=self._environ.get("PATH"))
        program = os.path.expanduser(settings.llama_server or found or model.program)
        size = model.context_tokens(settings)
        # One slot, because several would split the context.
        command = [program, "--model", str(model.file), "--ctx-size", str(size), "--parallel", "1"]
        return [*command, "--jinja", "--sleep-idle-seconds", str(_IDLE_S), *settings.arguments]

    def _wait_for(self, server: _Server, model: LocalModel) -> None:
        deadline = time.monotonic() + _START_S
        with json_client(server.provider, server.key, self._environ, 5) as ask:
            while server.process.poll() is None:
                if ask("/health", None):
                    server.is_ready = True
                    return
                if time.monotonic() > deadline:
                    server.process.kill()
                time.sleep(_POLL_S)
        raise ModelError(
            f"{PROGRAM} stopped while loading {model.file} ({server.failure_line()}). Check the "
            "file, update llama.cpp, or if memory is short, lower local.context_tokens."
        )

    async def aclose(self) -> None:
        if server := self._server:
            self._server = None
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(server.stop)
