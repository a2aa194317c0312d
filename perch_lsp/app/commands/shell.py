"""Runs `!COMMAND` as the user's own: unasked, outside the sandbox, and not as Perch's change."""

import re
import uuid

import anyio
from anyio import to_thread

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.context.terminal import describe_run
from perch_lsp.agent.turn import Turn
from perch_lsp.errors import UsageError
from perch_lsp.execution.output import Output
from perch_lsp.permissions.rating import rate
from perch_lsp.tools.shell import MAX_SECONDS, Bash, headline
from perch_lsp.types.changes import Intent, ToolKind
from perch_lsp.types.debugging import TerminalRun
from perch_lsp.types.items import ToolCallItem
from perch_lsp.workspace.programs import shell_command
from perch_lsp.workspace.text import listed

# Markdown's `![image]`, an operator's `!=` and an exclamation are ordinary text.
_SHELL_COMMAND = re.compile(r"\s*!(?![\[!=])\s*(\S.*)", re.DOTALL)
_MAX_BYTES = 100_000  # Linux takes 128 kB in one argument
_RELOAD_SECONDS = 5


def shell_text(text: str) -> str | None:
    """Return the command, if the message is one."""
    return found[1].strip() if (found := _SHELL_COMMAND.fullmatch(text)) else None


async def run_as_user(chat: Chat, turn: Turn, command: str) -> int | None:
    """Run a command, show its output, and queue that for the model. Return its exit code."""
    if "\0" in command or len(command.encode()) > _MAX_BYTES:
        raise UsageError(f"A command can't have a null byte, or over {_MAX_BYTES:,} bytes.")
    services, files, roots = chat.services, chat.workspace.files, chat.roots.current()
    await services.user_environment.load()
    environment = turn.parts.runner.environment()
    _, unsaved = await files.save_edited()
    names = listed(map(roots.show, unsaved))
    card = ToolCallItem(
        tool=Bash.name,
        tool_kind=ToolKind.SHELL,
        by_user=True,
        title=f"You ran {headline(command, None)}",
        remark=f"It doesn't see the unsaved text of {names}." if names else None,
    )
    chat.reporter.show(card)
    output, ended = Output(chat.roots.output_folder / f"{uuid.uuid4().hex[:8]}.log"), None
    try:
        ended = await services.processes.run(
            shell_command(command, environment),
            folder=roots.first,
            environment=environment,
            seconds=MAX_SECONDS,
            output=output,
            on_progress=lambda: chat.transcript.update(card, text=output.text()),
        )
    finally:
        text, code = output.text().rstrip(), ended.exit_code if ended else None
        status = "cancelled" if code is None else "failed" if code else "done"
        how = ended.describe() if ended and code is not None else "It was stopped."
        is_plain = ended and code == 0 and not ended.leftovers
        shown = text if is_plain else f"{text}\n{how}".lstrip("\n")
        chat.transcript.update(card, status=status, text=shown)
        with anyio.CancelScope(shield=True):  # the output of a stopped command matters too
            if (await to_thread.run_sync(rate, Intent(command=command), roots)).outside:
                chat.safety.mark_outside_text()
            run = TerminalRun(command, text, code)
            chat.conversation.remind(describe_run(run, await chat.secrets()))
            with anyio.move_on_after(_RELOAD_SECONDS):
                await files.reload_changed()
    return code
