"""Noticing a model that goes round in circles."""

from collections import deque
from collections.abc import Sequence

from perch_lsp.types.messages import ToolCall, ToolResult

WARN_AT = 3
STOP_AT = 5
_LONGEST_CYCLE = 4  # steps


class Repetition:
    def __init__(self) -> None:
        self._steps: deque[int] = deque(maxlen=STOP_AT * _LONGEST_CYCLE)

    def observe(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> int:
        """How often the latest steps have now run in a row. A new result means progress."""
        asked = tuple((call.name, call.arguments) for call in calls)
        self._steps.append(hash((asked, tuple(result.text for result in results))))
        return self.rounds

    @property
    def rounds(self) -> int:
        return max(self._rounds(cycle) for cycle in range(1, _LONGEST_CYCLE + 1))

    def _rounds(self, cycle: int) -> int:
        steps = list(reversed(self._steps))
        same = next((n for n, step in enumerate(steps) if step != steps[n % cycle]), len(steps))
        return same // cycle

    def reset(self) -> None:
        self._steps.clear()
