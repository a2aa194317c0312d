"""Code actions that ask Perch about the code under the cursor."""

import re
import unicodedata
from collections.abc import Iterator

from lsprotocol import types

from perch_lsp import wire
from perch_lsp.server import protocol
from perch_lsp.server.actions.choice import REFACTOR, Choice
from perch_lsp.server.positions import Positions
from perch_lsp.types.approvals import Position, Range
from perch_lsp.types.modes import ChatMode
from perch_lsp.workspace.text import one_line

HINT_SOURCE, REVIEW_SOURCE = "perch", "Perch review"
_TODO = re.compile(r"(?:#|//|/\*|--|<!--|;|%|^\s*[*\"])[*/!\s]{0,8}((TODO|FIXME)\b.*)")
# Code points that extend the previous character: a joiner and the next, a skin tone, half a flag.
_JOINED = re.compile("\u200d.|[\U0001f3fb-\U0001f3ff]|(?<=^[\U0001f1e6-\U0001f1ff]).")


def about_code(
    params: types.CodeActionParams, text: str | None, positions: Positions, *, can_ask: bool
) -> Iterator[Choice]:
    """Yield the actions for a range.

    `text` is None if the editor sent no didOpen for the file. `can_ask` says that the user can be
    asked for an inline edit's instruction.
    """
    uri, span = params.text_document.uri, params.range
    for problem in params.context.diagnostics:
        if problem.source not in (HINT_SOURCE, REVIEW_SOURCE):
            yield fix_with_perch(uri, problem)
            context = _context("diagnostic", uri, problem.range, problem.message, problem.source)
            title = f"Plan with Perch: fix {one_line(problem.message)}"
            yield Choice(title, protocol.PLAN_COMMAND, protocol.PlanArgument(context))
    selected = _is_selection(span, text, positions)
    context = _context("selection", uri, span)
    if selected and can_ask:
        edit = protocol.EditArgument(uri, _range(span))
        yield Choice("Edit with Perch: this selection", protocol.EDIT_COMMAND, edit, REFACTOR)
    if selected:
        title = "Plan with Perch: change this selection"
        yield Choice(title, protocol.PLAN_COMMAND, protocol.PlanArgument(context), REFACTOR)
    line = types.Range(types.Position(span.start.line, 0), types.Position(span.start.line + 1, 0))
    if text and (todo := _TODO.search(positions.cut(text, line))):
        request = f"Do this, and then remove the comment: {one_line(todo[1], 500)}"
        if can_ask:
            edit = protocol.EditArgument(uri, _range(line), request)
            yield Choice(f"Edit with Perch: do this {todo[2]}", protocol.EDIT_COMMAND, edit)
        argument = protocol.PlanArgument(_context("selection", uri, line), request)
        yield Choice(f"Plan with Perch: do this {todo[2]}", protocol.PLAN_COMMAND, argument)
    if selected:
        explain = protocol.AskArgument(context, "Explain this code.", ChatMode.ASK)
        yield Choice("Perch: Explain this selection", protocol.ASK_COMMAND, explain, REFACTOR)
        test = protocol.AskArgument(context, "Write tests for this code, in the project's style.")
        yield Choice("Perch: Write tests for this selection", protocol.ASK_COMMAND, test, REFACTOR)
        add = protocol.AddToChatArgument(context)
        yield Choice("Perch: Add to chat", protocol.ADD_TO_CHAT_COMMAND, add, REFACTOR)


def fix_with_perch(uri: str, problem: types.Diagnostic) -> Choice:
    """Offer an inline edit that fixes a diagnostic."""
    context = _context("diagnostic", uri, problem.range, problem.message, problem.source)
    argument = protocol.EditArgument(uri, _range(problem.range), "Fix this problem.", context)
    return Choice(f"Fix with Perch: {one_line(problem.message)}", protocol.EDIT_COMMAND, argument)


def _range(span: types.Range) -> Range:
    return Range(*(Position(end.line, end.character) for end in (span.start, span.end)))


def _context(
    kind: str, uri: str, span: types.Range, message: str | None = None, source: str | None = None
) -> list[wire.Json]:
    where = _range(span)
    entry = protocol.ContextEntry(kind=kind, uri=uri, range=where, message=message, source=source)
    return [wire.dump(entry)]


def _is_selection(span: types.Range, text: str | None, positions: Positions) -> bool:
    """Return whether more than one visible character is selected. Helix's cursor selects one."""
    if span.start == span.end:
        return False
    if text is None:
        return span.start.line != span.end.line or span.end.character - span.start.character > 1
    selected = positions.cut(text, span)
    head = _JOINED.sub("", selected[:40])
    letters = sum(not unicodedata.category(character).startswith("M") for character in head)
    return letters > 1 and not selected.isspace()
