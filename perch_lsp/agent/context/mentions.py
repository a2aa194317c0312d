"""Writes what the model gets for @problems, @diff, @terminal, @debug and a mentioned symbol."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.agent import tokens
from perch_lsp.agent.context import git_changes
from perch_lsp.agent.context.diagnostics import list_problems
from perch_lsp.agent.context.terminal import describe_run
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.tools.debugging.inspecting import Inspector
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.workspace import symbols
from perch_lsp.workspace.redaction import Secrets
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import listed, split_lines

_DIFF_CHARACTERS = 60_000
_MAX_DEFINITIONS = 3
_SYMBOL_SECONDS = 3


@frozen
class Mentions:
    """Its methods raise PerchError if what was mentioned isn't there."""

    _workspace: Workspace
    _roots: Roots
    _reporter: Reporter
    _secrets: Callable[[], Awaitable[Secrets]]
    _window: int | None

    async def describe(self, attachment: Attachment) -> str:
        documents = self._workspace.documents
        if attachment.kind is AttachmentKind.PROBLEMS:
            return await self._problems()
        if attachment.kind is AttachmentKind.DIFF:
            return await self._diff()
        if attachment.kind is AttachmentKind.TERMINAL:
            run = attachment.run or await documents.last_terminal_run()
            return describe_run(run, await self._secrets())
        if documents.debugger is None:
            raise PerchError("It needs VS Code, or Neovim with nvim-dap.")
        files, secrets = self._workspace.files, await self._secrets()
        state = await Inspector(documents.debugger, self._roots, files, secrets).describe()
        return f"From the user's debugger. {state}"

    async def definitions(self, symbol: Attachment) -> list[Attachment]:
        """Return the symbol with the file and lines of each of its definitions."""
        source, found = self._workspace.documents.intelligence, []
        container, _, name = symbol.symbol.rpartition(".")
        known = await source.symbols(name, _SYMBOL_SECONDS) if source else None
        exact = [s for s in known or [] if s.short_name == name and symbol.path in (None, s.path)]
        exact = [s for s in exact if container and container in s.qualified_name] or exact
        places: list[tuple[Path | None, int | None]] = [(one.path, one.line) for one in exact]
        for path, line in list(dict.fromkeys(places)) or [(symbol.path, None)]:
            if (
                path
                and self._roots.containing(path)
                and (file := await self._workspace.files.read(path))
            ):
                lines = split_lines(file.text)
                start = symbols.declaring_line(lines, name) if line is None else line
                if start is not None:
                    block = symbols.block_at(lines, start)
                    found.append(evolve(symbol, path=path, lines=(start + 1, block.end)))
        if not found:
            raise PerchError("No definition of it was found.")
        return found[:_MAX_DEFINITIONS]

    async def _problems(self) -> str:
        source = self._workspace.documents.intelligence
        found = await source.problems([], 0) if source else None
        if found is None:
            return "The user mentioned the editor's problems, but no editor gave any."
        errors_first = sorted(found, key=lambda problem: not problem.is_error)
        return f"The editor's problems:\n{list_problems(errors_first, self._roots, 50) or 'None.'}"

    async def _diff(self) -> str:
        changes = await git_changes.collect(self._workspace, self._roots)
        share = (self._window or _DIFF_CHARACTERS) * tokens.BYTES_PER_TOKEN // 4
        text, too_long = changes.as_text(min(share, _DIFF_CHARACTERS))
        if too_long:
            self._reporter.notice(f"@diff only names {listed(too_long, 5)}: too long.", "warning")
        return f"The user attached {changes.title}:\n{text or 'There are none.'}"
