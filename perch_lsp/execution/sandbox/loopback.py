"""The private network that a chat's sandboxed commands share on Linux. It has only a loopback."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import anyio
from anyio.abc import Process, SocketStream, UNIXSocketStream
from attrs import frozen

from perch_lsp.execution.sandbox import holder

_SECONDS = 10
_LISTEN = "0A"  # the state's code in /proc/net/tcp


@frozen
class Listener:
    port: int
    family: socket.AddressFamily
    inode: str


def listeners_of(pid: int) -> set[Listener]:
    """Return the TCP sockets that are listening in the network of that process."""
    found = set()
    for name, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with contextlib.suppress(OSError):
            table = Path(f"/proc/{pid}/net/{name}").read_text()
            for row in map(str.split, table.splitlines()[1:]):
                if row[3] == _LISTEN:
                    found.add(Listener(int(row[1].partition(":")[2], 16), family, row[9]))
    return found


class Loopback:
    """It exists while a command uses it. Each command joins it through `nsenter`."""

    def __init__(self) -> None:
        self._lock = anyio.Lock(fast_acquire=True)
        self._users = 0
        self._holder: tuple[Process, UNIXSocketStream] | None = None
        self._pid = 0
        self._prefix: list[str] = []
        self.is_unavailable = False  # then each command has a loopback of its own

    @property
    def is_open(self) -> bool:
        return bool(self._prefix)

    @contextlib.asynccontextmanager
    async def joined(
        self, bwrap: str, nsenter: str | None, works: Callable[[list[str]], Awaitable[bool]]
    ) -> AsyncIterator[list[str]]:
        """Yield the words that start a program in this network, or none if it can't be made.

        `works` tries such words out.
        """
        self._users += 1
        try:
            async with self._lock:
                if not (self.is_open or self.is_unavailable):
                    await self._close()  # what a cancelled attempt has left
                    prefix = await self._open(bwrap, nsenter) if nsenter else []
                    self.is_unavailable = not (prefix and await works(prefix))
                    self._prefix = [] if self.is_unavailable else prefix
            yield self._prefix
        finally:
            self._users -= 1
            if not self._users:
                await self._close()

    async def _open(self, bwrap: str, nsenter: str) -> list[str]:
        ours, theirs = socket.socketpair()
        isolation = ["--dev-bind", "/", "/", "--unshare-user", "--unshare-net", "--die-with-parent"]
        with theirs, anyio.CancelScope(shield=True):
            stream = await UNIXSocketStream.from_socket(ours)
            process = await anyio.open_process(
                [bwrap, *isolation, "--", sys.executable, "-I", "-S", holder.__file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & os.environ.keys()},
                start_new_session=True,
            )
            self._holder = process, stream
        with anyio.move_on_after(_SECONDS), contextlib.suppress(anyio.EndOfStream):
            self._pid = int(await stream.receive())
            return [nsenter, "-t", str(self._pid), "-U", "-n", "--preserve-credentials"]
        return []

    async def _close(self) -> None:
        held, self._holder, self._prefix = self._holder, None, []
        if held:
            with anyio.move_on_after(_SECONDS, shield=True):
                await held[1].aclose()  # at which the holder exits
                await held[0].wait()

    def listeners(self) -> set[Listener]:
        return listeners_of(self._pid)

    async def connect(self, listener: Listener) -> SocketStream:
        """Connect to a server in this network."""
        if self._holder is None:
            raise ConnectionRefusedError
        stream = self._holder[1]
        with anyio.CancelScope(shield=True):  # or the next caller would get this answer
            async with self._lock:
                await stream.send(bytes([listener.family]))
                _, descriptors = await stream.receive_fds(1, 1)
        with contextlib.ExitStack() as on_failure:
            made = on_failure.enter_context(socket.socket(fileno=descriptors[0]))
            made.setblocking(False)
            host = "127.0.0.1" if listener.family is socket.AF_INET else "::1"
            made.connect_ex((host, listener.port))
            await anyio.wait_writable(made)
            if error := made.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(error, os.strerror(error))
            connected = await SocketStream.from_socket(made)
            on_failure.pop_all()
        return connected
