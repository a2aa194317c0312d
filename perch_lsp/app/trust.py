"""Trusts a folder with its MCP servers and hooks as they now stand, or takes that back."""

import contextlib

from perch_lsp.agent.calls.mcp_trust import set_server_trust
from perch_lsp.agent.user_hooks.trust import describe_hooks, set_hook_trust
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import UsageError
from perch_lsp.store.workspaces import WorkspaceStore


async def set_trust(workspace: Workspace, preferences: WorkspaceStore, *, trusted: bool) -> str:
    """Return what to tell the user."""
    text = await set_server_trust(workspace, preferences, trusted=trusted)
    with contextlib.suppress(UsageError):  # a turn reports broken settings, and later asks
        hooks = (await workspace.load_settings()).settings.hooks
        theirs = await set_hook_trust(workspace.home, preferences, hooks, trusted=trusted)
        if trusted and theirs:
            text += f"\nThese hooks will run, with all your rights:\n\n{describe_hooks(theirs)}"
    return text
