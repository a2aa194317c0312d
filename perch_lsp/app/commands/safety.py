"""The slash commands about what runs unasked, and about undoing it."""

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.preferences import describe_rules, remove_rule
from perch_lsp.app.trust import set_trust
from perch_lsp.errors import UsageError
from perch_lsp.types.chats import RewindScope
from perch_lsp.workspace.text import count, one_line

_REWIND_ARGUMENTS = "[N] [files|chat|both] | list | undo"
_LISTED_TURNS = 20


async def _rewind(chat: Chat, turn: Turn, arguments: str) -> None:
    words = arguments.lower().split()
    requests = chat.log.requests()[::-1]
    if words == ["list"]:
        rows = [f"{n}. {one_line(text)}" for n, (_, text) in enumerate(requests[:_LISTED_TURNS], 1)]
        chat.reporter.notice("\n".join(rows) or "There is no turn to go back to.")
        return
    if turn.has_model_work:
        raise UsageError("Stop the turn before you rewind.")
    if words == ["undo"]:
        await turn.parts.rewinder().undo()
        return
    numbers = [int(word) for word in words if word.isdecimal() and len(word) < 9]
    scopes = [RewindScope(word) for word in words if word in list(RewindScope)]
    if numbers[1:] or scopes[1:] or len(numbers + scopes) != len(words):
        raise UsageError(f"Write /rewind {_REWIND_ARGUMENTS}.")
    back = numbers[0] if numbers else 1
    if not requests:
        raise UsageError(
            "This chat has no turn to rewind. In a script, add --continue for the last chat."
        )
    if not 1 <= back <= len(requests):
        raise UsageError(
            f"This chat has {count(len(requests), 'turn')}. /rewind list numbers them."
        )
    scope = scopes[0] if scopes else RewindScope.BOTH
    await turn.parts.rewinder().rewind(requests[back - 1][0], scope)


async def _tasks(chat: Chat, turn: Turn, arguments: str) -> None:
    match arguments.split():
        case []:
            pass
        case ["stop", "all"]:
            for task in chat.tasks.running:
                await task.stop()
        case ["stop", task_id]:
            await chat.tasks.get(task_id).stop()
        case _:
            raise UsageError("Write /tasks, /tasks stop ID or /tasks stop all.")
    chat.reporter.notice(chat.tasks.listing())


async def _allowed(chat: Chat, turn: Turn, arguments: str) -> None:
    verb, _, which = arguments.partition(" ")
    if verb == "remove":
        await remove_rule(chat.preferences, which.strip())
    elif verb:
        raise UsageError("Write /allowed, or /allowed remove with a number, a rule or all.")
    chat.reporter.notice(await describe_rules(chat.preferences, chat.options.config.rules))


async def _sandbox(chat: Chat, turn: Turn, arguments: str) -> None:
    match arguments.split():
        case []:
            pass
        case ["network" | "secrets" as what, "on" | "off" as state]:
            await chat.preferences.set_switch(what, state == "on")
            chat.conversation.remind(f"The user turned the sandbox's access to the {what} {state}.")
        case _:
            raise UsageError("Write /sandbox, or /sandbox network|secrets on|off.")
    now = await chat.preferences.read()
    chat.reporter.notice(
        await chat.services.sandboxes.problem()
        or f"In this workspace's sandbox, the network is {'on' if now.network else 'off'} and "
        f"secrets such as .env are {'on' if now.secrets else 'off'}. For tests that need a local "
        "database or .env: /sandbox network on, /sandbox secrets on."
    )


async def _trust(chat: Chat, turn: Turn, arguments: str) -> None:
    if arguments not in ("", "revoke"):
        raise UsageError("Write /trust, or /trust revoke.")
    chat.reporter.notice(await set_trust(chat.workspace, chat.preferences, trusted=not arguments))


COMMANDS = [
    Command("allowed", "[remove N|RULE|all]", "List or remove saved rules", _allowed),
    Command("rewind", _REWIND_ARGUMENTS, "Go back to before a turn", _rewind),
    Command("sandbox", "[network|secrets on|off]", "Show or set what the sandbox allows", _sandbox),
    Command("tasks", "[stop ID|all]", "List or stop background tasks", _tasks),
    Command("trust", "[revoke]", "Let this folder's settings loosen yours", _trust),
]
