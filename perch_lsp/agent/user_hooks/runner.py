"""Runs the hooks of one event: side by side, between checkpoints, and each with a card."""

import contextlib
import json
import os
import re
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from attrs import define

from perch_lsp.agent.calls.command_runner import CommandRunner
from perch_lsp.agent.changes.command_checkpoints import CommandCheckpoints
from perch_lsp.agent.changes.effects import Effects
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.agent.user_hooks.outcome import Outcome, combined, read_outcome
from perch_lsp.agent.user_hooks.unsaved import Carried, UnsavedGuard
from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.execution.processes import Processes
from perch_lsp.settings.hooks import HookEvent, UserHook
from perch_lsp.setups.hook_files import expand
from perch_lsp.store.journal import Uncertainty
from perch_lsp.types.changes import Change, ToolKind
from perch_lsp.types.items import ToolCallItem
from perch_lsp.wire import Json
from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.programs import shell_command
from perch_lsp.workspace.text import count, listed, one_line, printable

_SLOW_SECONDS = 3
_OUTPUT_BYTES = 4_000_000


@define
class HookRunner:
    """Runs hooks for one conversation, during one turn."""

    _processes: Processes
    _task_group: TaskGroup
    _commands: CommandRunner
    _checkpoints: CommandCheckpoints
    _roots: ChatRoots
    _reporter: Reporter
    _apply: Callable[[Change], Awaitable[object]]
    _remind: Callable[[str], None]

    async def run(self, runs: Sequence[tuple[UserHook, Json]], *, saves: bool = False) -> Outcome:
        """Give each hook its input. With `saves`, Perch's edits are saved first, for it to see."""
        for hook, given in (run for run in runs if run[0].is_async):
            self._task_group.start_soon(self._run_in_background, hook, given)
        waited = [run for run in runs if not run[0].is_async]
        return await self._run_together(waited, saves=saves) if waited else Outcome()

    async def _run_in_background(self, hook: UserHook, given: Json) -> None:
        with contextlib.suppress(PerchError, OSError):  # its card says what went wrong
            outcome = await self._run_together([(hook, given)], saves=False)
            for text in filter(None, [outcome.blocked, *outcome.context]):
                self._remind(f"A {hook.event} hook says: {text}")

    async def _run_together(self, runs: Sequence[tuple[UserHook, Json]], *, saves: bool) -> Outcome:
        files, hook = self._commands.workspace.files, runs[0][0]
        cards = [self._reporter.show(_card(*run)) for run in runs]
        remarks = await self._save_edits() if saves else []
        outcomes, effects, guard = [Outcome()] * len(runs), Effects(), UnsavedGuard(files)

        async def run_one(number: int) -> None:
            outcomes[number] = await self._run_one(*runs[number], cards[number])

        try:
            if not (hook.is_async or hook.event is HookEvent.NOTIFICATION):
                await guard.remember()  # those run while other programs may well be writing
            async with contextlib.AsyncExitStack() as stack:
                await self._checkpoint(stack, hook, effects)
                try:
                    async with anyio.create_task_group() as group:
                        for number in range(len(runs)):
                            group.start_soon(run_one, number)
                finally:
                    with anyio.CancelScope(shield=True):
                        carried = await guard.restore()
        finally:
            for card in (card for card in cards if card.status == "running"):
                self._reporter.transcript.update(card, status="cancelled")
        await files.reload_changed()
        await self._carry_over(carried, effects)
        self._show_effects(cards, effects, remarks, hook.event)
        return combined(outcomes)

    async def _save_edits(self) -> list[str]:
        """Save the buffers that hold Perch's edits. An editor that can't isn't waited for."""
        files, show = self._commands.workspace.files, self._roots.current().show
        if not (edited := await files.edited_unsaved()):
            return []
        await files.documents.save(edited)
        left = await files.edited_unsaved()
        saved, unsaved = listed(show(p) for p in edited if p not in left), listed(map(show, left))
        remarks = [f"Saved first: {saved}."] if saved else []
        return remarks + ([f"It doesn't see the unsaved text of {unsaved}."] if unsaved else [])

    async def _checkpoint(
        self, stack: contextlib.AsyncExitStack, hook: UserHook, effects: Effects
    ) -> None:
        if hook.event is HookEvent.NOTIFICATION:  # the user may be saving their own work by now
            return
        around = self._checkpoints.around(
            f"a {hook.event} hook",
            self._commands.stats,
            effects,
            lambda _: None,
            background=hook.is_async,
            unasked=False,
            named={self._roots.current().first / one.path for one in self._commands.stats.files},
            lists_ignored=False,
            uncertainty=Uncertainty.DURING_HOOK,  # the user may be back at work in another program
        )
        try:
            await stack.enter_async_context(around)
        except CheckpointError as error:
            self._reporter.warn_once(f"The review won't cover what hooks change here. {error}")

    async def _carry_over(self, carried: list[Carried], effects: Effects) -> None:
        roots = self._roots.current()
        for one in carried:
            dropped = one.dropped
            if one.change:
                try:
                    await self._apply(one.change)
                    effects.add([one.change], [], roots)
                except (PerchError, OSError):
                    dropped += len(one.change.hunks)
            if dropped:
                copy = self._roots.output_folder / f"{uuid.uuid4().hex[:8]}-{one.path.name}"
                copy.write_bytes(one.replaced)
                self._reporter.notice(
                    f"{roots.show(one.path)} changed on disk while a hook ran, in lines where you "
                    f"have unsaved text. Yours stays, without {count(dropped, 'change')}. "
                    f"The other version is in {copy}.",
                    "warning",
                )

    def _show_effects(
        self, cards: list[ToolCallItem], effects: Effects, remarks: list[str], event: HookEvent
    ) -> None:
        """Put the changes on the last card. Which of the hooks made one can't be known."""
        roots, card = self._roots.current(), cards[-1]
        if names := listed(map(roots.show, roots.visible(sorted(effects.paths)))):
            remarks.append(f"Changed while {'these hooks' if cards[1:] else 'it'} ran: {names}.")
            self._remind(f"Changed while a {event} hook ran: {names}. Read before you edit there.")
        remark = " ".join(filter(None, [card.remark, *remarks, effects.remark])) or None
        self._reporter.transcript.update(card, diff=effects.diff, remark=remark)

    async def _run_one(self, hook: UserHook, given: Json, card: ToolCallItem) -> Outcome:
        update, started = self._reporter.transcript.update, time.monotonic()

        def on_progress() -> None:
            if time.monotonic() - started > _SLOW_SECONDS:
                update(card, text=f"Still running. It is stopped after {hook.timeout_s:g} s.")

        try:
            code, output, errors = await self._execute(hook, given, on_progress)
        except (PerchError, OSError) as error:
            code, output, errors = 127, "", str(error)
        outcome = read_outcome(hook.event, code, output, errors) if code is not None else Outcome()
        problem = None
        if code is None:
            problem = f"was stopped after {hook.timeout_s:g} s. Give it a longer timeout if need be"
        elif outcome.is_broken:
            why = one_line(errors.strip().rpartition("\n")[2] or output, 200).rstrip(".")
            problem = f"failed with exit code {code}{f': {why}' if why else ''}"
        if problem:
            name = f"The {hook.event} hook `{one_line(hook.command)}` in {hook.source.name}"
            self._reporter.warn_once(f"{name} {problem}.")
        if outcome.warning:
            self._reporter.notice(outcome.warning, "warning")
        update(
            card,
            title=f"{card.title} ({time.monotonic() - started:.1f} s)",
            status="failed" if problem or outcome.blocked else "done",
            text="" if outcome.blocked else f"{printable(output[:2000])}\n{errors}".strip(),
            remark=outcome.blocked and f"It objects: {one_line(outcome.blocked, 300)}",
        )
        return outcome

    async def _execute(
        self, hook: UserHook, given: Json, on_progress: Callable[[], None]
    ) -> tuple[int | None, str, str]:
        """Return the hook's exit code, which is None if it ran out of time, and its two outputs."""
        folder, environment = self._roots.current().first, self._environment(hook)
        argv = [expand(word, folder, hook.source) for word in (hook.command, *(hook.args or ()))]
        errors = Output(self._roots.output_folder / f"{uuid.uuid4().hex[:8]}.log")
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
            stdin.write(json.dumps(given).encode() + b"\n")
            stdin.seek(0)
            ended = await self._processes.run(
                shell_command(hook.command, environment) if hook.args is None else argv,
                folder=folder,
                environment=environment,
                seconds=hook.timeout_s,
                output=errors,
                on_progress=on_progress,
                redirected=(stdin, stdout),
                spares_leftovers=True,  # such as a sound that it has started
            )
            stdout.seek(0)
            return (
                ended.exit_code,
                stdout.read(_OUTPUT_BYTES).decode(errors="replace"),
                errors.text(),
            )

    def _environment(self, hook: UserHook) -> dict[str, str]:
        places: dict[str, Path | None] = {
            "CLAUDE_PROJECT_DIR": self._roots.current().first,
            "CLAUDE_PLUGIN_ROOT": hook.source.plugin,
            "CLAUDE_ENV_FILE": self._roots.variables_file
            if hook.event is HookEvent.SESSION_START
            else None,
        }
        return self._commands.environment() | {name: str(p) for name, p in places.items() if p}


def _card(hook: UserHook, given: Json) -> ToolCallItem:
    call = given.get("tool_input") or {}
    subject = os.path.basename(str(call.get("file_path", ""))) or str(call.get("command", ""))
    on = one_line(f"on {given['tool_name']} {subject}", 40) if "tool_name" in given else ""
    command = re.sub(r""""?\$\{?CLAUDE_PROJECT_DIR\}?"?/""", "", hook.command)
    title = printable(f"{hook.event} hook {on}".strip() + f": {one_line(command, 50)}")
    return ToolCallItem(tool="hook", tool_kind=ToolKind.OTHER, title=title)
