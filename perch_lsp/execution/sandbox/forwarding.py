"""Makes the servers of a sandboxed task reachable from this machine, as for a browser."""

import contextlib
import os
import socket
from collections.abc import Callable

import anyio
from anyio import to_thread
from anyio.abc import SocketAttribute, SocketListener, SocketStream, TaskGroup
from attrs import Factory, define

from perch_lsp.execution.sandbox.loopback import Listener, Loopback

_MAX_PORTS = 8
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5
_RESTART_SECONDS = 10  # a server that restarts within that time keeps its address
_BROKEN = (OSError, anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError)


@define
class _Forward:
    listener: Listener
    outer_port: int
    seen: float
    scope: anyio.CancelScope = Factory(anyio.CancelScope)


@define
class PortForwarder:
    """Forwards each port that a process or its descendants listen on, from 127.0.0.1."""

    _loopback: Loopback
    _pid: int
    _on_change: Callable[[dict[int, int]], None]  # takes each inner port's outer one
    _forwards: dict[int, _Forward] = Factory(dict)

    async def run(self) -> None:
        """Watch and forward until cancelled."""
        pause, known, own = _FIRST_PAUSE_SECONDS, set[Listener](), list[Listener]()
        async with anyio.create_task_group() as group:
            while True:
                if (listeners := self._loopback.listeners()) != known:
                    known, inodes = listeners, await to_thread.run_sync(_sockets_of, self._pid)
                    own = [one for one in listeners if one.inode in inodes]
                await self._update(own, group)
                await anyio.sleep(pause)
                pause = min(pause * 1.1, _LONGEST_PAUSE_SECONDS)

    async def _update(self, listeners: list[Listener], group: TaskGroup) -> None:
        forwards, before, now = self._forwards, set(self._forwards), anyio.current_time()
        for listener in sorted(listeners, key=lambda one: (one.port, one.family)):
            if forward := forwards.get(listener.port):
                forward.listener, forward.seen = listener, now
            elif len(forwards) < _MAX_PORTS:
                with contextlib.suppress(OSError):
                    outer = await SocketListener.from_socket(_listen(listener.port))
                    port = outer.extra(SocketAttribute.local_port)
                    forwards[listener.port] = _Forward(listener, port, now)
                    group.start_soon(self._serve, outer, forwards[listener.port])
        for port in [port for port, one in forwards.items() if now - one.seen > _RESTART_SECONDS]:
            forwards.pop(port).scope.cancel()
        if set(forwards) != before:
            self._on_change({port: one.outer_port for port, one in forwards.items()})

    async def _serve(self, outer: SocketListener, forward: _Forward) -> None:
        async def relay(client: SocketStream) -> None:
            with contextlib.suppress(Exception):  # either side can break off at any moment
                async with (
                    client,
                    await self._loopback.connect(forward.listener) as server,
                    anyio.create_task_group() as both,
                ):
                    both.start_soon(_copy, client, server, both.cancel_scope)
                    both.start_soon(_copy, server, client, both.cancel_scope)

        with forward.scope:
            async with outer, anyio.create_task_group() as clients:
                while True:
                    try:
                        clients.start_soon(relay, await outer.accept())
                    except OSError:  # as when there are too many connections
                        await anyio.sleep(_LONGEST_PAUSE_SECONDS)


def _listen(port: int) -> socket.socket:
    """Listen on that port, or on any free one if this machine uses it already."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


async def _copy(source: SocketStream, sink: SocketStream, connection: anyio.CancelScope) -> None:
    try:
        async for chunk in source:
            await sink.send(chunk)
        await sink.send_eof()
    except _BROKEN:
        connection.cancel()


def _sockets_of(pid: int) -> set[str]:
    """Return the inodes of the sockets that the process and its descendants hold."""
    import psutil

    inodes = set()
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as scan:
                for entry in scan:
                    with contextlib.suppress(OSError):
                        inodes.add(os.readlink(entry).removeprefix("socket:[").removesuffix("]"))
    return inodes
