"""Maps the effort that the user chose to the nearest level that a model supports."""

from typing import Literal

OFF, ON = "off", "on"
STANDARD_LEVELS = (OFF, "low", "medium", "high")
SCALE = (OFF, "minimal", "low", "medium", "high", "xhigh", "max")

# Levels go from the least thinking to the most. None means unknown, and such a model is
# told the effort only in the prompt.
Reasoning = Literal["none", "switch"] | tuple[str, ...] | None


def offered_levels(reasoning: Reasoning) -> tuple[str, ...]:
    """Return the levels that the effort control offers. An unknown model gets the standard ones."""
    if reasoning == "none":
        return (OFF,)
    if reasoning == "switch":
        return (OFF, "high")
    return reasoning if isinstance(reasoning, tuple) else STANDARD_LEVELS


def nearest_level(effort: str, reasoning: Reasoning) -> str:
    """Return the model's level that is nearest to `effort`."""
    offered = offered_levels(reasoning)
    if effort in offered:
        return effort
    # Never round a little thinking down to none.
    levels = [level for level in offered if level != OFF] or [OFF]
    wanted = SCALE.index(effort if effort in SCALE else "high")
    if set(levels) <= set(SCALE):
        return min(reversed(levels), key=lambda level: abs(SCALE.index(level) - wanted))
    # Levels with nonstandard names are spread evenly from low to high.
    share = (wanted - SCALE.index("low")) / 2
    return levels[int(min(max(share, 0), 1) * (len(levels) - 1) + 0.5)]


def level_to_send(effort: str | None, reasoning: Reasoning) -> str | None:
    """Return `OFF`, `ON` or a level for the request, or None to send no thinking option."""
    if reasoning in (None, "none"):
        return None
    if reasoning == "switch":
        return OFF if effort in (None, OFF) else ON
    return nearest_level(effort or "low", reasoning)


def effort_name(level: str) -> str:
    """Return the value of OpenAI's `reasoning_effort` for a result of `level_to_send`."""
    return {OFF: "none", ON: "medium"}.get(level, level)
