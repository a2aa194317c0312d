"""The slash command about MCP servers."""

import functools

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.config import suggest
from perch_lsp.connectors.definitions import FILE
from perch_lsp.connectors.server import Server, ServerState
from perch_lsp.connectors.servers import wait_until_listed
from perch_lsp.errors import UsageError
from perch_lsp.types.items import Action, NoticeItem
from perch_lsp.workspace.text import count, one_line

_ARGUMENTS = "[NAME | login NAME | logout NAME | cancel NAME | restart [NAME] | allow NAME | trust]"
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
        case ["login", name]:
            # Beside the turn, so that messages are answered while the user is in the browser.
            turn.start_beside(functools.partial(_log_in, chat, _named(chat, name)))
            return
        case ["logout", name]:
            turn.start_beside(functools.partial(_log_out, chat, _named(chat, name)))
            return
        case ["cancel", name]:
            if not _named(chat, name).cancel_login():
                chat.reporter.notice(f"No sign-in to {name} is waiting.")
            return
        case ["login" | "logout" | "cancel" as verb] if not chat.workspace.mcp_servers.get(verb):
            raise UsageError(f"Write /mcp {verb} NAME. /mcp lists the servers.")
        case [name]:
            shown = [_named(chat, name)]
        case _:
            raise UsageError(f"Write /mcp {_ARGUMENTS}.")
    if not turn.has_model_work:  # in a running turn, waiting would hold up the next message
        await wait_until_listed(shown, _WAIT_SECONDS)
    chat.mcp_offer.offer_sign_in(again=True)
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


async def _log_in(chat: Chat, server: Server) -> None:
    def show(address: str) -> None:
        text = f"Sign in to {server.name} with a browser on this machine:\n{address}"
        cancel = Action("Cancel", f"/mcp cancel {server.name}")
        chat.reporter.show(NoticeItem(text=text, actions=[cancel]))

    if not await server.log_in(show):
        chat.reporter.notice(f"The sign-in to {server.name} was cancelled.")
        return
    await wait_until_listed([server], _WAIT_SECONDS)
    chat.reporter.notice(f"Signed in to {server.name}.\n{_describe(server, in_full=False)}")


async def _log_out(chat: Chat, server: Server) -> None:
    chat.reporter.notice(await server.log_out())


def _named(chat: Chat, name: str) -> Server:
    if server := chat.workspace.mcp_servers.get(name):
        return server
    names = [server.name for server in chat.workspace.mcp_servers]
    if chat.mcp_content.is_server(name):
        raise UsageError(f"{name}, in {FILE}, is not approved. /mcp trust asks.")
    raise UsageError(f"No MCP server in use is {name!r}.{suggest(name, names)} /mcp lists them.")


def _describe(server: Server, *, in_full: bool) -> str:
    origin = FILE if server.definition.from_folder else "the settings"
    tools = list(server.tools.values())
    rows = [f"{server.name}: {server.status}, {count(len(tools), 'tool')}, from {origin}"]
    if in_full:
        for tool in tools:
            hint = " (says it only reads)" if tool.only_reads else ""
            rows.append(f"  {tool.name}{hint}: {one_line(tool.description, 80)}")
    elif tools:
        names = [tool.name.removeprefix(f"mcp__{server.name}__") for tool in tools[:_LISTED_TOOLS]]
        more = f" … /mcp {server.name} lists all" if tools[_LISTED_TOOLS:] else ""
        rows.append(f"  {', '.join(names)}{more}")
    if server.prompts:
        prompts = ", ".join(f"/{one.command}" for one in server.prompts[:_LISTED_TOOLS])
        rows.append(f"  {count(len(server.prompts), 'prompt')}: {prompts}")
    if server.resources:
        rows.append(f"  {count(len(server.resources), 'resource')}: type @{server.name}:")
    if server.error and not server.needs_sign_in:
        rows.append(f"  Last error: {server.error}")
    if in_full or server.state is not ServerState.READY:
        lines = list(filter(str.strip, server.log.text().split("\n")))[-_LOG_LINES:]
        rows += [f"  | {one_line(line, 200)}" for line in lines]
    return "\n".join(rows)


COMMANDS = [Command("mcp", _ARGUMENTS, "Show, restart or sign in to MCP servers", _mcp)]
