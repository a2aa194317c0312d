"""Ports for servers that a test must name before they start."""

import contextlib
import random
import socket

# Systems assign ports from 32768 up, so no other program is given one of these meanwhile.
_NEVER_ASSIGNED = range(20_000, 32_768)


def free_port():
    for port in random.SystemRandom().sample(_NEVER_ASSIGNED, 100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("No port is free.")
