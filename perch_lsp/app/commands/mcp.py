"""The slash command about MCP servers."""

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.config import suggest
from perch_lsp.connectors.definitions import FILE
from perch_lsp.connectors.server import Server, ServerState
from perch_lsp.connectors.servers import wait_until_started
from perch_lsp.errors import UsageError
from perch_lsp.workspace.text import count, one_line

_ARGUMENTS = "[NAME | restart [NAME] | allow NAME | trust]"
_WAIT_SECONDS = 15
_LISTED_TOOLS = 12
_LOG_LINES = 8


async def _mcp(chat: Chat, turn: Turn, arguments: str) -> None:
    words, status = arguments.split(), await chat.mcp_trust.status()
    if words == ["trust"]:
        if turn.has_model_work:
            raise UsageError("Stop the turn before /mcp trust.")
        words, status = [], await chat.mcp_trust.check(turn.parts.main.approvals, ask_again=True)
    fresh = chat.mcp_offer.start_servers(status)
    shown = list(chat.workspace.mcp_servers)
    match words:
        case []:
            pass
        case ["restart", *names]:
            shown = [_named(chat, name) for name in names] or shown
            for server in (server for server in shown if server not in fresh):
                server.start()
        case ["allow", name]:
            rule = f"mcp__{_named(chat, name).name}"
            await chat.preferences.save_rules([rule])
            chat.reporter.notice(f"Saved: {rule}. /allowed lists and removes rules.")
            return
        case [name]:
            shown = [_named(chat, name)]
        case _:
            raise UsageError(f"Write /mcp {_ARGUMENTS}.")
    if not turn.has_model_work:  # in a running turn, waiting would hold up the next message
        await wait_until_started(shown, _WAIT_SECONDS)
    rows = [_describe(server, in_full=words == [server.name]) for server in shown]
    if not words:
        rows += [
            f"{one.name}: not approved, in {FILE}. /mcp trust asks." for one in status.withheld
        ]
    chat.reporter.notice(
        "\n".join(rows)
        or f"There are no MCP servers. Add [mcp_servers.NAME], with a command or a url, to "
        f"{chat.workspace.home.config_file}, or put a {FILE} in this folder."
    )


def _named(chat: Chat, name: str) -> Server:
    if server := chat.workspace.mcp_servers.get(name):
        return server
    names = [server.name for server in chat.workspace.mcp_servers]
    raise UsageError(f"No MCP server in use is {name!r}.{suggest(name, names)} /mcp lists them.")


def _describe(server: Server, *, in_full: bool) -> str:
    origin = FILE if server.definition.from_folder else "the settings"
    tools = list(server.tools.values())
    rows = [f"{server.name}: {server.state}, {count(len(tools), 'tool')}, from {origin}"]
    if in_full:
        for tool in tools:
            hint = " (says it only reads)" if tool.only_reads else ""
            rows.append(f"  {tool.name}{hint}: {one_line(tool.description, 80)}")
    elif tools:
        names = [tool.name.removeprefix(f"mcp__{server.name}__") for tool in tools[:_LISTED_TOOLS]]
        more = f" … /mcp {server.name} lists all" if tools[_LISTED_TOOLS:] else ""
        rows.append(f"  {', '.join(names)}{more}")
    if server.error:
        rows.append(f"  Last error: {server.error}")
    if in_full or server.state is not ServerState.READY:
        lines = list(filter(str.strip, server.log.text().split("\n")))[-_LOG_LINES:]
        rows += [f"  | {one_line(line, 200)}" for line in lines]
    return "\n".join(rows)


COMMANDS = [Command("mcp", _ARGUMENTS, "Show or restart MCP servers", _mcp)]
