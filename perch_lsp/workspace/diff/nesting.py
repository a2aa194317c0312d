"""Follows what is open at each line of a text: brackets, blocks, tags, strings and comments."""

import re
from collections.abc import Sequence

from perch_lsp.workspace.diff import syntax
from perch_lsp.workspace.diff.syntax import COMMENT, COMMENT_END, STRING, STRING_END, Syntax

_CLOSES = {
    ")": ("(",),
    "]": ("[",),
    "}": ("{",),
    STRING_END: (STRING,),
    COMMENT_END: (COMMENT,),
    "end": ("function", "if", "else", "do"),
    "else": ("if",),
    "until": ("repeat",),
}
# The words that decide what a block may hold, or what may follow it.
_KEYWORD = re.compile(
    r"[\s})]*+(?:(?:export|default|declare|abstract|public|private|pub|async|else(?= if)) )*"
    r"([@=]|(?:if|elif|else|try|except|catch|finally|for|while|do|switch|match|case|def|class"
    r"|interface|enum|struct|type|import|from|return)\b)"
)
_NAMED_ARGUMENT = re.compile(r"\w+=(?!=)")
_SAME_AS = {"elif": "if", "while": "for", "type": "interface"}
_COMMENT_MARKS = f" \t{COMMENT}{COMMENT_END}"
_MAX_DEPTH = 100


class Nesting:
    """Reads a text from its start, and tells the state that a parser would be in."""

    def __init__(self, lines: Sequence[str], language: Syntax) -> None:
        self._lines = lines  # with strings and comments masked
        self._tokens = syntax.tokens(language).findall
        self._by_indent = language.by_indent
        self._row = 0
        self._open: list[tuple[str, str]] = []  # each opening token, and the line that has it
        self._blocks: list[tuple[int, str]] = []  # the indent and first line of each statement
        self._last = ""  # the last line of code

    def read_to(self, row: int) -> None:
        """Read on, up to the start of that line."""
        blocks = self._blocks
        for line in self._lines[self._row : row]:
            if code := line.strip(_COMMENT_MARKS):
                if self._by_indent and not self._open and not self._last.endswith("\\"):
                    indent = len(line) - len(line.lstrip())
                    while blocks and blocks[-1][0] >= indent:
                        blocks.pop()
                    blocks.append((indent, code))
                elif self._by_indent and self._open and _NAMED_ARGUMENT.match(code):
                    self._open[-1] = self._open[-1][0], "="  # no positional one may follow
                self._last = code
            for token in self._tokens(line):
                self._take(token, code)
        self._row = row

    def _take(self, token: str, line: str) -> None:
        stack = self._open
        if openers := _CLOSES.get(token):
            while stack and stack[-1][0][0] == "<" and token in ")]}":
                stack.pop()  # it was a comparison or a type argument, and no tag
            if stack and stack[-1][0] in openers:
                stack.pop()
            if token != "else":
                return
        elif token.startswith(("</", "/>", ">")):
            if stack and stack[-1][0][0] == "<":
                stack.pop()
            return
        if len(stack) < _MAX_DEPTH:
            stack.append((token, line))

    @property
    def depth(self) -> int:
        """How many brackets and the like are open."""
        return len(self._open)

    def state(self, below: int | None = None) -> object:
        """Return a value that is equal for two texts if the same lines may follow both.

        `below` is the indent of the next line, if that is known to start a new definition.
        """
        # In Lua, only a function that takes `...` may use it.
        opened = [(token, _keyword(line), "...)" in line) for token, line in self._open]
        blocks = [(n, _keyword(line)) for n, line in self._blocks if below is None or n < below]
        return opened, blocks, _ending(self._last) if below is None else ""


def _keyword(line: str) -> str:
    found = _KEYWORD.match(line)
    return _SAME_AS.get(found[1], found[1]) if found else ""


def _ending(line: str) -> str:
    """Return the line's last character if the statement or the list goes on after it."""
    return line[-1] if line and line[-1] in ",:=([{\\&|+-*?." else ""
