"""The slash commands about what runs unasked, and about undoing it."""

from perch_lsp.agent import folder_servers
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.rewind import Rewinder, Scope
from perch_lsp.agent.turn import Turn
from perch_lsp.errors import UsageError
from perch_lsp.settings import Rules
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.workspace.text import count, one_line

REWIND_ARGUMENTS = "[N] [files|chat|both] | list | undo"
_LISTED_TURNS = 20


async def rewind(chat: Chat, turn: Turn, arguments: str) -> None:
    words = arguments.lower().split()
    requests = chat.requests()[::-1]
    if words == ["list"]:
        rows = [f"{n}. {one_line(text)}" for n, (_, text) in enumerate(requests[:_LISTED_TURNS], 1)]
        chat.transcript.notice("\n".join(rows) or "There is no turn to go back to.")
        return
    if turn.has_model_work:
        raise UsageError("Stop the turn before you rewind.")
    if words == ["undo"]:
        await Rewinder(chat, turn.dialogue).undo()
        return
    numbers = [int(word) for word in words if word.isdecimal() and len(word) < 9]
    scopes = [Scope(word) for word in words if word in list(Scope)]
    if numbers[1:] or scopes[1:] or len(numbers + scopes) != len(words):
        raise UsageError(f"Write /rewind {REWIND_ARGUMENTS}.")
    back = numbers[0] if numbers else 1
    if not 1 <= back <= len(requests):
        raise UsageError(f"This chat has {count(len(requests), 'turn')} to go back over.")
    await Rewinder(chat, turn.dialogue).rewind(requests[back - 1][0], (*scopes, Scope.BOTH)[0])


async def tasks(chat: Chat, turn: Turn, arguments: str) -> None:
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
    chat.transcript.notice(chat.tasks.listing())


async def remove_rule(workspaces: WorkspaceStore, workspace: str, which: str) -> None:
    saved = await workspaces.saved_rules(workspace)
    named = {str(n): [rule] for n, rule in enumerate(saved, 1)} | {rule: [rule] for rule in saved}
    if which not in named and which != "all":
        raise UsageError(f"No saved rule is {which!r}. Give its number, its text, or all.")
    await workspaces.remove_rules(workspace, named.get(which, saved))


def describe_rules(saved: list[str], written: Rules) -> str:
    rows = [f"{number}. {rule}" for number, rule in enumerate(saved, 1)]
    lines = ["Always allowed in this workspace:", *rows] if rows else ["No rules are saved here."]
    for effect, rules in {"allow": written.allow, "ask": written.ask, "deny": written.deny}.items():
        lines += [f"Your settings {effect}: {', '.join(rules)}"] if rules else []
    return "\n".join(lines)


async def allowed(chat: Chat, turn: Turn, arguments: str) -> None:
    workspaces = chat.services.workspaces
    verb, _, which = arguments.partition(" ")
    if verb == "remove":
        await remove_rule(workspaces, chat.workspace, which.strip())
    elif verb:
        raise UsageError("Write /allowed, or /allowed remove with a number, a rule or all.")
    saved = await workspaces.saved_rules(chat.workspace)
    chat.transcript.notice(describe_rules(saved, chat.config.rules))


async def sandbox(chat: Chat, turn: Turn, arguments: str) -> None:
    workspaces = chat.services.workspaces
    match arguments.split():
        case []:
            pass
        case ["network" | "secrets" as what, "on" | "off" as state]:
            await workspaces.set_switch(chat.workspace, what, state == "on")
            chat.news.append(f"The user turned the sandbox's access to the {what} {state}.")
        case _:
            raise UsageError("Write /sandbox, or /sandbox network|secrets on|off.")
    now = await workspaces.recall(chat.workspace)
    chat.transcript.notice(
        await chat.services.sandboxes.problem()
        or f"In this workspace's sandbox, the network is {'on' if now.network else 'off'} and "
        f"secrets such as .env are {'on' if now.secrets else 'off'}. For tests that need a local "
        "database or .env: /sandbox network on, /sandbox secrets on."
    )


async def trust(chat: Chat, turn: Turn, arguments: str) -> None:
    if arguments not in ("", "revoke"):
        raise UsageError("Write /trust, or /trust revoke.")
    servers = await folder_servers.trust(chat.services, chat.workspace, trusted=not arguments)
    chat.transcript.notice(describe_trust(chat.workspace, trusted=not arguments) + servers)


def describe_trust(folder: str, *, trusted: bool) -> str:
    may = "may now name models and endpoints, and loosen" if trusted else "can now only tighten"
    return f"The settings in {folder} {may} yours."
