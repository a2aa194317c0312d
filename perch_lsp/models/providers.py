"""The well-known providers, and how settings and the environment turn a name into an address."""

import difflib
import ipaddress
import re
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from attrs import evolve, field, frozen

from perch_lsp.errors import UsageError
from perch_lsp.models.key_store import KeyStore
from perch_lsp.settings import ROOST, Api, ProviderSettings, Settings

OLLAMA, LLAMA_SERVER, LM_STUDIO = SERVERS = ("ollama", "llama-server", "lmstudio")
AZURE, BEDROCK, VERTEX = CLOUDS = ("azure", "bedrock", "vertex")
CHATGPT = "chatgpt"
LOCAL = "local"  # the model that Perch runs, unless the user has a server of this name


@frozen
class KnownProvider:
    label: str
    api: Api
    base_url: str
    key_variables: tuple[str, ...] = ()
    key_url: str | None = None  # where to get a key, for a vendor that needs one
    url_variable: str | None = None
    default_model: str | None = None
    # Roost uses it only if there is nothing else, since its key may be set for another program.
    last_resort: bool = False


KNOWN_PROVIDERS = {
    "anthropic": KnownProvider(
        label="Anthropic",
        api=Api.ANTHROPIC,
        base_url="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        key_url="https://console.anthropic.com/settings/keys",
        url_variable="ANTHROPIC_BASE_URL",
        default_model="claude-opus-5-5",
    ),
    "openai": KnownProvider(
        label="OpenAI",
        api=Api.OPENAI_RESPONSES,
        base_url="https://api.openai.com/v1",
        key_variables=("OPENAI_API_KEY",),
        key_url="https://platform.openai.com/api-keys",
        url_variable="OPENAI_BASE_URL",
        default_model="gpt-6.2-sol",
    ),
    "gemini": KnownProvider(
        label="Gemini",
        api=Api.GEMINI,
        base_url="https://generativelanguage.googleapis.com",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        key_url="https://aistudio.google.com/apikey",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        default_model="gemini-4-argon",
    ),
    "openrouter": KnownProvider(
        label="OpenRouter",
        api=Api.OPENAI_CHAT,
        base_url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        key_url="https://openrouter.ai/keys",
        default_model="anthropic/claude-opus-5.5",
    ),
    CHATGPT: KnownProvider(
        label="ChatGPT",
        api=Api.OPENAI_RESPONSES,
        base_url="https://api.openai.com/v1",
        default_model="gpt-6.2-sol",
    ),
    AZURE: KnownProvider(
        label="Azure",
        api=Api.OPENAI_RESPONSES,
        base_url="",
        key_variables=("AZURE_OPENAI_API_KEY",),
        url_variable="AZURE_OPENAI_ENDPOINT",
    ),
    BEDROCK: KnownProvider(
        label="Bedrock", api=Api.ANTHROPIC, base_url="", key_variables=("AWS_BEARER_TOKEN_BEDROCK",)
    ),
    VERTEX: KnownProvider(
        label="Vertex", api=Api.GEMINI, base_url="", key_variables=("GOOGLE_OAUTH_ACCESS_TOKEN",)
    ),
    "deepseek": KnownProvider(
        label="DeepSeek",
        api=Api.OPENAI_CHAT,
        base_url="https://api.deepseek.com",
        key_variables=("DEEPSEEK_API_KEY",),
        key_url="https://platform.deepseek.com/api_keys",
        default_model="deepseek-v4-pro",
        last_resort=True,
    ),
    "moonshot": KnownProvider(
        label="Moonshot",
        api=Api.OPENAI_CHAT,
        base_url="https://api.moonshot.ai/v1",
        key_variables=("MOONSHOT_API_KEY", "MOONSHOTAI_API_KEY"),
        key_url="https://platform.moonshot.ai/console/api-keys",
        default_model="kimi-k3",
        last_resort=True,
    ),
    "zai": KnownProvider(
        label="Z.AI",
        api=Api.OPENAI_CHAT,
        base_url="https://api.z.ai/api/paas/v4",
        key_variables=("ZAI_API_KEY",),
        key_url="https://z.ai/manage-apikey/apikey-list",
        default_model="glm-5.3",
        last_resort=True,
    ),
    "xai": KnownProvider(
        label="xAI",
        api=Api.OPENAI_CHAT,
        base_url="https://api.x.ai/v1",
        key_variables=("XAI_API_KEY",),
        key_url="https://console.x.ai",
        default_model="grok-4.7",
        last_resort=True,
    ),
    "mistral": KnownProvider(
        label="Mistral",
        api=Api.OPENAI_CHAT,
        base_url="https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        key_url="https://console.mistral.ai/api-keys",
        default_model="mistral-medium-latest",
        last_resort=True,
    ),
    "groq": KnownProvider(
        label="Groq",
        api=Api.OPENAI_CHAT,
        base_url="https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        key_url="https://console.groq.com/keys",
        default_model="openai/gpt-oss-120b",
        last_resort=True,
    ),
    OLLAMA: KnownProvider(
        label="Ollama",
        api=Api.OPENAI_CHAT,
        base_url="http://127.0.0.1:11434/v1",
        key_variables=("OLLAMA_API_KEY",),
        url_variable="OLLAMA_HOST",
    ),
    LLAMA_SERVER: KnownProvider("llama-server", Api.OPENAI_CHAT, "http://127.0.0.1:8080/v1"),
    LM_STUDIO: KnownProvider("LM Studio", Api.OPENAI_CHAT, "http://127.0.0.1:1234/v1"),
    LOCAL: KnownProvider("Perch's llama-server", Api.OPENAI_CHAT, "http://127.0.0.1/v1"),
}
_PRIVATE_DOMAINS = (
    ".localhost",
    ".local",
    ".localdomain",
    ".lan",
    ".internal",
    ".home.arpa",
    ".ts.net",
)


@frozen
class Key:
    secret: str = field(repr=False)
    source: str  # a variable's name, or the command that saved it
    store: KeyStore | None = field(default=None, eq=False, repr=False)


@frozen
class Provider:
    """A provider as this user has it set up."""

    name: str
    api: Api
    base_url: str = field(repr=False)  # it may hold a password
    key_variables: tuple[str, ...]
    options: ProviderSettings = field(repr=False)
    known: KnownProvider | None
    server: str | None = None  # which of `SERVERS` it is, if any

    @property
    def label(self) -> str:
        return self.known.label if self.known else f"Provider {self.name}"

    @property
    def address(self) -> str:
        """The base URL without any password, for messages."""
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    @property
    def is_hosted(self) -> bool:
        """Whether this is a vendor's own service, which always requires credentials."""
        if self.name in (*CLOUDS, CHATGPT):
            return self.known is not None
        return bool(self.known and self.known.key_url and self.base_url == self.known.base_url)

    @property
    def sdk_authenticates(self) -> bool:
        """Whether its SDK gets and renews the credentials, and adds them to each request."""
        return self.known is not None and self.name in (BEDROCK, VERTEX, CHATGPT)

    @property
    def is_last_resort(self) -> bool:
        return bool(self.known and self.known.last_resort)

    @property
    def is_run_by_perch(self) -> bool:
        return self.name == LOCAL and self.known is not None

    @property
    def is_discoverable(self) -> bool:
        """Whether this is a kind of local server with no `base_url` set, so it is searched for."""
        return self.name in SERVERS and self.known is not None and not self.options.base_url

    @property
    def is_local(self) -> bool:
        """Whether it is on this machine or a private network. A vendor's gateway doesn't count."""
        if self.is_hosted or (self.known and self.known.key_url):
            return False
        host = urlsplit(self.base_url).hostname or ""
        try:
            return not ipaddress.ip_address(host).is_global
        except ValueError:
            return "." not in host or host.endswith(_PRIVATE_DOMAINS)

    @property
    def may_write_calls_as_text(self) -> bool:
        """Whether to look for tool calls in replies' text. The large vendors need none."""
        return not self.is_hosted or self.name == "openrouter" or self.is_last_resort


def provider_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*KNOWN_PROVIDERS, *settings.providers]))


def known_provider(name: str, settings: Settings) -> KnownProvider | None:
    """Return the well-known provider, unless the name is one that a server of the user's has."""
    known = KNOWN_PROVIDERS.get(name)
    has_address = settings.providers.get(name, ProviderSettings()).base_url
    return None if has_address and known and (name == LOCAL or known.last_resort) else known


def key_variables(name: str, settings: Settings) -> tuple[str, ...]:
    if named := settings.providers.get(name, ProviderSettings()).api_key_env:
        return (named,)
    known = known_provider(name, settings)
    return known.key_variables if known else ()


def all_key_variables(settings: Settings, in_use: Collection[str] = KNOWN_PROVIDERS) -> set[str]:
    """Return every variable that may hold a key, even a default that the settings replace.

    A last-resort vendor's counts only if it is `in_use`, since other programs may need it.
    """
    vendors = (one for n, one in KNOWN_PROVIDERS.items() if n in in_use or not one.last_resort)
    usual = (name for known in vendors for name in known.key_variables)
    return {*usual}.union(*(key_variables(name, settings) for name in settings.providers))


def without_keys(environ: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """Remove the keys from `environ`. llama-server and its installer need its other variables."""
    keys = all_key_variables(settings)
    return {name: value for name, value in environ.items() if name not in keys}


def split_name(name: str) -> tuple[str, str]:
    provider, _, model_id = name.partition("/")
    if not provider or not model_id:
        raise UsageError(f'A model is named "provider/model" or "{ROOST}". {_suggest_name(name)}')
    return provider, model_id


def _suggest_name(name: str) -> str:
    for provider, known in KNOWN_PROVIDERS.items():
        if name.strip("/") == provider:
            return f"Did you mean '{provider}/{known.default_model or 'NAME'}'?"
    for provider, known in KNOWN_PROVIDERS.items():
        if known.default_model and name.split("-")[0] == known.default_model.split("-")[0]:
            return f"Did you mean '{provider}/{name}'?"
    return f"{name!r} is neither."


def find_provider(
    name: str, settings: Settings, environ: Mapping[str, str], model_id: str = ""
) -> Provider:
    """Build the named provider from its defaults, the settings and the environment."""
    names = provider_names(settings)
    if name not in names:
        spelled = "gemini" if name == "google" else name.lower()
        close = difflib.get_close_matches(spelled, names, 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"Use one of {', '.join(names)}."
        raise UsageError(
            f"There is no provider {name!r}. {advice} "
            f"To add one, give [providers.{name}] a base_url in config.toml."
        )
    options = settings.providers.get(name, ProviderSettings())
    known = known_provider(name, settings)
    api = options.api or (known.api if known else Api.OPENAI_CHAT)
    url, origin = options.base_url, f"providers.{name}.base_url"
    if name in (BEDROCK, VERTEX):
        options, usual = _cloud_settings(name, options, environ)
        url, api = url or usual, Api.ANTHROPIC if "claude" in model_id else api
    elif known and not url:
        origin = known.url_variable or ""
        url = environ.get(origin, "").strip() or known.base_url
    if not url:
        example = "https://NAME.openai.azure.com" if name == AZURE else "http://127.0.0.1:8080/v1"
        raise UsageError(f"[providers.{name}] needs a base_url, such as {example}.")
    try:
        url = checked_url(_ollama_url(url) if name == OLLAMA else url, api)
    except ValueError:
        raise UsageError(f"{origin} must be an address such as http://127.0.0.1:8080.") from None
    if not urlsplit(url).path and name in (AZURE, *SERVERS) and api.startswith("openai"):
        url += "/openai/v1" if name == AZURE else "/v1"
    server = name if name in SERVERS else None
    return Provider(name, api, url, key_variables(name, settings), options, known, server)


def _cloud_settings(
    name: str, options: ProviderSettings, environ: Mapping[str, str]
) -> tuple[ProviderSettings, str]:
    """Return the settings, completed from the cloud's variables, and the region's address."""
    if name == BEDROCK:
        region = options.region or environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION")
        if not region:
            raise UsageError('[providers.bedrock] needs a region, such as "us-east-1".')
        return evolve(options, region=region), f"https://bedrock-runtime.{region}.amazonaws.com"
    project = options.project or environ.get("GOOGLE_CLOUD_PROJECT")
    if not project:
        raise UsageError("[providers.vertex] needs a project: the id of one in Google Cloud.")
    region = options.region or environ.get("GOOGLE_CLOUD_LOCATION") or "global"
    wide = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    host = wide.get(region, f"{region}-aiplatform")
    return evolve(options, region=region, project=project), f"https://{host}.googleapis.com"


def checked_url(text: str, api: Api) -> str:
    """Normalize a base URL, or raise `ValueError` if it is not an HTTP address."""
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(text)
    text = text.rstrip("/")
    # These two SDKs add the version themselves, and people often write it too.
    return re.sub(r"/v1(beta)?$", "", text) if api in (Api.ANTHROPIC, Api.GEMINI) else text


def _ollama_url(host: str) -> str:
    """Complete an OLLAMA_HOST value, which may leave out the scheme, the host or the port."""
    url = urlsplit(host if "://" in host else f"http://{host}")
    # The variable also sets where Ollama listens, so it may be 0.0.0.0, which can't be called.
    netloc = re.sub(r"^(0\.0\.0\.0)?(?=:|$)", "127.0.0.1", url.netloc)
    if "://" not in host and url.port is None:
        netloc += ":11434"
    return f"{url.scheme}://{netloc}{url.path.rstrip('/') or '/v1'}"
