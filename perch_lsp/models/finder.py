"""From a name to a `Model`, and which models this user can reach."""

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from perch_lsp.errors import UsageError
from perch_lsp.home import Home
from perch_lsp.models import catalog, prices
from perch_lsp.models.capabilities import Capabilities, Job, Price
from perch_lsp.models.catalog import Catalog, Facts
from perch_lsp.models.errors import NoModel
from perch_lsp.models.keys import Keys
from perch_lsp.models.local import kept
from perch_lsp.models.local.probes import Served
from perch_lsp.models.local.runner import Runner
from perch_lsp.models.local.servers import LocalServers
from perch_lsp.models.model import Locate, Model
from perch_lsp.models.pool import Pool
from perch_lsp.models.providers import (
    LLAMA_SERVER,
    SERVERS,
    Key,
    Provider,
    find_provider,
    split_name,
)
from perch_lsp.settings import Api, Settings

_ANTHROPIC_REPLY_TOKENS = 16_384  # that API wants a limit in every request
_FREE = Facts(input_price=0, output_price=0)
_CLOSED = re.compile(r"claude-|gemini-|gpt-\d")


class ModelFinder:
    """Only `declared` and `listed_names` ask nobody. The rest blocks: call it in a thread."""

    def __init__(self, home: Home, environ: Mapping[str, str], keys: Keys) -> None:
        self._home, self._environ, self._keys = home, environ, keys
        self.pool, self.runner, self._servers = (
            Pool(environ),
            Runner(environ),
            LocalServers(environ),
        )

    def catalogs(self) -> tuple[Catalog, Catalog]:
        return catalog.built_in(), catalog.users(self._home.config / catalog.USER_FILE)

    def declared(self, name: str, settings: Settings) -> Model:
        """That model, with only what the catalogs and the settings say of it."""
        provider, model_id = self._split(name, settings)
        return self._model(provider, model_id, settings, Facts(), None)

    def named(self, name: str, settings: Settings, *, load: bool = False) -> Model:
        provider, model_id = self._split(name, settings)
        if provider.is_found and (urls := self._servers.listed(settings)):
            provider = self._among(urls, provider, model_id, settings)
        # Only its vendor runs such a model, so a gateway to it has nothing to add.
        is_closed = not provider.known and _CLOSED.match(model_id)
        if is_closed and prices.listed(provider.name, model_id).context_tokens:
            return self._described(provider, model_id, settings, None)
        served = self._served(provider)
        if load and served and (facts := served.about(model_id)) and not facts.context_tokens:
            self._servers.load(provider, self._keys.to_send(provider), model_id)
            served = self._served(provider)
        return self._described(provider, model_id, settings, served)

    def listed_names(self, settings: Settings) -> list[str]:
        """The catalogs' models whose provider is set up, and then the one that Perch runs."""
        built_in, own = self.catalogs()
        ready = {*self._keys.sources(settings), *settings.providers}
        first = [name for name in own.names if own.of(name).jobs]
        names = [n for n in [*first, *built_in.names, *own.names] if n.partition("/")[0] in ready]
        local = kept.read(self._home)
        return list(dict.fromkeys([*names, *([local.name] if local else [])]))

    def configured(self, settings: Settings, in_use: Sequence[str] = ()) -> list[Model]:
        """In Roost's order. A provider whose settings are wrong says so when it is named."""
        models = []
        names = [*self.listed_names(settings), *in_use]
        for name in dict.fromkeys(names):
            with contextlib.suppress(UsageError):
                models.append(self.named(name, settings))
        own = [name.partition("/")[0] for name in in_use]
        for name in dict.fromkeys([*settings.providers, *own]):
            with contextlib.suppress(UsageError):
                placed = (model.provider for model in models if model.provider.name == name)
                provider = next(placed, None) or find_provider(name, settings, self._environ)
                models += self._all_of(provider, settings, self._served(provider))
        return list({model.name: model for model in models}.values())

    def found(self, settings: Settings) -> list[Model]:
        pairs = self._servers.search(settings)
        models = [model for at, served in pairs for model in self._all_of(at, settings, served)]
        return [model for model in models if model.capabilities.local]

    def _among(
        self, urls: list[str], provider: Provider, model_id: str, settings: Settings
    ) -> Provider:
        same = [pair for pair in self._servers.search(settings) if pair[0].name == provider.name]
        if not same:
            raise NoModel(
                f"No {provider.label} answers at {', '.join(urls)}; "
                f"start it, or set providers.{provider.name}.base_url."
            )
        return next((at for at, served in same if served.about(model_id)), same[0][0])

    def _all_of(
        self, provider: Provider, settings: Settings, served: Served | None
    ) -> Iterator[Model]:
        for model_id in served.models if served else ():
            yield self._described(provider, model_id, settings, served)

    def _split(self, name: str, settings: Settings) -> tuple[Provider, str]:
        provider_name, model_id = split_name(name)
        provider = find_provider(provider_name, settings, self._environ, model_id)
        self._keys.to_send(provider)  # so that a missing key is reported now, not in mid-turn
        return provider, model_id

    def _served(self, provider: Provider) -> Served | None:
        is_asked = provider.name in SERVERS or (provider.is_local and not provider.known)
        if not is_asked or provider.api is Api.GEMINI:
            return None
        return self._servers.of(provider, self._keys.to_send(provider))

    def _described(
        self, provider: Provider, model_id: str, settings: Settings, served: Served | None
    ) -> Model:
        # A namesake's price and size say nothing of a model that is run here.
        runs_here = provider.is_run_by_perch or provider.name in SERVERS or (served and served.kind)
        listed = Facts() if runs_here else prices.listed(provider.name, model_id)
        return self._model(provider, model_id, settings, listed, served)

    def _model(
        self,
        provider: Provider,
        model_id: str,
        settings: Settings,
        listed: Facts,
        served: Served | None,
    ) -> Model:
        name, options = f"{provider.name}/{model_id}", provider.options
        reported = (served and served.about(model_id)) or Facts()
        if served and served.kind:
            provider = evolve(provider, server=served.kind)

        async def locate() -> tuple[Provider, Key | None]:
            return provider, self._keys.to_send(provider)

        located: Locate = locate
        if provider.is_run_by_perch:
            local = self._local(name)
            provider, reported = evolve(provider, server=LLAMA_SERVER), local.facts(settings.local)
            located = functools.partial(self.runner.locate, local, provider, settings)
        usual, own = (one.of(name) for one in self.catalogs())
        if reported.reasoning == "switch" and isinstance(usual.reasoning, tuple):
            reported = evolve(reported, reasoning=None)  # Ollama says only that it thinks
        chosen = Facts(images=options.images, max_output_tokens=options.max_output_tokens)
        facts = usual | reported | chosen | own
        if provider.server and provider.is_local and facts.local is not False:
            facts = _FREE | facts
        return Model(provider, model_id, _traits(provider, listed, facts), located, self.pool)

    def _local(self, name: str) -> kept.LocalModel:
        local = kept.read(self._home)
        if local is None:
            raise NoModel(f"{name} is not set up: run `perch-lsp local`.")
        if local.name != name:
            raise NoModel(f"{name} is not set up, but {local.name} is. /model chooses it.")
        return local


def _traits(provider: Provider, listed: Facts, declared: Facts) -> Capabilities:
    facts, price = listed | declared, None
    if facts.input_price is not None and facts.output_price is not None:
        cached = facts.input_price if facts.cached_price is None else facts.cached_price
        price = Price(facts.input_price, cached, facts.output_price, declared.input_price is None)
    needed = _ANTHROPIC_REPLY_TOKENS if provider.api is Api.ANTHROPIC else None
    # Of a vendor's many models, Roost takes only those that a catalog gives it.
    usual_jobs = [] if provider.known and provider.known.default_model else list(Job)
    return Capabilities(
        context_tokens=facts.context_tokens,
        max_output_tokens=facts.max_output_tokens or needed,
        tools=facts.tools is not False,
        images=bool(facts.images),
        local=provider.is_local if facts.local is None else facts.local,
        reasoning=facts.reasoning,
        price=price,
        jobs=frozenset(usual_jobs if facts.jobs is None else facts.jobs),
    )
