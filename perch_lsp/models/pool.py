"""Keeps connections open between requests, and imports the adapters when the first is needed."""

import functools
import gc
from collections.abc import Mapping
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread

from perch_lsp.lazy_imports import IMPORT_LOCK
from perch_lsp.models.provider_loop import ProviderLoop
from perch_lsp.models.providers import Key, Provider
from perch_lsp.settings import Api

if TYPE_CHECKING:
    from perch_lsp.models.adapters.connection import ModelConnection

_Identity = tuple[Provider, str, Key | None]


class ConnectionPool:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._connections: dict[_Identity, ModelConnection] = {}
        self._provider_loop: ProviderLoop | None = None

    @property
    def provider_loop(self) -> ProviderLoop:
        """The event loop on which every connection must be used."""
        self._provider_loop = self._provider_loop or ProviderLoop()
        return self._provider_loop

    @property
    def providers(self) -> set[str]:
        """The names of the providers that have been connected to."""
        return {provider.name for provider, _, _ in list(self._connections)}

    async def connection(
        self, provider: Provider, model_id: str, key: Key | None
    ) -> "ModelConnection":
        identity = (provider, model_id, key)
        # The imports take seconds. A cancel leaves them to finish for the next request.
        return self._connections.get(identity) or await to_thread.run_sync(
            self._open, identity, abandon_on_cancel=True
        )

    def _open(self, identity: _Identity) -> "ModelConnection":
        with IMPORT_LOCK:
            from perch_lsp.models.adapters.connection import ModelConnection

            if identity not in self._connections:
                self._connections[identity] = ModelConnection(*identity, self._environ)
                _freeze_gc(identity[0].api)
            return self._connections[identity]

    async def aclose(self) -> None:
        async def close_all() -> None:
            while self._connections:
                await self._connections.popitem()[1].aclose()

        if provider_loop := self._provider_loop:  # without it, no connection has been used
            with anyio.CancelScope(shield=True):
                await provider_loop.run(lambda _: close_all())
            self._provider_loop = None
            provider_loop.close()


@functools.cache
def _freeze_gc(api: Api) -> None:
    """Exempt a newly imported SDK from garbage collection, which would stall the event loop."""
    gc.freeze()
