"""The settings of MCP servers and of the web tools."""

import enum

from attrs import Factory, frozen


class Transport(enum.StrEnum):
    STDIO = "stdio"
    HTTP = "http"
    SSE = "sse"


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
