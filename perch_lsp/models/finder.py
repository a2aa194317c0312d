"""Turns a name into a `Model`, and lists the models that the user can use."""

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
from perch_lsp.models.local import saved
from perch_lsp.models.local.probes import ServerInfo
from perch_lsp.models.local.runner import Runner
from perch_lsp.models.local.servers import LocalServers
from perch_lsp.models.model import Locate, Model
from perch_lsp.models.pool import ConnectionPool
from perch_lsp.models.providers import (
    LLAMA_SERVER,
    SERVERS,
    Key,
    Provider,
    find_provider,
    known_provider,
    split_name,
)
from perch_lsp.settings import Api, Settings

_ANTHROPIC_REPLY_TOKENS = 16_384  # that API requires a limit in every request
_FREE = Facts(input_price=0, output_price=0)
_CLOSED = re.compile(r"claude-|gemini-|gpt-\d")


class ModelFinder:
    """Builds models from the catalogs, the settings and what local servers report.

    Call its methods in a thread. All but `declared` and `listed_names` may wait for a server.
    """

    def __init__(self, home: Home, environ: Mapping[str, str], keys: Keys) -> None:
        self._home, self._environ, self._keys = home, environ, keys
        self.pool = ConnectionPool(environ)
        self.runner = Runner(environ)
        self._servers = LocalServers(environ)

    def catalogs(self) -> tuple[Catalog, Catalog]:
        return catalog.built_in(), catalog.from_file(self._home.config / catalog.USER_FILE)

    def declared(self, name: str, settings: Settings) -> Model:
        """Build the model from the catalogs and the settings alone."""
        provider, model_id = self._split(name, settings)
        return self._model(provider, model_id, settings, Facts(), None)

    def named(self, name: str, settings: Settings, *, load: bool = False) -> Model:
        """Build the model with its server's facts. `load` has a local server load it first."""
        provider, model_id = self._split(name, settings)
        if provider.is_discoverable and (urls := self._servers.listed(settings)):
            provider = self._provider_among(urls, provider, model_id, settings)
        # Only the vendor runs a closed model, so don't ask a gateway about it.
        is_closed = not provider.known and _CLOSED.match(model_id)
        if is_closed and prices.listed(provider.name, model_id).context_tokens:
            return self._with_list_price(provider, model_id, settings, None)
        info = self._server_info(provider)
        if load and info and (facts := info.facts_of(model_id)) and not facts.context_tokens:
            self._servers.load(provider, self._keys.key_for(provider), model_id)
            info = self._server_info(provider)
        return self._with_list_price(provider, model_id, settings, info)

    def listed_names(self, settings: Settings) -> list[str]:
        """Name the catalogs' models whose provider is set up, then the one that Perch runs."""
        built_in, own = self.catalogs()
        ready = {*self._keys.sources(settings), *settings.providers}
        first = [name for name in own.names if own.of(name).jobs]
        # A server of the user's may have a vendor's name, without that vendor's models.
        usual = [n for n in built_in.names if known_provider(n.partition("/")[0], settings)]
        names = [n for n in [*first, *usual, *own.names] if n.partition("/")[0] in ready]
        local = saved.read(self._home)
        return list(dict.fromkeys([*names, *([local.name] if local else [])]))

    def configured(self, settings: Settings, in_use: Sequence[str] = ()) -> list[Model]:
        """List the configured models in Roost's order, skipping providers with bad settings."""
        models = []
        for name in dict.fromkeys([*self.listed_names(settings), *in_use]):
            with contextlib.suppress(UsageError):
                models.append(self.named(name, settings))
        own = [name.partition("/")[0] for name in in_use]
        for name in dict.fromkeys([*settings.providers, *own]):
            with contextlib.suppress(UsageError):
                placed = (model.provider for model in models if model.provider.name == name)
                provider = next(placed, None) or find_provider(name, settings, self._environ)
                models += self._models_on(provider, settings, self._server_info(provider))
        return list({model.name: model for model in models}.values())

    def discovered(self, settings: Settings) -> list[Model]:
        """List the models of the local servers that a search finds running."""
        pairs = self._servers.search(settings)
        models = [model for at, info in pairs for model in self._models_on(at, settings, info)]
        return [model for model in models if model.capabilities.local]

    def _provider_among(
        self, urls: list[str], provider: Provider, model_id: str, settings: Settings
    ) -> Provider:
        same = [pair for pair in self._servers.search(settings) if pair[0].name == provider.name]
        if not same:
            raise NoModel(
                f"No {provider.label} answers at {', '.join(urls)}; "
                f"start it, or set providers.{provider.name}.base_url."
            )
        return next((at for at, info in same if info.facts_of(model_id)), same[0][0])

    def _models_on(
        self, provider: Provider, settings: Settings, info: ServerInfo | None
    ) -> Iterator[Model]:
        for model_id in info.models if info else ():
            yield self._with_list_price(provider, model_id, settings, info)

    def _split(self, name: str, settings: Settings) -> tuple[Provider, str]:
        provider_name, model_id = split_name(name)
        provider = find_provider(provider_name, settings, self._environ, model_id)
        self._keys.key_for(provider)  # so that a missing key is reported now, not in mid-turn
        return provider, model_id

    def _server_info(self, provider: Provider) -> ServerInfo | None:
        is_probed = provider.name in SERVERS or (provider.is_local and not provider.known)
        if not is_probed or provider.api is Api.GEMINI:
            return None
        return self._servers.of(provider, self._keys.key_for(provider))

    def _with_list_price(
        self, provider: Provider, model_id: str, settings: Settings, info: ServerInfo | None
    ) -> Model:
        # A local model doesn't have the price or context size of a hosted one of the same name.
        runs_here = provider.is_run_by_perch or provider.name in SERVERS or (info and info.kind)
        listed = Facts() if runs_here else prices.listed(provider.name, model_id)
        relative = None
        if not runs_here and listed == Facts() and _CLOSED.search(model_id):
            relative = catalog.built_in().relative_of(model_id)
            listed = prices.listed(*split_name(relative)) if relative else listed
        return self._model(provider, model_id, settings, listed, info, relative)

    def _model(
        self,
        provider: Provider,
        model_id: str,
        settings: Settings,
        listed: Facts,
        info: ServerInfo | None,
        relative: str | None = None,  # the model that `listed` is about, if it is another
    ) -> Model:
        name, options = f"{provider.name}/{model_id}", provider.options
        reported = (info and info.facts_of(model_id)) or Facts()
        if info and info.kind:
            provider = evolve(provider, server=info.kind)

        async def locate() -> tuple[Provider, Key | None]:
            return provider, self._keys.key_for(provider)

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
        capabilities = _capabilities(provider, listed, facts)
        if relative and not (facts.context_tokens and facts.input_price is not None):
            capabilities = evolve(capabilities, assumed_like=relative)
        return Model(provider, model_id, capabilities, located, self.pool)

    def _local(self, name: str) -> saved.LocalModel:
        local = saved.read(self._home)
        if local is None:
            raise NoModel(f"{name} is not set up: run `perch-lsp local`.")
        if local.name != name:
            raise NoModel(f"{name} is not set up, but {local.name} is. /model chooses it.")
        return local


def _capabilities(provider: Provider, listed: Facts, declared: Facts) -> Capabilities:
    facts, price = listed | declared, None
    if facts.input_price is not None and facts.output_price is not None:
        given = (facts if declared.input_price is None else declared).cached_price
        cached = facts.input_price if given is None else given
        price = Price(facts.input_price, cached, facts.output_price, declared.input_price is None)
    needed = _ANTHROPIC_REPLY_TOKENS if provider.api is Api.ANTHROPIC else None
    # Of a vendor's many models, Roost takes only those that a catalog gives it.
    usual_jobs = [] if provider.known and provider.known.default_model else list(Job)
    return Capabilities(
        context_tokens=facts.context_tokens,
        max_output_tokens=facts.max_output_tokens or needed,
        tools=facts.tools is not False,
        images=bool(facts.images),
        patches=bool(facts.patches),
        local=provider.is_local if facts.local is None else facts.local,
        reasoning=facts.reasoning,
        price=price,
        jobs=frozenset(usual_jobs if facts.jobs is None else facts.jobs),
    )
