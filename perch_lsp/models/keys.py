"""Finds a provider's key: in the environment, or else among those that `perch-lsp login` saved."""

from collections.abc import Mapping

from perch_lsp.errors import UsageError
from perch_lsp.home import Home
from perch_lsp.models.errors import NoModel
from perch_lsp.models.key_store import KeyStore
from perch_lsp.models.providers import CHATGPT, Key, Provider, key_variables, provider_names
from perch_lsp.settings import Settings

LOGIN = "perch-lsp login"


class Keys:
    def __init__(self, home: Home, environ: Mapping[str, str]) -> None:
        self.store = KeyStore(home)
        self._environ = environ

    def sources(self, settings: Settings) -> dict[str, str]:
        """Map each provider that has a key to where the key comes from."""
        return {
            name: key.source
            for name in provider_names(settings)
            if (key := self._find(name, key_variables(name, settings)))
        }

    def key_for(self, provider: Provider) -> Key | None:
        """Return the provider's key, or None if it can do without. Raise if it needs one."""
        if key := self._find(provider.name, provider.key_variables):
            return validated(key)
        if provider.name == CHATGPT:
            raise NoModel(f"Perch is not signed in to ChatGPT: run `{LOGIN} {CHATGPT}`.")
        if provider.known and provider.is_hosted and not provider.sdk_authenticates:
            where = f"get one at {url}, then " if (url := provider.known.key_url) else ""
            raise NoModel(
                f"{provider.label} needs a key: {where}run "
                f"`{LOGIN} {provider.name}` or set {provider.key_variables[0]}."
            )
        return None

    def _find(self, provider: str, variables: tuple[str, ...]) -> Key | None:
        for variable in variables:
            if secret := self._environ.get(variable, "").strip():
                return Key(secret, variable)
        saved = self.store.get(provider)
        return Key(saved, LOGIN, self.store) if saved else None


def validated(key: Key) -> Key:
    """Return the key if it is a valid header value. httpx2's own error would quote the key."""
    if not (key.secret and key.secret.isascii() and key.secret.isprintable()):
        raise UsageError(
            f"The key from {key.source} is empty or has characters that no key has; copy it again."
        )
    return key
