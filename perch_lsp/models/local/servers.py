"""Finds local model servers, and caches what each reports. Every function blocks."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from attrs import Factory, define, evolve

from perch_lsp.errors import UsageError
from perch_lsp.lazy_imports import IMPORT_LOCK
from perch_lsp.models.local import probes
from perch_lsp.models.local.probes import ServerInfo
from perch_lsp.models.providers import SERVERS, Key, Provider, checked_url, find_provider
from perch_lsp.settings import Api, ProviderSettings, Settings

_VARIABLE = "PERCH_LOCAL_SERVERS"
_FRESH_S, _LONGEST_FRESH_S = 30, 600
_ANSWER_S = 3
_OWN_ANSWER_S = 1  # a custom server may have no model list at all
_LOAD_S = 300
_MAX_BYTES = 8_000_000


@define
class _CachedInfo:
    info: ServerInfo | None = None
    fresh_until: float = 0
    lock: threading.Lock = Factory(threading.Lock)  # parallel subagents share one probe


class LocalServers:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._cache: dict[tuple[str, Key | None, bool], _CachedInfo] = {}
        self._wont_load: set[tuple[str, str]] = set()

    def listed(self, settings: Settings) -> list[str] | None:
        """Return the addresses that the user set to search, or None for the default ports."""
        given, origin = settings.local.servers, "local.servers"
        if _VARIABLE in self._environ:
            given, origin = self._environ[_VARIABLE].replace(",", " ").split(), _VARIABLE
        if given is None:
            return None
        try:
            return [checked_url(url, Api.OPENAI_CHAT).removesuffix("/v1") + "/v1" for url in given]
        except ValueError:
            raise UsageError(
                f"{origin} must list addresses such as http://127.0.0.1:8080."
            ) from None

    def search(self, settings: Settings) -> list[tuple[Provider, ServerInfo]]:
        """Probe every address in parallel, and return the servers that are recognized."""
        usual = {kind: find_provider(kind, settings, self._environ) for kind in SERVERS}
        listed = self.listed(settings)
        urls = [provider.base_url for provider in usual.values()] if listed is None else listed
        places = [Provider("", Api.OPENAI_CHAT, url, (), ProviderSettings(), None) for url in urls]
        with ThreadPoolExecutor(len(places) or 1) as threads:
            answers = list(threads.map(lambda place: self.of(place, None), places))
        # With no list, a provider's name stands for its default port, whatever server is there.
        return [
            (evolve(usual[SERVERS[n] if listed is None else info.kind], base_url=urls[n]), info)
            for n, info in enumerate(answers)
            if info and info.kind
        ]

    def load(self, provider: Provider, key: Key | None, model_id: str) -> None:
        """Have the server load a model, so that it reports the model's real context size."""
        info, which = self.of(provider, key), (provider.base_url, model_id)
        if info is None or which in self._wont_load:
            return
        with json_client(provider, key, self._environ, _LOAD_S) as ask:
            if probes.load(ask, info.kind, model_id):
                for (url, _, _), cached in list(self._cache.items()):
                    if url == provider.base_url:
                        cached.fresh_until = 0
        info = self.of(provider, key)
        if not (info and (facts := info.facts_of(model_id)) and facts.context_tokens):
            self._wont_load.add(which)  # or every request would try again

    def of(self, provider: Provider, key: Key | None) -> ServerInfo | None:
        """Return what the server reports, cached. A nameless provider is an address in a search."""
        thorough = provider.name in ("", *SERVERS)
        cached = self._cache.setdefault((provider.base_url, key, thorough), _CachedInfo())
        with cached.lock:
            if time.monotonic() < cached.fresh_until:
                return cached.info
            seconds = _ANSWER_S if thorough else _OWN_ANSWER_S
            with json_client(provider, key, self._environ, seconds) as ask:
                started = time.monotonic()
                fresh = probes.inspect_server(ask, thorough=thorough)
                took = time.monotonic() - started
            # Keep a slow server's old answer, or its chats' prompts and tools would change.
            if fresh or not (provider.name or took >= seconds):
                cached.info = fresh
            # The slower a server is, the less often it is probed.
            wait = max(_FRESH_S, min(took * 300, _LONGEST_FRESH_S))
            if thorough and not (cached.info and cached.info.models):
                wait = took * 10 if took >= seconds else 0  # the user may be starting it now
            cached.fresh_until = time.monotonic() + wait
            return cached.info


@contextlib.contextmanager
def json_client(
    provider: Provider, key: Key | None, environ: Mapping[str, str], seconds: float
) -> Iterator[probes.JsonClient]:
    """Yield a function that makes JSON requests to the server, bounded in time and size."""
    with IMPORT_LOCK:
        import httpx2

        from perch_lsp.models.adapters.network import certificates
        from perch_lsp.network import proxy_for

    root = provider.base_url.removesuffix("/v1")
    with httpx2.Client(
        trust_env=False,
        proxy=proxy_for(provider.base_url, environ),
        verify=certificates(provider, environ),
        timeout=httpx2.Timeout(seconds, connect=1),
        headers={"authorization": f"Bearer {key.secret}"} if key else {},
    ) as http:

        def ask(path: str, body: dict[str, object] | None) -> Any:
            # The timeout is for each read, and an answer may go on for ever.
            deadline, content = time.monotonic() + 2 * seconds, bytearray()
            try:
                with http.stream("POST" if body else "GET", root + path, json=body) as answer:
                    for chunk in answer.raise_for_status().iter_bytes():
                        content += chunk
                        if time.monotonic() > deadline or len(content) > _MAX_BYTES:
                            return None
                return json.loads(content)
            except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, RecursionError):
                return None

        yield ask
