"""Errors whose messages are shown to the user or to the model."""

from collections.abc import Mapping


class PerchError(Exception):
    """An expected failure. Its text says what happened, to what, and what to do next."""

    facts: Mapping[str, object] | None = None  # for a client, as a JSON-RPC error's `data`
    needs_key = False  # whether a provider's key would mend it


class UsageError(PerchError):
    """A flag, a setting or a request's params are wrong: exit status 2, or JSON-RPC -32602."""
