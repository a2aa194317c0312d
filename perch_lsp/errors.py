"""Errors whose messages are shown to the user or to the model."""


class PerchError(Exception):
    """An expected failure. Its text says what happened, to what, and what to do next."""


class UsageError(PerchError):
    """A flag, a setting or a request's params are wrong: exit status 2, or JSON-RPC -32602."""
