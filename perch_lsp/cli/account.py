"""`login`, `logout`, `trust` and `chats`: small commands about what Perch stores."""

import getpass
import socket
import sys
import webbrowser
from pathlib import Path

from perch_lsp.app.headless import headless
from perch_lsp.connectors.browser import has_desktop
from perch_lsp.errors import UsageError
from perch_lsp.models import KNOWN_PROVIDERS
from perch_lsp.models.providers import CHATGPT


def ask_for_key(provider: str | None) -> tuple[str, str]:
    """Return a provider and its key. A key is never an argument, as `ps` and history show those."""
    vendors = [name for name, known in KNOWN_PROVIDERS.items() if known.key_url]
    hosted = sorted([*vendors, CHATGPT], key=lambda name: KNOWN_PROVIDERS[name].last_resort)
    if provider == CHATGPT:
        return provider, ""
    if not sys.stdin.isatty():
        if provider is None:
            raise UsageError(f"Name the provider: perch-lsp login {'|'.join(hosted)}")
        return provider, sys.stdin.readline()
    if provider is None:
        for number, name in enumerate(hosted, 1):
            how = " (sign in with a subscription)" if name == CHATGPT else ""
            print(f"{number}. {KNOWN_PROVIDERS[name].label}{how}")
        chosen = input("Provider: ").strip().lower()
        provider = {str(number): name for number, name in enumerate(hosted, 1)}.get(chosen, chosen)
        return ask_for_key(provider if provider and not provider.isdecimal() else None)
    if (known := KNOWN_PROVIDERS.get(provider)) and known.key_url:
        print(f"Get a key at {known.key_url}")
    return provider, getpass.getpass("Key (not shown): ")


async def login(folder: Path, provider: str, key: str) -> None:
    async with headless(folder) as (app, session):
        settings, models = (await session.preferences.load()).settings, app.models
        if provider == CHATGPT:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            await models.sign_in(port, _open_browser)
            print("Perch is signed in to ChatGPT, for every front end.")
            return
        await models.login(provider, key, settings)
        print(f"The key for {provider} works, and is kept for every front end.")
        if (source := models.keyed_providers(settings)[provider]) in app.environ:
            print(f"{source} is set, and is used instead for as long as it is.")


def _open_browser(address: str) -> None:
    print(f"Sign in with a browser on this machine; Ctrl-C stops waiting.\n{address}", flush=True)
    if has_desktop():
        webbrowser.open(address)


async def logout(folder: Path, provider: str) -> None:
    async with headless(folder) as (app, _):
        had_one = app.models.logout(provider)
    print(f"The key for {provider} is forgotten." if had_one else f"{provider} had no kept key.")


async def trust(folder: Path, *, trusted: bool) -> None:
    async with headless(folder) as (_, session):
        print(await session.preferences.set_trust(trusted=trusted))
