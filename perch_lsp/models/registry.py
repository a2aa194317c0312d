"""The package's entry point: gets a model by name or by Roost's choice, and logs in and out."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn, TypeVar

from anyio import to_thread

from perch_lsp.errors import UsageError
from perch_lsp.home import Home
from perch_lsp.lazy_imports import IMPORT_LOCK
from perch_lsp.models import catalog, roost
from perch_lsp.models.capabilities import Capabilities, Job, Needs
from perch_lsp.models.errors import NoModel, OutOfQuota, UnknownModel
from perch_lsp.models.finder import ModelFinder
from perch_lsp.models.keys import LOGIN, Keys, validated
from perch_lsp.models.model import Model
from perch_lsp.models.providers import (
    KNOWN_PROVIDERS,
    Key,
    Provider,
    all_key_variables,
    find_provider,
    known_provider,
)
from perch_lsp.settings import ROOST, Settings

T = TypeVar("T")
_log = logging.getLogger(__name__)
_COOL_DOWN_S = 300


class Models:
    def __init__(self, home: Home, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._keys = Keys(home, environ)
        self._finder = ModelFinder(home, environ, self._keys)
        self._failed_at: dict[str, float] = {}

    def pick(self, name: str, settings: Settings) -> Model:
        """Return the model called "provider/model", without asking any server about it."""
        return self._finder.declared(name, settings)

    async def resolve(self, name: str, settings: Settings, needs: Needs) -> Model:
        """Return the named model, or Roost's choice for `needs`, with its real context size."""
        return await _in_thread(lambda: self._resolve(name, settings, needs, load=True))

    async def preview(self, name: str, settings: Settings, needs: Needs) -> Model:
        """Like `resolve`, but don't make a local server load the model."""
        return await _in_thread(lambda: self._resolve(name, settings, needs, load=False))

    async def reachable(self, settings: Settings, in_use: Sequence[str] = ()) -> list[Model]:
        """List the usable models, including those `in_use` and the others on their servers."""
        jobs = (settings.reviewer_model, settings.learning_model, settings.subagent_model)
        named = [name for name in (*in_use, settings.model, *jobs) if name and "/" in name]

        def list_models() -> list[Model]:
            models = self._finder.configured(settings, named)
            providers = [model.provider for model in models if not model.provider.is_last_resort]
            if settings.model == ROOST and all(one.is_discoverable for one in providers):
                models += self._finder.discovered(settings)
            return list({model.name: model for model in models}.values())

        return await _in_thread(list_models)

    def efforts(self) -> list[str]:
        return catalog.efforts(self._finder.catalogs())

    def cool_down(self, name: str) -> None:
        """Record that a model or provider failed, so that Roost picks it last for a while."""
        self._failed_at[name] = time.monotonic()

    def _resolve(self, name: str, settings: Settings, needs: Needs, *, load: bool) -> Model:
        if name == ROOST:
            model = self._roost(settings, needs)
            return self._finder.named(model.name, settings, load=True) if load else model
        model = self._finder.named(name, settings, load=load)
        asked_for = {Job.REVIEW: settings.reviewer_model, Job.LEARNING: settings.learning_model}
        if needs.local_only and not model.capabilities.local and name != asked_for.get(needs.job):
            raise UsageError(
                f"This chat began on a local model, and {name} is hosted. "
                f"To send the chat there, write /model {name}."
            )
        return model

    def _roost(self, settings: Settings, needs: Needs) -> Model:
        configured = self._finder.configured(settings)
        models = [model for model in configured if not model.provider.is_last_resort]
        offered = (model.capabilities for model in models if model.capabilities.jobs)
        if not any(one.local or not needs.local_only for one in offered):
            models = self._finder.discovered(settings) or configured
        since = time.monotonic() - _COOL_DOWN_S
        cooling_down = [name for name, when in list(self._failed_at.items()) if when > since]
        return roost.choose(models, needs, cooling_down) or self._no_model(settings, needs)

    def _no_model(self, settings: Settings, needs: Needs) -> NoReturn:
        if needs.local_only:
            raise NoModel(
                "This chat began on a local model, and none answers now. Start its server, or to "
                "send the chat to a hosted model, name one: /model lists them."
            )
        for name in self._finder.listed_names(settings):
            self._finder.declared(name, settings)  # raises a more specific error, if it has one
        vendors = (known for known in KNOWN_PROVIDERS.values() if known.key_url)
        *most, last = (known.key_variables[0] for known in vendors if not known.last_resort)
        own = next((name for name in settings.providers if name not in KNOWN_PROVIDERS), "ollama")
        raise NoModel(
            f"Perch has no model yet. Run `{LOGIN}`, or set {', '.join(most)} or {last}. "
            "With no key, `perch-lsp local` sets up a model on this machine. "
            f'For a server of your own, set model = "{own}/NAME" in config.toml; '
            "a server at another address also needs a [providers.NAME] table."
        )

    async def warm(self, name: str, settings: Settings) -> None:
        """Load what the first request will need. Errors are left for that request to report."""
        try:
            await (await self.preview(name, settings, Needs())).warm()
        except Exception as error:
            _log.debug("%s was not warmed: %s", name, type(error).__name__)

    async def check(self, name: str, settings: Settings) -> None:
        await (await self.resolve(name, settings, Needs())).check()

    def key_variables(self, settings: Settings) -> set[str]:
        """Return the variables that commands and MCP servers must not get."""
        in_use = {settings.model.partition("/")[0], *self._finder.pool.providers}
        return all_key_variables(settings, in_use)

    def keyed_providers(self, settings: Settings) -> dict[str, str]:
        """Map each provider that has a key to where the key comes from."""
        return self._keys.sources(settings)

    async def login(self, provider: str, key: str, settings: Settings) -> None:
        """Test the key with a small request, and save it if the provider accepts it."""
        # Listing the models would be free, but many servers do that without a key.
        chosen, _, model_id = settings.model.partition("/")
        known = known_provider(provider, settings)
        if chosen != provider or not model_id:
            model_id = (known and known.default_model) or ""
        found = find_provider(provider, settings, self._environ, model_id)
        offered = validated(Key(key.strip(), "what you entered"))
        if not model_id:
            raise UsageError(
                f'A key is checked with a model: set model = "{provider}/NAME" in config.toml.'
            )

        async def locate() -> tuple[Provider, Key]:
            return found, offered

        # A vendor gives these two errors only after it has accepted the key.
        harmless = (OutOfQuota, UnknownModel) if found.is_hosted else (OutOfQuota,)
        with contextlib.suppress(*harmless):
            await Model(found, model_id, Capabilities(), locate, self._finder.pool).check()
        await to_thread.run_sync(self._keys.store.save, provider, offered.secret)

    async def sign_in(self, port: int, show: Callable[[str], None]) -> None:
        """Sign in to ChatGPT. `show` opens an address, which redirects back to `port`."""
        with IMPORT_LOCK:
            from perch_lsp.models.adapters.sdk import chatgpt

        await chatgpt.sign_in(self._keys.store, port, show)

    def logout(self, provider: str) -> bool:
        """Delete the saved key, and return whether there was one."""
        return self._keys.store.delete(provider)

    async def aclose(self) -> None:
        await self._finder.pool.aclose()
        await self._finder.runner.aclose()


async def _in_thread(work: Callable[[], T]) -> T:
    return await to_thread.run_sync(work, abandon_on_cancel=True)
