"""Letting the event loop in, from a thread that is busy for long."""

import time

_LONGEST_BURST_S = 0.001
_FIRST_BURST_S = 0.004  # short work ends without a rest


class Pacer:
    """Each short system call puts off Python's own switch, and the caller wins the GIL back."""

    def __init__(self) -> None:
        self._rested = time.monotonic() + _FIRST_BURST_S

    def give_way(self) -> None:
        if time.monotonic() - self._rested > _LONGEST_BURST_S:
            time.sleep(_LONGEST_BURST_S / 20)
            self._rested = time.monotonic()
