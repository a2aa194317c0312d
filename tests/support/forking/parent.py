"""Imports Perch, then forks it for each shim that calls, until its standard input closes.

What arrives there is the names of more modules to import.
"""

import contextlib
import gc
import importlib
import marshal
import os
import select
import signal
import socket
import sys
import threading

PRELOADED = """
    perch_lsp.server.running perch_lsp.server.server perch_lsp.cli.commands
    perch_lsp.cli.terminal.chat
    perch_lsp.models.adapters.connection perch_lsp.models.adapters.chat.adapter
    anyio._backends._asyncio anyio._core._signals anyio._core._subprocesses filelock psutil yaml
    genai_prices.data httpcore2 PIL.Image tree_sitter tree_sitter_bash
"""
SENT_OR_STORED = """
    types.items types.messages types.approvals types.modes types.changes types.views server.protocol
"""


def preload(names):
    gc.disable()
    for name in names.split():
        with contextlib.suppress(Exception):  # the fork that needs it will say what is wrong
            importlib.import_module(name)
    gc.freeze()
    gc.enable()
    assert threading.active_count() == 1, "a fork would lose the other threads"


def warm():
    """Generates the code that converts to and from JSON, which is otherwise done on first use."""
    import attrs
    from lsprotocol import converters

    from perch_lsp import wire

    converters.get_converter()
    for name in SENT_OR_STORED.split():
        for value in vars(importlib.import_module(f"perch_lsp.{name}")).values():
            if isinstance(value, type) and attrs.has(value):
                for hook in (
                    wire._converter.get_unstructure_hook,
                    wire._converter.get_structure_hook,
                ):
                    with contextlib.suppress(Exception):  # some types go only one way
                        hook(value)


class Parent:
    def __init__(self, address):
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(address)
        self._listener.listen(64)
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._forks = {}  # a shim's socket -> its fork's process id

    def serve(self):
        """Returns only in a fork."""
        while True:
            ready = select.select([0, self._listener, self._woken, *self._forks], [], [])[0]
            if 0 in ready and (names := os.read(0, 4096)):
                preload(names.decode())
            elif 0 in ready:
                for shim in list(self._forks):
                    self._signal(shim, signal.SIGKILL)
                os._exit(0)
            if self._woken in ready:
                self._woken.recv(4096)
                for shim in list(self._forks):
                    self._reap(shim, os.WNOHANG)
            # These come first, so a killed fork has let go of its locks before the next starts.
            for shim in self._forks.keys() & ready:
                said = b""
                with contextlib.suppress(OSError):
                    said = shim.recv(1)
                self._signal(shim, said[0] if said else signal.SIGKILL)
            if self._listener in ready and self._fork():
                return

    def _signal(self, shim, number):
        os.kill(self._forks[shim], number)
        if number == signal.SIGKILL:
            self._reap(shim, 0)

    def _reap(self, shim, flags):
        ended, status = os.waitpid(self._forks[shim], flags)
        if ended:
            del self._forks[shim]
            with shim, contextlib.suppress(OSError):
                shim.send(b"%d" % os.waitstatus_to_exitcode(status))

    def _fork(self):
        shim = self._listener.accept()[0]
        request, descriptors, *_ = socket.recv_fds(shim, 1 << 20, 4)
        if not request:  # it was killed already
            shim.close()
        elif pid := os.fork():
            self._forks[shim] = pid
            for descriptor in descriptors:
                os.close(descriptor)
        else:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for own in (shim, self._listener, self._woken, self._waker, *self._forks):
                own.close()
            become(descriptors, *marshal.loads(request))
            return True
        return False


def become(descriptors, argv, environment, umask):
    os.setsid()
    os.umask(umask)
    os.fchdir(descriptors[3])
    for number in range(3):
        os.dup2(descriptors[number], number)
    for descriptor in descriptors:
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = list(argv)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    preload(PRELOADED)
    warm()
    parent = Parent(sys.argv[1])
    print("ready", flush=True)
    parent.serve()
    from perch_lsp.cli import main

    sys.exit(main())
