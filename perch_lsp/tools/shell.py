"""The tool that runs a command and waits for it."""

from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.execution.sandbox import may_have_blocked
from perch_lsp.tools.base import CommandResult, Context, Result, ShellJob, Tool, argument
from perch_lsp.types.changes import Intent, ToolKind

MAX_SECONDS = 3600
SANDBOX = "False leaves the sandbox, if allowed. Only when the sandbox was in the way."
_USUAL_SECONDS = 120
_MAX_BYTES = 100_000  # Linux takes 128 kB in one argument
SANDBOX_HINT = (
    "It ran in the sandbox, which has no network, hides secrets and limits writes. "
    "If that is the cause, run it again with sandbox=false."
)


def headline(command: str) -> str:
    first, _, rest = command.strip().partition("\n")
    return first[:200] + (" …" if rest or first[200:] else "")


def command_intent(command: str, *, sandbox: bool) -> Intent:
    if not command.strip():
        raise PerchError("The command is empty.")
    if len(command.encode()) > _MAX_BYTES:
        raise PerchError(f"The command is over {_MAX_BYTES:,} bytes. Write a script instead.")
    return Intent(command=command, leaves_sandbox=not sandbox)


def buffer_facts(context: Context, ran: CommandResult) -> tuple[list[str], list[str]]:
    """Return notes on saved, unsaved and conflicting buffers: for the model, and for the user."""

    def names(paths: list[Path]) -> str:
        return ", ".join(context.roots.show(path) for path in context.roots.visible(paths))

    for_model, for_user = [], [f"Saved first: {saved}."] if (saved := names(ran.saved)) else []
    if unsaved := names(ran.unsaved):
        for_model.append(f"It saw the disk, not the editor's unsaved text, of: {unsaved}.")
    if conflicts := names(ran.conflicts):
        conflict = f"Conflict: {conflicts} changed on disk and has unsaved text in the editor."
        for_model.append(f"{conflict} Tell the user, who must choose between them.")
        for_user.append(conflict)
    return for_model, for_user + ([ran.remark] if ran.remark else [])


@frozen
class Bash(Tool):
    """Run a command in a new shell in the first workspace folder, with the project's virtualenv.
    It has no terminal and no input, and what it leaves in the background is stopped when it ends.
    """

    name = "bash"
    kind = ToolKind.SHELL
    essential = True

    command: str
    timeout_s: float = argument(
        f"{_USUAL_SECONDS} by default; at most {MAX_SECONDS}.", _USUAL_SECONDS, minimum=0.1
    )
    sandbox: bool = argument(SANDBOX, True)

    @property
    def title(self) -> str:
        return f"Run {headline(self.command)}"

    async def assess(self, context: Context) -> Intent:
        return command_intent(self.command, sandbox=self.sandbox)

    async def run(self, context: Context, intent: Intent) -> Result:
        output, seconds = Output(context.output_file), min(self.timeout_s, MAX_SECONDS)
        ran = await context.shell.run(ShellJob(self.command, output, seconds, is_check=True))
        text, code = output.text().rstrip(), ran.ended.exit_code
        status = ran.ended.describe()
        if code is None:
            status = f"Stopped after {seconds:g} s; raise timeout_s if it needs longer."
        facts, remarks = buffer_facts(context, ran)
        worst_code = 1 if code == 0 and "|" in self.command else code  # `| tail` hides a failure
        if ran.confined and may_have_blocked(text, worst_code):
            facts.append(SANDBOX_HINT)
            remarks.append("The sandbox may have been in the way; /sandbox can open it up.")
        return Result(
            f"{text or '(no output)'}\n[{' '.join([status, *facts])}]",
            failed=code != 0,
            shown=text if code == 0 else f"{text}\n{status}".lstrip("\n"),
            diff=ran.diff,
            remark=" ".join(remarks) or None,
        )
