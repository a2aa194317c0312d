"""Lets the event loop run while a worker thread is busy for a long time."""

import time

_LONGEST_BURST_S = 0.001
_FIRST_BURST_S = 0.004  # short work finishes without sleeping


class Pacer:
    """Sleeps briefly once a millisecond, so that other threads get the GIL.

    Python's own thread switch never comes while a thread keeps making short system calls.
    """

    def __init__(self) -> None:
        self._last_sleep = time.monotonic() + _FIRST_BURST_S

    def yield_gil(self) -> None:
        if time.monotonic() - self._last_sleep > _LONGEST_BURST_S:
            time.sleep(_LONGEST_BURST_S / 20)
            self._last_sleep = time.monotonic()
