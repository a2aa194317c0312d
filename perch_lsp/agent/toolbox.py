"""Which tools a model is offered."""

from perch_lsp.agent import connecting
from perch_lsp.agent.briefing import is_cramped
from perch_lsp.agent.thread import Thread
from perch_lsp.models import Model
from perch_lsp.tools import TOOLS
from perch_lsp.tools.base import Tool
from perch_lsp.tools.subagents import RunFlock

Toolbox = dict[str, type[Tool]]


async def offered(thread: Thread, model: Model) -> Toolbox:
    chat, editor = thread.chat, thread.chat.services.host.intelligence
    if not model.capabilities.tools:
        chat.warn_once(f"{model.name} takes no tools, so it can only talk. /model lists others.")
        return {}
    tools = [*TOOLS.values(), *await connecting.tools(thread, model), *thread.own_tools]
    tools += [RunFlock] if chat.settings.flock else []
    cramped, able = is_cramped(thread), editor.tools if editor else []
    return {
        tool.name: tool
        for tool in tools
        if (tool.name in able or not tool.needs_editor)
        and (tool.essential or not cramped)
        and (tool.for_subagents or thread.helper is None)
    }
