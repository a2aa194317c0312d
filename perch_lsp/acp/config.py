"""Translates settings: a chat's into ACP's modes and options, and the client's into Perch's."""

from collections.abc import Mapping, Sequence
from typing import Any

from acp import schema

from perch_lsp.app.session import Session
from perch_lsp.errors import UsageError
from perch_lsp.types.modes import FLOCK, ChatMode, Choices, Permissions
from perch_lsp.wire import Json

_MODES = {
    ChatMode.ASK: "Answers questions, and changes nothing",
    ChatMode.PLAN: "Proposes a plan, and carries it out once you approve",
    ChatMode.AGENTS: "Edits files and runs commands",
}


async def describe(session: Session, chat_id: str) -> tuple[schema.SessionModeState, list[Any]]:
    """Return the chat's modes, and the options that newer clients show in their place."""
    settings, menu = (await session.load(chat_id, 1)).settings, await session.model_menu(chat_id)
    modes = schema.SessionModeState(
        current_mode_id=settings.mode.value,
        available_modes=[
            schema.SessionMode(id=mode.value, name=mode.label, description=text)
            for mode, text in _MODES.items()
        ],
    )
    permissions = {one.value: one.label for one in Permissions}
    models = {one.name: one.name for one in menu.models}
    efforts = {one: one.capitalize() for one in menu.efforts}
    return modes, [
        _select("mode", "mode", settings.mode.value, {one.value: one.label for one in ChatMode}),
        _select("permissions", None, settings.permissions.value, permissions),
        _select("model", "model", settings.model, models),
        _select("effort", "thought_level", FLOCK if settings.flock else settings.effort, efforts),
    ]


def _select(
    key: str, category: str | None, current: str, labels: Mapping[str, str]
) -> schema.SessionConfigOptionSelect:
    offered = labels if current in labels else {current: current or "None", **labels}
    return schema.SessionConfigOptionSelect(
        type="select",
        id=key,
        name=key.capitalize(),
        category=category,
        current_value=current,
        options=[schema.SessionConfigSelectOption(value=v, name=n) for v, n in offered.items()],
    )


def choice(key: str, value: str) -> Choices:
    """Return what it means to give an option that value."""
    match key:
        case "mode" if value in list(ChatMode):
            return Choices(mode=ChatMode(value))
        case "permissions" if value in list(Permissions):
            return Choices(permissions=Permissions(value))
        case "model":
            return Choices(model=value)
        case "effort":
            return Choices(effort=value, flock=False)  # any other effort turns Flock off
    raise UsageError(f"{key[:40]!r} can't be set to {value[:40]!r}. Use a listed option and value.")


def mcp_settings(servers: Sequence[object]) -> Json:
    """Return the client's MCP servers as settings. The user chose them, so they need no trust."""
    table: Json = {}
    for server in servers:
        match server:
            case schema.McpServerStdio():
                env = {one.name: one.value for one in server.env}
                table[server.name] = {"command": server.command, "args": server.args, "env": env}
            case schema.HttpMcpServer() | schema.SseMcpServer():
                headers = {one.name: one.value for one in server.headers}
                table[server.name] = {"type": server.type, "url": server.url, "headers": headers}
    return {"mcp_servers": table} if table else {}
