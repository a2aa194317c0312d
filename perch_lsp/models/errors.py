"""The errors that a model request can raise."""

from perch_lsp.errors import PerchError, UsageError


class NoModel(UsageError):
    """No model can be used: there is no key for the one that was named, or for any."""

    needs_key = True


class ModelError(PerchError):
    """A failed request. Its text is one sentence with the remedy, and never contains a key."""


class RequestRejected(ModelError):
    """The provider, or its SDK, rejected the request as invalid."""

    def __init__(self, message: str, provider_message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # of the HTTP response, if there was one
        self.provider_message = provider_message


class ContextOverflow(ModelError):
    """The request doesn't fit in the model's context window."""

    def __init__(
        self,
        message: str,
        provider_message: str,
        limit: int | None = None,
        *,
        prompt_alone: bool = False,
    ) -> None:
        super().__init__(message)
        self.provider_message = provider_message
        self.limit = limit  # the window's size in tokens, if the provider stated it
        self.prompt_alone = prompt_alone  # a smaller budget for the reply would not help


class Outage(ModelError):
    """A failure that the request didn't cause, so another model may succeed with it."""

    affects_provider = False  # the provider's other models would fail too

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(f"{reason}; {remedy}.")
        self.reason = reason


class UnknownModel(Outage):
    pass


class OutOfQuota(Outage):
    """The account's credit or quota is used up, and a short wait won't change that."""

    def __init__(
        self,
        reason: str,
        remedy: str,
        *,
        affects_provider: bool = True,
        affordable: int | None = None,
    ) -> None:
        super().__init__(reason, remedy)
        self.affects_provider = affects_provider
        self.affordable = affordable  # the longest reply that the credit covers, in tokens


class Denied(Outage):
    """The key or sign-in is missing or invalid."""

    affects_provider = True


class WrongKey(Denied):
    needs_key = True


class Transient(Outage):
    """A failure that may go away on a retry."""

    def __init__(
        self,
        reason: str,
        remedy: str,
        *,
        wait_s: float | None = None,
        retries: int | None = None,
        affects_provider: bool = False,
    ) -> None:
        super().__init__(reason, remedy)
        self.affects_provider = affects_provider
        self.wait_s = wait_s  # the provider's Retry-After
        self.retries = retries  # a lower limit than the default
