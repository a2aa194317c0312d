"""Reads a paused program's stack and variables, and writes them out with likely secrets hidden."""

import contextlib
import re
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp import wire
from perch_lsp.errors import PerchError
from perch_lsp.types.debugging import Debugger
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.names import real
from perch_lsp.workspace.redaction import Secrets
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import numbered, one_line, printable, split_lines

_FRAMES, _SCOPES, _VARIABLES, _CHILDREN = 20, 3, 60, 100
_VALUE_CHARACTERS, _RESULT_CHARACTERS = 300, 4000
_NEARBY_LINES = 3
# Rows that adapters add to a scope or an object, and that hold no data of the program's.
_NOISE = re.compile(r"(special|function|class) variables|\[\[\w+\]\]|__proto__|len\(\)")


# The parts of the Debug Adapter Protocol's responses that are used.


@frozen
class _Source:
    name: str | None = None
    path: str | None = None


@frozen
class Frame:
    id: int
    name: str = ""
    line: int = 0
    source: _Source | None = None


@frozen
class _Stack:
    stack_frames: list[Frame] = Factory(list)


@frozen
class _Variable:
    """A variable, or a scope."""

    name: str = ""
    value: str = ""
    variables_reference: int = 0  # not 0 if it has children
    expensive: bool = False


@frozen
class _Listing:
    scopes: list[_Variable] = Factory(list)
    variables: list[_Variable] = Factory(list)


@frozen
class _Evaluated:
    result: str = ""
    variables_reference: int = 0


@frozen
class Inspector:
    _debugger: Debugger
    _roots: Roots
    _files: Files
    _secrets: Secrets

    async def describe(self, number: int | None = None) -> str:
        """Return the stack, and that frame's lines and variables. By default it is the user's."""
        frames, chosen = await self._frames(number)
        reason = self._debugger.state.reason
        rows = [f"The program is paused{f' ({one_line(reason)})' if reason else ''}. Its frames:"]
        rows += [f"{n}: {self._place(frame)}" for n, frame in enumerate(frames[:_FRAMES])]
        rows.append(f"In frame {frames.index(chosen)}:")
        rows += filter(None, [await self._lines(chosen)])
        for scope in (await self._scopes(chosen))[:_SCOPES]:
            listed = "(not listed)" if scope.expensive else await self._children(scope, _VARIABLES)
            rows += [f"{one_line(scope.name)}:\n{listed}"] if listed else []
        return printable("\n".join(rows))

    async def variable(self, number: int | None, dotted: str) -> str:
        """Return a variable and its members. It is found by name, so none of its code runs."""
        names = re.findall(r"[^.\[\]'\"]+", dotted)
        scopes = await self._scopes((await self._frames(number))[1])
        found = None
        for name in names:
            parents, found = [found] if found else scopes, None
            for parent in parents:
                members = await self._members(parent)
                found = next((m for m in members if m.name.strip("'\"[]") == name), None)
                found = found or next((m for m in members if _is_index(m.name, name)), None)
                if found:
                    break
            if found is None:
                break
        if found is None:
            raise PerchError(f"There is no variable {dotted} in that frame.")
        return await self._with_members(dotted, found)

    async def evaluate(self, number: int | None, expression: str) -> str:
        frame = (await self._frames(number))[1]
        arguments = {"expression": expression, "frameId": frame.id, "context": "repl"}
        try:
            got = wire.load(await self._debugger.request("evaluate", arguments), _Evaluated)
        except PerchError as error:  # a traceback may quote values
            raise PerchError(self._secrets.redact(str(error))) from None
        return await self._with_members(
            expression, _Variable("", got.result, got.variables_reference)
        )

    async def _frames(self, number: int | None) -> tuple[list[Frame], Frame]:
        state = self._debugger.state
        if state.status != "paused":
            raise PerchError(not_paused(self._debugger))
        levels = max(_FRAMES, (number or 0) + 1)
        arguments = {"threadId": state.thread_id or 0, "startFrame": 0, "levels": levels}
        frames = wire.load(
            await self._debugger.request("stackTrace", arguments), _Stack
        ).stack_frames
        if (number or 0) >= len(frames):
            raise PerchError(f"There is no frame {number or 0}: the stack has {len(frames)}.")
        if number is not None:
            return frames, frames[number]
        return frames, next((frame for frame in frames if frame.id == state.frame_id), frames[0])

    async def _scopes(self, frame: Frame) -> list[_Variable]:
        if (path := _path(frame)) and self._is_hidden(path):
            raise PerchError("That frame is in a file that is hidden from Perch.")
        return wire.load(
            await self._debugger.request("scopes", {"frameId": frame.id}), _Listing
        ).scopes

    async def _members(self, parent: _Variable) -> list[_Variable]:
        if not parent.variables_reference:
            return []
        arguments = {"variablesReference": parent.variables_reference}
        members = wire.load(
            await self._debugger.request("variables", arguments), _Listing
        ).variables
        return [member for member in members if not _NOISE.fullmatch(member.name)]

    async def _children(self, parent: _Variable, most: int) -> str:
        members = await self._members(parent)
        rows = [f"  {self._assignment(m.name, m.value, _VALUE_CHARACTERS)}" for m in members[:most]]
        rows += [f"  [{len(members) - most:,} more]"] if members[most:] else []
        return "\n".join(rows)

    async def _with_members(self, name: str, one: _Variable) -> str:
        head = self._assignment(name, one.value, _RESULT_CHARACTERS)
        return printable(f"{head}\n{await self._children(one, _CHILDREN)}".rstrip())

    def _assignment(self, name: str, value: str, width: int) -> str:
        hidden = self._secrets.redact_value(name, value[: 10 * width])
        return f"{one_line(name, 200)} = {one_line(hidden, width)}"

    def _is_hidden(self, path: Path) -> bool:
        return self._roots.hidden_filter()(path, False)

    def _place(self, frame: Frame) -> str:
        path, source = _path(frame), frame.source or _Source()
        if path and self._is_hidden(path):
            return "(in a hidden file)"
        file = self._roots.show(path) if path else source.name
        return one_line(frame.name, 100) + (f" at {file}:{frame.line}" if file else "")

    async def _lines(self, frame: Frame) -> str | None:
        path = _path(frame)
        if path and self._roots.containing(path) and not (self._is_hidden(path) or is_secret(path)):
            with contextlib.suppress(PerchError, OSError):
                if document := await self._files.read(path):
                    first = max(frame.line - _NEARBY_LINES, 1)
                    lines = split_lines(document.text)[first - 1 : frame.line + _NEARBY_LINES]
                    text = numbered([line[:_VALUE_CHARACTERS] for line in lines], first)
                    return self._secrets.redact(text)
        return None


def not_paused(debugger: Debugger) -> str:
    if debugger.state.status == "running":
        return "The program is running, and has not paused."
    return "No program is running in the debugger. Only the user can start one."


def _path(frame: Frame) -> Path | None:
    spelled = (frame.source and frame.source.path) or ""
    return real(Path(spelled)) if "\0" not in spelled and Path(spelled).is_absolute() else None


def _is_index(member: str, name: str) -> bool:
    """Whether both are the same number. debugpy pads a list's indexes with zeros."""
    return member.isdecimal() and name.isdecimal() and member.lstrip("0") == name.lstrip("0")
