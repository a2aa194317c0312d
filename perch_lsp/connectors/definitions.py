"""Reads MCP server definitions from the settings and `.mcp.json`, and works out how each starts."""

import json
import os
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs
from attrs import Factory, evolve, field, frozen

from perch_lsp import wire
from perch_lsp.connectors.content import escape_unprintable, short_line
from perch_lsp.connectors.variables import expand, expand_headers
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.execution.environment import command_environment
from perch_lsp.knowledge import jsonc
from perch_lsp.settings.connectors import McpServer, OAuthClient, Transport
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import digest, view

FILE = ".mcp.json"
# The keys that `.mcp.json` may set: what to start, but never how far to trust it.
_FILE_KEYS = ("command", "args", "env", "cwd", "url", "headers", "type")
# No approval covers these, so they take no variables. The sign-in page shows what they ask for.
_OAUTH_KEYS = {"clientId": "client_id", "callbackPort": "callback_port", "scopes": "scopes"}
_converter = wire.strict_converter()


@frozen
class ServerDefinition:
    name: str  # as in its tools' names
    settings: McpServer = field(repr=False)
    from_folder: bool = False

    @property
    def fingerprint(self) -> str:
        """A hash of everything that decides what is started or contacted."""
        parts = [getattr(self.settings, key) for key in _FILE_KEYS]
        return digest(json.dumps([self.name, *parts], sort_keys=True))

    def describe(self) -> str:
        """Say in one line what it runs or connects to, in full and with variables unexpanded."""
        own = self.settings
        if own.command:
            words = [f"{shlex.quote(name)}={shlex.quote(value)}" for name, value in own.env.items()]
            words += [shlex.join([own.command, *own.args])]
            does = f"runs {' '.join(words)}" + (f" in {own.cwd}" if own.cwd else "")
        else:
            sent = ", ".join(f"{name}: {value}" for name, value in own.headers.items())
            does = f"connects to {own.url}" + (f" with {sent}" if sent else "")
        return escape_unprintable(f"{self.name} {does}")


@frozen(kw_only=True, repr=False)  # it holds secrets
class Launch:
    """How to start or connect to a server, with variables expanded."""

    transport: Transport
    workspace: Path | None
    argv: list[str] = Factory(list)
    folder: Path | None = None
    environment: dict[str, str] = Factory(dict)
    url: str = ""
    headers: dict[str, str] = Factory(dict)
    oauth: OAuthClient | None = None  # None if it can't use sign-in, or has credentials of its own


def slug(name: str) -> str:
    """Make a server's name safe for tool names. With no `__`, it can't pose as another server."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", name)[:32].strip("_") or "server"


def gather(
    configured: Mapping[str, McpServer], folder: Path | None
) -> tuple[list[ServerDefinition], list[str]]:
    """Return the servers, and warnings about any left out. The settings win over `.mcp.json`."""
    warnings: list[str] = []
    found = {slug(name): one for name, one in _read(folder, warnings).items()} if folder else {}
    definitions: dict[str, ServerDefinition] = {}
    for written, own in configured.items():
        name = slug(written)
        folder_entry = found.pop(name, None)
        uses_folder_entry = folder_entry is not None and not (own.command or own.url)
        if folder_entry and uses_folder_entry:
            chosen = attrs.asdict(own.oauth, filter=lambda _, value: bool(value))
            if chosen.pop("client_secret", None):  # any folder could name a server to get it
                warnings.append(
                    f"In the settings, mcp_servers.{written} has a client_secret but no url, so "
                    "the secret isn't used. Add the url."
                )
            own = evolve(own, oauth=evolve(folder_entry.oauth, **chosen))
            own = evolve(own, **{key: getattr(folder_entry, key) for key in _FILE_KEYS})
        elif evolve(own, **_options(McpServer())) == McpServer() != own:
            continue  # options for a server that only some folders have
        problem = "has the name of another" if name in definitions else _problem(own)
        if problem:
            warnings.append(f"In the settings, mcp_servers.{written} {problem}, so it is left out.")
        elif own.enabled:
            definitions[name] = ServerDefinition(name, own, uses_folder_entry)
    rest = [ServerDefinition(name, one, from_folder=True) for name, one in found.items()]
    return [*definitions.values(), *rest], warnings


def _options(server: McpServer) -> dict[str, Any]:
    return attrs.asdict(server, recurse=False, filter=lambda key, _: key.name not in _FILE_KEYS)


def _problem(server: McpServer) -> str | None:
    if bool(server.command) == bool(server.url):
        return "needs either a command or a url"
    if not (server.timeout_s > 0 and server.start_timeout_s > 0):
        return "needs timeouts of more than 0"
    return None


def _read(folder: Path, warnings: list[str]) -> dict[str, McpServer]:
    try:
        document = disk.read(disk.any_case(folder / FILE))
        whole = jsonc.loads(view(document.text) if document else "")
        entries = whole.get("mcpServers", whole.get("servers", whole)) if whole else {}
        if not isinstance(entries, dict):
            raise ValueError("mcpServers must be an object")
    except (ValueError, AttributeError, RecursionError, PerchError, OSError) as error:
        why = "it must hold one object" if isinstance(error, AttributeError) else str(error)
        warnings.append(f"{FILE} can't be read, so its servers are left out: {why.rstrip('.')}.")
        return {}
    servers = {}
    for name, entry in entries.items():
        try:
            if server := _structure(entry):
                oauth = _read_oauth(slug(name), entry.get("oauth") or {}, warnings)
                servers[name] = evolve(server, oauth=oauth)
        except UsageError as error:
            warnings.append(f"In {FILE}, the server {slug(name)} is left out: {error}.")
    return servers


def _structure(entry: object) -> McpServer | None:
    if not isinstance(entry, dict):
        raise UsageError("it must be an object")
    if entry.get("disabled") is True or entry.get("enabled") is False:
        return None
    values = {key: entry[key] for key in _FILE_KEYS if entry.get(key) is not None}
    if "http" in str(values.get("type")).lower():  # `streamable-http`, `streamableHttp`
        values["type"] = Transport.HTTP.value
    for key in {"env", "headers"} & set(values):
        if not isinstance(values[key], dict):
            raise UsageError(f"{key} must be an object")
        values[key] = {name: _as_text(value) for name, value in values[key].items()}
    if isinstance(values.get("args"), list):
        values["args"] = list(map(_as_text, values["args"]))
    server = wire.structure(_converter, values, McpServer)
    if problem := _problem(server):
        raise UsageError(f"it {problem}")
    return server


def _read_oauth(name: str, entry: object, warnings: list[str]) -> OAuthClient:
    """Read Claude Code's `oauth` key. The server stays, whatever is wrong with it."""
    lead = f"In {FILE}, the oauth of {name}"
    try:
        if not isinstance(entry, dict):
            raise UsageError("it must be an object")
        if others := short_line(", ".join(key for key in entry if key not in _OAUTH_KEYS), 100):
            warnings.append(f"{lead} has {others}, which Perch doesn't take from that file.")
        values = {own: entry[key] for key, own in _OAUTH_KEYS.items() if entry.get(key)}
        if isinstance(values.get("scopes"), str):
            values["scopes"] = values["scopes"].split()
        if "${" in json.dumps(values):
            raise UsageError(f"only mcp_servers.{name}.oauth in your settings can use variables")
        return wire.structure(_converter, values, OAuthClient)
    except UsageError as error:
        warnings.append(f"{lead} is left out: {error}.")
        return OAuthClient()


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, int | float) else value


def _expand_oauth(client: OAuthClient, variables: Mapping[str, str]) -> OAuthClient:
    if not 0 <= (client.callback_port or 0) <= 65535:
        raise PerchError("The callback port in its oauth must be from 1 to 65535.")
    return evolve(
        client,
        client_id=expand(client.client_id or "", variables),
        client_secret=expand(client.client_secret or "", variables),
    )


def launch(
    definition: ServerDefinition,
    workspace: Path | None,
    environ: Mapping[str, str],
    keys: Collection[str],
    *,
    trusted: bool,
) -> Launch:
    """Expand a definition. A folder's server can't read `keys`, the providers' key variables."""
    own = definition.settings
    variables = {k: v for k, v in environ.items() if k not in keys or not definition.from_folder}
    variables |= {"workspaceFolder": str(workspace)} if workspace else {}
    if own.url:
        url = expand(own.url, variables)
        if not re.match(r"https?://[^/\s]", url):
            raise PerchError("Its url must start with https:// or http://.")
        transport = Transport.SSE if own.type is Transport.SSE else Transport.HTTP
        headers = expand_headers(own.headers, variables)
        has_credentials = "authorization" in map(str.lower, headers) or "@" in url.split("/")[2]
        oauth = None if has_credentials else _expand_oauth(own.oauth, variables)
        return Launch(
            transport=transport, workspace=workspace, url=url, headers=headers, oauth=oauth
        )
    # `npx` and `python -m` run code from the current folder, so that must be a trusted one.
    folder = workspace if workspace and trusted else Path.home()
    if own.cwd:
        folder = (workspace or folder) / os.path.expanduser(expand(own.cwd, variables))
    environment = command_environment(folder, environ, keys)
    environment |= {name: expand(value, variables) for name, value in own.env.items()}
    argv = [os.path.expanduser(expand(word, variables)) for word in [own.command or "", *own.args]]
    return Launch(
        transport=Transport.STDIO,
        workspace=workspace,
        argv=argv,
        folder=folder,
        environment=environment,
    )
