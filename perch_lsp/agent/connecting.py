"""The tools that reach outside the workspace, as a chat's settings give them."""

import json
import weakref

import attrs
from attrs import Factory, define

from perch_lsp.agent import folder_servers
from perch_lsp.agent.briefing import is_cramped
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.agent.thread import Thread
from perch_lsp.connectors.server import Server, State
from perch_lsp.connectors.servers import settled
from perch_lsp.models import Model, searching
from perch_lsp.tools.base import Tool
from perch_lsp.tools.mcp import McpTools
from perch_lsp.tools.web import WebSearch, own_search
from perch_lsp.types.messages import ToolSpec

_START_SECONDS = 8  # that one turn waits for new servers; a later one is reached by search
_DIRECT_BYTES = 8000  # of MCP tools in each request
_NAMED_TOOLS = 40  # in the note on a server whose tools are not in the list


@define
class _Offer:
    """What one chat has been offered. It is decided once, so that the provider's cache holds."""

    classes: McpTools
    direct: dict[str, list[str]] = Factory(dict)  # the names of tools, by their server's
    searches: dict[str, type[WebSearch]] = Factory(dict)  # by model


_offers: weakref.WeakKeyDictionary[Chat, _Offer] = weakref.WeakKeyDictionary()


def _offer(chat: Chat) -> _Offer:
    if chat not in _offers:
        _offers[chat] = _Offer(McpTools(chat.services.servers))
    return _offers[chat]


async def prepare(thread: Thread, dialogue: TurnDialogue) -> None:
    """Once a turn, before its first request."""
    chat, offer = thread.chat, _offer(thread.chat)
    survey = await folder_servers.survey(chat)
    if await folder_servers.ask(chat, dialogue, survey):
        survey = await folder_servers.survey(chat)
    await settled(start(chat, survey), _START_SECONDS)
    servers = list(chat.services.servers)
    for server in (one for one in servers if one.state is State.STARTING and not one.error):
        chat.warn_once(f"Going on while the MCP server {server.name} is still starting.")
    offer.direct = {one.name: offer.direct[one.name] for one in servers if one.name in offer.direct}
    known = (tool for tool in chat.services.servers.tools if tool.server in offer.direct)
    specs = [tool.spec for tool in known if tool.name in offer.direct[tool.server]]
    room = _DIRECT_BYTES - sum(map(_size, specs))
    for server in (server for server in servers if server.name not in offer.direct):
        plain = [tool for tool in server.tools.values() if tool.spec]
        size, wanted = sum(_size(tool.spec) for tool in plain), server.definition.settings.direct
        if wanted and not server.tools:
            continue  # the user wants them listed, even at the price of a later change
        is_direct = size <= room if wanted is None else wanted
        offer.direct[server.name] = [tool.name for tool in plain] if is_direct else []
        room -= size * is_direct


def start(chat: Chat, survey: folder_servers.Survey) -> list[Server]:
    """Gives the servers that were not running before."""
    services = chat.services
    keys = services.models.key_variables(chat.config)
    folder = next(iter(services.folders), None)
    return services.servers.keep(survey.allowed, folder, keys, trusted=survey.trusted)


async def tools(thread: Thread, model: Model) -> list[type[Tool]]:
    """Before each request."""
    chat, offer = thread.chat, _offer(thread.chat)
    found: list[type[Tool]] = []
    if chat.config.web.search_url:
        found.append(WebSearch)
    elif searching.can_search(model, chat.config.web.provider_search):
        search = offer.searches[model.name] = offer.searches.get(model.name) or own_search()
        search.model = model  # its provider's settings may have changed
        found.append(search)
    rows = []
    for server in (servers := list(chat.services.servers)):
        if server.state is State.FAILED:
            chat.warn_once(
                f"The MCP server {server.name} is not running. {server.error} /mcp says more."
            )
        listed = [] if is_cramped(thread) else offer.direct.get(server.name, [])
        direct = [tool for name in listed if (tool := server.tools.get(name)) and tool.spec]
        found += map(offer.classes.direct, direct)
        rows += _unlisted(server, {tool.name for tool in direct})
    lead = "MCP tools that are not in your list, for mcp_search and mcp_call:"
    thread.tell("mcp", "\n".join([lead, *rows]) if rows else "")
    return found + (offer.classes.indirect if servers else [])


def _unlisted(server: Server, listed: set[str]) -> list[str]:
    """Only names: a note is in Perch's voice, so it carries no server's sentences."""
    prefix = f"mcp__{server.name}__"
    names = [name.removeprefix(prefix) for name in server.tools if name not in listed]
    if len(names) > _NAMED_TOOLS:
        return [f"- {prefix}*: {len(names):,} tools"]
    if names:
        return [f"- {prefix}*: {', '.join(names)}"]
    if server.tools or server.state is State.READY:
        return []
    why = "is not running; the user can look at /mcp" if server.error else "is still starting"
    return [f"- {prefix}*: its server {why}"]


def _size(spec: ToolSpec | None) -> int:
    return len(json.dumps(attrs.asdict(spec))) if spec else 0
