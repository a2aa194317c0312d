"""Open connections, kept between requests, and the one place where the library is loaded."""

import functools
import gc
from collections.abc import Mapping
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from perch_lsp.lazy_imports import IMPORT_LOCK
from perch_lsp.models.provider_loop import ProviderLoop
from perch_lsp.models.providers import Key, Provider
from perch_lsp.settings import Api

if TYPE_CHECKING:
    from perch_lsp.models.adapters.connection import ModelConnection

_Identity = tuple[Provider, str, Key | None]


class Pool:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._connections: dict[_Identity, ModelConnection] = {}
        self._sideline: ProviderLoop | None = None

    @property
    def sideline(self) -> ProviderLoop:
        """Where a connection must be used."""
        self._sideline = self._sideline or ProviderLoop()
        return self._sideline

    async def connection(
        self, provider: Provider, model_id: str, key: Key | None
    ) -> "ModelConnection":
        identity = (provider, model_id, key)
        # The imports take seconds. A cancel leaves them to finish for the next request.
        return self._connections.get(identity) or await anyio.to_thread.run_sync(
            self._open, identity, abandon_on_cancel=True
        )

    def _open(self, identity: _Identity) -> "ModelConnection":
        with IMPORT_LOCK:
            from perch_lsp.models.adapters.connection import ModelConnection

            if identity not in self._connections:
                self._connections[identity] = ModelConnection(*identity, self._environ)
                _loaded(identity[0].api)
            return self._connections[identity]

    async def aclose(self) -> None:
        async def close_all() -> None:
            while self._connections:
                await self._connections.popitem()[1].aclose()

        if sideline := self._sideline:  # without it, no connection has been used
            with anyio.CancelScope(shield=True):
                await sideline.run(lambda _: close_all())
            self._sideline = None
            sideline.close()


@functools.cache
def _loaded(api: Api) -> None:
    """An SDK is there for good. A collection that walked through it would stall the event loop."""
    gc.freeze()
