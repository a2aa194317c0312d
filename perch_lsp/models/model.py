"""One model of one provider. It gets replies, retries failures and works out the cost."""

import copy
import functools
import random
import uuid
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING

import anyio
from attrs import evolve

from perch_lsp.models.capabilities import Capabilities
from perch_lsp.models.errors import ModelError, Outage, Transient
from perch_lsp.models.exchange import Event, Request, Retrying, WebSearchAnswer
from perch_lsp.models.pool import ConnectionPool
from perch_lsp.models.providers import Key, Provider
from perch_lsp.models.text_calls import recover_calls
from perch_lsp.types.messages import Reply, ToolCall, Usage

if TYPE_CHECKING:
    from perch_lsp.models.adapters.connection import ModelConnection

_RETRIES = 6
_FIRST_DELAY_S = 0.5
_LONGEST_DELAY_S = 30
_LONGEST_RETRY_AFTER_S = 120
_CHECK_TIMEOUT_S = 60
_QUICK_RETRIES = 2
_QUICK_DELAY_S = 5

# Returns the address and key to use. It is called for each request, so that a login takes effect
# at once and a local server can be started.
Locate = Callable[[], Awaitable[tuple[Provider, Key | None]]]


class Model:
    def __init__(
        self,
        provider: Provider,
        model_id: str,
        capabilities: Capabilities,
        locate: Locate,
        pool: ConnectionPool,
    ) -> None:
        self.name = f"{provider.name}/{model_id}"
        self.provider, self.capabilities = provider, capabilities
        self._id, self._locate, self._pool = model_id, locate, pool
        self._has_fallback: Callable[[Outage], Awaitable[bool]] | None = None

    @property
    def takes_images(self) -> bool:
        return self.capabilities.images

    def is_among(self, names: Collection[str]) -> bool:
        return self.name in names or self.provider.name in names

    def with_fallback(self, has_fallback: Callable[[Outage], Awaitable[bool]]) -> "Model":
        """Return a copy that stops retrying early if `has_fallback` says another can take over."""
        model = copy.copy(self)
        model._has_fallback = has_fallback
        return model

    async def reply(self, request: Request, on_event: Callable[[Event], None]) -> Reply:
        """Stream a reply, retrying transient failures. `on_event` gets deltas and retries."""
        attempt = 0
        request = evolve(request, messages=tuple(request.messages))  # another thread reads them
        while True:
            connection = await self._connection()
            stream = functools.partial(connection.stream, request, self.capabilities)
            try:
                reply = await self._pool.provider_loop.run(stream, on_event)
            except Transient as failure:
                attempt += 1
                delay_s = self._delay_s(failure, attempt)
                # Only timeouts get a single retry, and that retry could take just as long.
                slow = attempt > _QUICK_RETRIES or delay_s > _QUICK_DELAY_S or failure.retries == 1
                if slow and self._has_fallback and await self._has_fallback(failure):
                    raise
                on_event(Retrying(failure.reason, attempt, delay_s))
                await anyio.sleep(delay_s)
            else:
                if self.provider.may_write_calls_as_text:
                    reply = recover_calls(reply, request.tools)
                return _with_unique_ids(evolve(reply, usage=self.priced(reply.usage)), request)

    async def search(self, query: str) -> WebSearchAnswer:
        connection = await self._connection()
        found = await self._pool.provider_loop.run(lambda _: connection.search(query))
        return evolve(found, usage=self.priced(found.usage))

    def priced(self, usage: Usage) -> Usage:
        """Return the usage with its cost, if the model's price is known."""
        price = self.capabilities.price
        if price is None or (price.is_listed and usage.cost_usd is not None):
            return usage
        fresh = usage.input_tokens - usage.cached_tokens
        read = fresh * price.input + usage.cached_tokens * price.cached
        return evolve(usage, cost_usd=(read + usage.output_tokens * price.output) / 1e6)

    async def warm(self) -> None:
        """Import the SDK and build the client ahead of time. Perch's own server isn't started."""
        place = (self.provider, None) if self.provider.is_run_by_perch else await self._locate()
        await self._pool.connection(place[0], self._id, place[1])

    async def check(self) -> None:
        """Test the server, the key and the model by asking for a few tokens, with no retry."""
        connection = await self._connection()
        with anyio.move_on_after(_CHECK_TIMEOUT_S) as waiting:
            await self._pool.provider_loop.run(lambda _: connection.check())
        if waiting.cancelled_caught:
            raise ModelError(
                f"{self.name} gave no answer in {_CHECK_TIMEOUT_S} s; "
                f"check the server at {self.provider.address}."
            )

    async def _connection(self) -> "ModelConnection":
        provider, key = await self._locate()
        return await self._pool.connection(provider, self._id, key)

    def _delay_s(self, failure: Transient, attempt: int) -> float:
        """Return how long to wait before this retry, or raise if there should be no retry."""
        allowed = self.provider.options.retries
        if allowed is None:
            allowed = _RETRIES if failure.retries is None else failure.retries
        if attempt > allowed:
            raise failure
        if failure.wait_s is None:
            # Jitter keeps several chats from coming back at the same moment.
            delay_s = min(_FIRST_DELAY_S * 2.0 ** min(attempt - 1, 10), _LONGEST_DELAY_S)
            return round(delay_s * random.uniform(0.8, 1), 2)
        if failure.wait_s > _LONGEST_RETRY_AFTER_S:
            raise Outage(
                f"{failure.reason} and asks for a wait of {failure.wait_s / 60:.0f} minutes",
                "try again then, or choose another model",
            )
        return failure.wait_s


def _with_unique_ids(reply: Reply, request: Request) -> Reply:
    """Replace missing or repeated call ids. Some servers give none, or restart from zero."""
    if not reply.calls:
        return reply
    earlier = (message for message in request.messages if isinstance(message, Reply))
    taken = {"", *(call.id for message in earlier for call in message.calls)}
    parts = []
    for part in reply.parts:
        if isinstance(part, ToolCall):
            if part.id in taken:
                part = evolve(part, id=f"call_{uuid.uuid4().hex[:24]}")
            taken.add(part.id)
        parts.append(part)
    return evolve(reply, parts=parts)
