"""The settings of MCP servers and of the web tools."""

import enum

from attrs import Factory, frozen


class Transport(enum.StrEnum):
    STDIO = "stdio"
    HTTP = "http"
    SSE = "sse"


@frozen
class OAuthClient:
    """A client that is registered with a server's sign-in service. Most servers need none."""

    client_id: str | None = None
    client_secret: str | None = None
    callback_port: int | None = None
    scopes: list[str] = Factory(list)  # by default, those that the server suggests


@frozen
class McpServer:
    """An MCP server. With no command or URL, it sets options for its namesake in `.mcp.json`."""

    command: str | None = None
    args: list[str] = Factory(list)
    env: dict[str, str] = Factory(dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = Factory(dict)
    type: Transport | None = None  # needed only for `sse`
    oauth: OAuthClient = Factory(OAuthClient)
    enabled: bool = True
    trust_read_only: bool = False  # run tools that the server marks read-only without asking
    direct: bool | None = None  # whether its tools are in every request; by their size if not set
    timeout_s: float = 120  # of a call
    start_timeout_s: float = 60


@frozen
class WebSettings:
    search_url: str | None = None
    search_headers: dict[str, str] = Factory(dict)
    provider_search: bool | None = None  # if not set, only with a vendor's own service
