"""The tool that runs a command and waits for it."""

import contextlib
import re
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.execution.sandbox import may_have_blocked
from perch_lsp.execution.toolchains import users_home
from perch_lsp.tools.base import CommandResult, Context, Result, ShellJob, Tool, argument
from perch_lsp.tools.lines import line_count
from perch_lsp.types.changes import Intent, ToolKind
from perch_lsp.workspace.text import listed, view

MAX_SECONDS = 3600
_USUAL_SECONDS = 120
_MAX_BYTES = 100_000  # Linux takes 128 kB in one argument
_MAX_SHOWN_FILES = 20
_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)  # of `cat -n` and `nl`
_SANDBOX_HINT = (
    "The sandbox limits the network and writes, and hides secrets and the home folder. "
    "If that is the cause, run it again with sandbox=false."
)


def headline(command: str, folder: str | None) -> str:
    first, _, rest = command.strip().partition("\n")
    return (
        first[:200] + (" …" if rest or first[200:] else "") + (f" (in {folder})" if folder else "")
    )


def command_intent(context: Context, command: str, cwd: str | None, *, sandbox: bool) -> Intent:
    if not command.strip():
        raise PerchError("The command is empty.")
    if len(command.encode()) > _MAX_BYTES:
        raise PerchError(f"The command is over {_MAX_BYTES:,} bytes. Write a script instead.")
    if re.search(
        r"(^|&&|;)\s*apply_patch\s+<<", command.partition("*** Begin Patch")[0], re.MULTILINE
    ):
        raise PerchError("Not run: apply_patch must be a command of its own. Send the rest apart.")
    folder = context.roots.resolve(cwd) if cwd else None
    if folder and not folder.is_dir() and folder != context.roots.scratch:
        raise PerchError(f"cwd must be a folder, and {cwd} is not one.")
    return Intent(command=command, folder=folder, leaves_sandbox=not sandbox)


def sandbox_hint(context: Context, output: str, exit_code: int | None) -> str | None:
    """Return what the model is told if the sandbox may have made a command fail."""
    home = re.escape(str(users_home(context.environ)))
    named = map(Path, re.findall(rf"{home}/[^\s:'\"`,()]+", output)[:100]) if exit_code else ()
    is_hidden = any(path.exists() and not context.roots.containing(path) for path in named)
    return _SANDBOX_HINT if is_hidden or may_have_blocked(output, exit_code) else None


async def _note_shown_files(context: Context, paths: list[Path], output: str) -> None:
    """Count each file that the output shows in full as read."""
    forms = output + "\n", _LINE_NUMBER.sub("", output) + "\n"
    for path in context.roots.visible(paths[:_MAX_SHOWN_FILES]):
        with contextlib.suppress(PerchError, OSError):
            fits = path.is_file() and path.stat().st_size <= 4 * len(output) + 100
            document = await context.files.read(path) if fits else None
            if document and any(view(document.text).rstrip() in form for form in forms):
                context.reads.read(path, document.text, [(0, line_count(document.text))])


def command_facts(context: Context, ran: CommandResult) -> tuple[list[str], list[str]]:
    """Return notes on where it ran and on buffers: those for the model, and those for the user."""

    def names(paths: list[Path]) -> str:
        return ", ".join(context.roots.show(path) for path in context.roots.visible(paths))

    for_model, for_user = [], [f"Saved first: {saved}."] if (saved := names(ran.saved)) else []
    if ran.place:
        for_model.append(f"It ran {ran.place}.")
        for_user.append(f"It ran {ran.place}.")
    if unsaved := names(ran.unsaved):
        for_model.append(f"It saw the disk, not the editor's unsaved text, of: {unsaved}.")
    if conflicts := names(ran.conflicts):
        conflict = f"Conflict: {conflicts} changed on disk and has unsaved text in the editor."
        for_model.append(f"{conflict} Tell the user, who must choose between them.")
        for_user.append(conflict)
    return for_model, for_user + ([ran.remark] if ran.remark else [])


@frozen
class Bash(Tool):
    """Run a command in a new shell, with the project's virtualenv.
    It has no terminal and no input, and what it leaves running is stopped.
    """

    name = "bash"
    kind = ToolKind.SHELL
    essential = True

    command: str
    timeout_s: float = argument(
        f"{_USUAL_SECONDS} by default; at most {MAX_SECONDS}.", _USUAL_SECONDS, minimum=0.1
    )
    sandbox: bool = argument("False only when the sandbox was in the way.", True)
    cwd: str | None = None

    @property
    def title(self) -> str:
        return f"Run {headline(self.command, self.cwd)}"

    async def assess(self, context: Context) -> Intent:
        return command_intent(context, self.command, self.cwd, sandbox=self.sandbox)

    async def run(self, context: Context, intent: Intent) -> Result:
        output, seconds = Output(context.output_file), min(self.timeout_s, MAX_SECONDS)
        job = ShellJob(self.command, output, seconds, is_check=True, folder=intent.folder)
        ran = await context.shell.run(job)
        text, code = output.text().rstrip(), ran.ended.exit_code
        status = ran.ended.describe()
        if code is None:
            status = f"Stopped after {seconds:g} s; raise timeout_s if it needs longer."
        facts, remarks = command_facts(context, ran)
        worst_code = 1 if code == 0 and "|" in self.command else code  # `| tail` hides a failure
        await _note_shown_files(context, ran.reads, text)
        if ran.denied and may_have_blocked(text, worst_code):
            name = context.roots.show(ran.denied)
            facts.append(f"The user's deny rules hide files such as {name}. Exclude them.")
        elif ran.confined and (hint := sandbox_hint(context, text, worst_code)):
            names = (context.roots.show(path) for path in ran.read_only if path.name in text)
            if uncovered := listed(names, 5):
                facts.append(
                    f"No checkpoint covers {uncovered}, so only the project's own commands can "
                    "write there. To replace it, first remove it with rm, which is reviewed."
                )
            facts.append(hint)
            remarks.append("The sandbox may have been in the way; /sandbox can open it up.")
        return Result(
            f"{text or '(no output)'}\n[{' '.join([status, *facts])}]",
            failed=code != 0,
            shown=text if code == 0 else f"{text}\n{status}".lstrip("\n"),
            diff=ran.diff,
            remark=" ".join(remarks) or None,
        )
