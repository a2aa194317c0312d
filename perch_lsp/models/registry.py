"""The models of one process: by name, or by Roost's choice."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn, TypeVar

from anyio import to_thread

from perch_lsp.errors import PerchError, UsageError
from perch_lsp.home import Home
from perch_lsp.lazy_imports import IMPORT_LOCK
from perch_lsp.models import catalog, roost
from perch_lsp.models.capabilities import Capabilities, Job, Needs
from perch_lsp.models.errors import NoModel, OutOfQuota, UnknownModel
from perch_lsp.models.finder import ModelFinder
from perch_lsp.models.keys import LOGIN, Keys, sendable
from perch_lsp.models.model import Model
from perch_lsp.models.providers import (
    KNOWN_PROVIDERS,
    Key,
    Provider,
    all_key_variables,
    find_provider,
)
from perch_lsp.settings import ROOST, Settings

T = TypeVar("T")
_log = logging.getLogger(__name__)
_REST_S = 300


class Models:
    def __init__(self, home: Home, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._keys = Keys(home, environ)
        self._reach = ModelFinder(home, environ, self._keys)
        self._failed_at: dict[str, float] = {}

    def pick(self, name: str, settings: Settings) -> Model:
        """The model called "provider/model", as far as no server need be asked."""
        return self._reach.declared(name, settings)

    async def resolve(self, name: str, settings: Settings, needs: Needs) -> Model:
        """That model, or Roost's choice for these needs, with its real context size."""
        return await _in_thread(lambda: self._resolve(name, settings, needs, load=True))

    async def preview(self, name: str, settings: Settings, needs: Needs) -> Model:
        """The same, but no local server is made to load it."""
        return await _in_thread(lambda: self._resolve(name, settings, needs, load=False))

    async def reachable(self, settings: Settings, in_use: Sequence[str] = ()) -> list[Model]:
        """With the models `in_use`, and the others that their servers have."""
        jobs = (settings.reviewer_model, settings.learning_model, settings.subagent_model)
        named = [name for name in (*in_use, settings.model, *jobs) if name and "/" in name]

        def survey() -> list[Model]:
            models = self._reach.configured(settings, named)
            if settings.model == ROOST and all(m.provider.is_found for m in models):
                models += self._reach.found(settings)
            return list({model.name: model for model in models}.values())

        return await _in_thread(survey)

    def efforts(self) -> list[str]:
        return catalog.efforts(self._reach.catalogs())

    def cool_down(self, name: str) -> None:
        """This model or provider has failed. For a while, Roost picks it only if it must."""
        self._failed_at[name] = time.monotonic()

    def _resolve(self, name: str, settings: Settings, needs: Needs, *, load: bool) -> Model:
        if name == ROOST:
            model = self._roost(settings, needs)
            return self._reach.named(model.name, settings, load=True) if load else model
        model = self._reach.named(name, settings, load=load)
        asked_for = {Job.REVIEW: settings.reviewer_model, Job.LEARNING: settings.learning_model}
        if needs.local_only and not model.capabilities.local and name != asked_for.get(needs.job):
            raise UsageError(
                f"This chat began on a local model, and {name} is hosted. "
                f"To send the chat there, write /model {name}."
            )
        return model

    def _roost(self, settings: Settings, needs: Needs) -> Model:
        models = self._reach.configured(settings)
        usable = (
            m
            for m in models
            if m.capabilities.jobs and (m.capabilities.local or not needs.local_only)
        )
        if not any(usable):
            models = self._reach.found(settings)
        since = time.monotonic() - _REST_S
        resting = [name for name, when in list(self._failed_at.items()) if when > since]
        return roost.choose(models, needs, resting) or self._no_model(settings, needs)

    def _no_model(self, settings: Settings, needs: Needs) -> NoReturn:
        if needs.local_only:
            raise NoModel(
                "This chat began on a local model, and none answers now. Start its server, or to "
                "send the chat to a hosted model, name one: /model lists them."
            )
        for name in self._reach.listed_names(settings):
            self._reach.declared(name, settings)  # what is wrong with it says more than the below
        vendors = (known for known in KNOWN_PROVIDERS.values() if known.key_url)
        *most, last = (known.key_variables[0] for known in vendors)
        own = next((name for name in settings.providers if name not in KNOWN_PROVIDERS), "ollama")
        raise NoModel(
            f"Perch has no model yet. Run `{LOGIN}`, or set {', '.join(most)} or {last}. "
            "With no key, `perch-lsp local` sets up a model on this machine. "
            f'For a server of your own, set model = "{own}/NAME" in config.toml.'
        )

    async def warm(self, name: str, settings: Settings) -> None:
        """Load what the first request will need. That request reports whatever is wrong."""
        try:
            await (await self.preview(name, settings, Needs())).warm()
        except Exception as error:
            _log.debug("%s was not warmed: %s", name, type(error).__name__)

    async def check(self, name: str, settings: Settings) -> None:
        await (await self.resolve(name, settings, Needs())).check()

    def key_variables(self, settings: Settings) -> set[str]:
        return all_key_variables(settings)

    def keyed_providers(self, settings: Settings) -> dict[str, str]:
        """Where the key of each provider that has one comes from."""
        return self._keys.sources(settings)

    async def login(self, provider: str, key: str, settings: Settings) -> None:
        # A list of models would be free, but many servers give that to anyone.
        chosen, _, model_id = settings.model.partition("/")
        known = KNOWN_PROVIDERS.get(provider)
        if chosen != provider or not model_id:
            model_id = (known and known.default_model) or ""
        found = find_provider(provider, settings, self._environ, model_id)
        offered = sendable(Key(key.strip(), "what you entered"))
        if not model_id:
            raise UsageError(
                f'A key is checked with a model: set model = "{provider}/NAME" in config.toml.'
            )

        async def locate() -> tuple[Provider, Key]:
            return found, offered

        # A vendor says these two only to someone whose key it has accepted.
        passed: list[type[PerchError]] = [OutOfQuota, *([UnknownModel] if found.is_hosted else [])]
        with contextlib.suppress(*passed):
            await Model(found, model_id, Capabilities(), locate, self._reach.pool).check()
        await to_thread.run_sync(self._keys.store.save, provider, offered.secret)

    async def sign_in(self, port: int, show: Callable[[str], None]) -> None:
        """To ChatGPT. `show` sends the user to an address, which leads back to that port."""
        with IMPORT_LOCK:
            from perch_lsp.models.adapters import chatgpt

        await chatgpt.sign_in(self._keys.store, port, show)

    def logout(self, provider: str) -> bool:
        """Forget the kept key, and say whether there was one."""
        return self._keys.store.delete(provider)

    async def aclose(self) -> None:
        await self._reach.pool.aclose()
        await self._reach.runner.aclose()


async def _in_thread(work: Callable[[], T]) -> T:
    return await to_thread.run_sync(work, abandon_on_cancel=True)
