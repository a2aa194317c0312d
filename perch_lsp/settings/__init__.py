"""Every setting, with its default. `app/config.py` reads and layers the files."""

import getpass

from attrs import Factory, frozen

from perch_lsp.settings.agents import AgentSettings, admits
from perch_lsp.settings.connectors import McpServer, WebSettings
from perch_lsp.settings.hooks import UserHook
from perch_lsp.settings.providers import Api as Api
from perch_lsp.settings.providers import LocalSettings
from perch_lsp.settings.providers import ProviderSettings as ProviderSettings
from perch_lsp.settings.setup import FileReport
from perch_lsp.types.modes import DEFAULT_AGENT, DEFAULT_EFFORT, ChatMode, Permissions

ROOST = "roost"
INHERIT = "inherit"


@frozen
class Rules:
    allow: list[str] = Factory(list)
    ask: list[str] = Factory(list)
    deny: list[str] = Factory(list)


@frozen
class Settings:
    model: str = ROOST
    # If these two are not set, Roost picks, or the main model is used if the user named one.
    reviewer_model: str | None = None
    learning_model: str | None = None
    subagent_model: str = INHERIT
    effort: str = DEFAULT_EFFORT
    mode: ChatMode = ChatMode.AGENTS
    permissions: Permissions = Permissions.DEFAULT
    max_steps: int = 1000
    max_turn_cost_usd: float | None = None
    max_chat_cost_usd: float | None = None
    agent: str = DEFAULT_AGENT
    user: str | None = None  # the login name if not set
    trainers: list[str] | None = None  # for this connection; it can only narrow an agent's list
    learning: bool = True
    learning_idle_s: float = 90
    keep_chats_days: int | None = None  # for ever if not set
    ripgrep: str | None = None  # `rg` from PATH if not set
    rules: Rules = Factory(Rules)
    providers: dict[str, ProviderSettings] = Factory(dict)
    local: LocalSettings = Factory(LocalSettings)
    agents: dict[str, AgentSettings] = Factory(dict)
    mcp_servers: dict[str, McpServer] = Factory(dict)
    web: WebSettings = Factory(WebSettings)
    other_tools: bool = True  # whether the files of Claude Code, Codex, Cursor and others are read
    plugins: list[str] = Factory(list)  # folders, which are absolute once loaded
    hooks: list[UserHook] = Factory(list)  # those of all files, Perch's own and others'

    @property
    def user_id(self) -> str:
        try:
            return self.user or getpass.getuser()
        except (KeyError, OSError):  # a container's user often has no name
            return "user"

    @property
    def agent_names(self) -> list[str]:
        return list(dict.fromkeys([DEFAULT_AGENT, *self.agents]))

    def of_agent(self, name: str) -> AgentSettings:
        return self.agents.get(name, AgentSettings())

    def model_of(self, agent: str) -> str:
        return self.of_agent(agent).model or self.model

    def trains(self, agent: str) -> bool:
        """Return whether this connection's user is one of the agent's trainers."""
        lists = (self.trainers, self.of_agent(agent).trainers)
        return agent in self.agent_names and all(admits(one, self.user_id) for one in lists)


@frozen
class LoadedSettings:
    """The settings that result from reading and layering the files."""

    settings: Settings
    warnings: list[str]  # about what was ignored, and why
    project_limit: Permissions | None = None  # no remembered choice may be looser
    files: list[FileReport] = Factory(list)  # those that have rules or hooks
