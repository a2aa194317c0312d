"""Makes a slash command of each prompt that the running MCP servers have."""

import functools

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.conversation import QueuedMessage
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.connectors.library import COMMAND_PREFIX, RemotePrompt
from perch_lsp.connectors.servers import McpServers, wait_until_listed
from perch_lsp.errors import PerchError

_WAIT_SECONDS = 30


def commands(servers: McpServers) -> dict[str, Command]:
    return {
        one.command: Command(one.command, one.usage, one.description, functools.partial(_run, one))
        for server in servers
        for one in server.prompts
    }


async def start_server_of(name: str, chat: Chat, turn: Turn) -> None:
    """If a command's name is that of a server's prompt, wait for that server's list of them."""
    if not name.startswith(COMMAND_PREFIX):
        return
    chat.mcp_offer.start_servers(await chat.mcp_trust.check(turn.parts.main.approvals))
    for server in list(chat.workspace.mcp_servers):
        is_known = any(one.command == name for one in server.prompts)
        if not is_known and name.startswith(f"{COMMAND_PREFIX}{server.name.lower()}__"):
            await wait_until_listed([server], _WAIT_SECONDS)
            chat.mcp_offer.offer_sign_in()
            if not server.prompts and server.error:
                raise PerchError(f"The MCP server {server.name} gave no prompts. {server.error}")


async def _run(prompt: RemotePrompt, chat: Chat, turn: Turn, typed: str) -> None:
    """Send the command as typed. The prompt goes beside it, so it isn't the user's words."""
    try:
        text = await chat.mcp_content.prompt(prompt, prompt.parse(typed), turn.parts.main.approvals)
    finally:
        chat.mcp_offer.offer_sign_in()
    attachments = chat.attachments.collect(turn.command_attachments, typed)
    turn.post(QueuedMessage(f"/{prompt.command} {typed}".strip(), attachments, text))
