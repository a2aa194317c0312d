"""`login`, `logout`, `trust` and `chats`: small commands about what Perch keeps."""

import datetime
import getpass
import json
import os
import socket
import sys
import webbrowser
from pathlib import Path

from perch_lsp.agent import folder_servers
from perch_lsp.app.safety_commands import describe_trust
from perch_lsp.cli.escapes import visible
from perch_lsp.cli.unattended import app_in
from perch_lsp.errors import UsageError
from perch_lsp.models import KNOWN_PROVIDERS
from perch_lsp.models.providers import CHATGPT


def ask_for_key(provider: str | None) -> tuple[str, str]:
    """A key is never an argument, where the shell's history and `ps` would show it."""
    hosted = [name for name, known in KNOWN_PROVIDERS.items() if known.key_url] + [CHATGPT]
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
    async with app_in(folder) as app:
        settings, models = (await app.load_settings()).settings, app.services.models
        if provider == CHATGPT:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            await models.sign_in(port, _send_to)
            print("Perch is signed in to ChatGPT, for every front end.")
            return
        await models.login(provider, key, settings)
        print(f"The key for {provider} works, and is kept for every front end.")
        if (source := models.keyed_providers(settings)[provider]) in app.services.environ:
            print(f"{source} is set, and is used instead for as long as it is.")


def _send_to(address: str) -> None:
    print(f"Sign in with a browser on this machine; Ctrl-C stops waiting.\n{address}", flush=True)
    # With no desktop, this would start a text browser, and wait for it to end.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        webbrowser.open(address)


async def logout(folder: Path, provider: str) -> None:
    async with app_in(folder) as app:
        had_one = app.services.models.logout(provider)
    print(f"The key for {provider} is forgotten." if had_one else f"{provider} had no kept key.")


async def trust(folder: Path, *, trusted: bool) -> None:
    async with app_in(folder) as app:
        servers = await folder_servers.trust(app.services, app.workspace, trusted=trusted)
    print(describe_trust(str(folder), trusted=trusted) + servers)


async def chats(folder: Path, limit: int, *, as_json: bool) -> None:
    async with app_in(folder) as app:
        heads = await app.recent(limit)
    if as_json:
        print(json.dumps([{"chatId": h.id, "title": h.title, "updatedAt": h.when} for h in heads]))
        return
    for head in heads:
        updated = datetime.datetime.fromtimestamp(head.updated_at)
        print(f"{head.id}  {updated:%Y-%m-%d %H:%M}  {visible(head.title)}")
    if not heads:
        print("There are no chats in this folder yet.")
