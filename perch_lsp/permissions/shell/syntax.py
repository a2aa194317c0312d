"""Parses a command with tree-sitter, and detects where its grammar and bash would disagree."""

import functools
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import regex
from attrs import Factory, define

from perch_lsp.permissions.shell.verdict import TooComplex

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_BYTES = 100_000
_PARSE_SECONDS = 0.5
_CHUNK = 1024

REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_CHAINS = {"list", "pipeline", "redirected_statement", "negated_command"}
_OPERATORS = {"&&", "||", "|", "|&", "!"}
_ONE_LINE = {"command", "declaration_command", "unset_command", "redirected_statement"}
_ONE_LINE |= {"file_redirect", "herestring_redirect", "test_command", "variable_assignments"}
_ONE_LINE |= {"unary_expression", "binary_expression"}
_UNBROKEN = {"concatenation", "variable_assignment", "simple_expansion"}
_OWN_SPACING = {"string", "heredoc_body", "expansion"}

_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]")
_WORD = re.compile(rb"(?:\\[^\n]|[^\s\\`$'\"<>|&;()]|\$\Z)*")
_QUOTED = re.compile(rb"(?:\\.|[^\\`$\"]|\$(?![\w({\[@*#?!$\\-]))*", re.DOTALL)
_OPENS = re.compile(rb"(?:\[\[?|\{)\s|\(\(")
_LOST_DASH = re.compile(rb" +- +<<")
_GAP = regex.compile(rb"(?:(?:\\\n)*[ \t\n](?:\\\n)*)*+")
_GAP_IN_LINE = regex.compile(rb"(?:(?:\\\n)*[ \t](?:\\\n)*)*+")


@functools.cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


@define
class Unit:
    """One command of a chain, with the redirections that bash would apply to it."""

    node: "Node | None"  # None for redirections alone
    redirects: "list[Node]" = Factory(list)


class ShellSource:
    def __init__(self, text: str) -> None:
        from tree_sitter import Parser

        self._bytes = text.encode(errors="replace")
        if len(self._bytes) > MAX_BYTES:
            raise TooComplex(f"is over {MAX_BYTES:,} bytes long")
        deadline = time.thread_time() + _PARSE_SECONDS

        # Recovery from errors can take quadratic time; an early end of input stops it.
        def read(offset: int, _: object) -> bytes:
            late = time.thread_time() > deadline
            return b"" if late else self._bytes[offset : offset + _CHUNK]

        parser = Parser(_language())
        self.root = parser.parse(self._bytes if len(self._bytes) <= _CHUNK else read).root_node
        if time.thread_time() > deadline:
            raise TooComplex("takes too long to parse")

    def text(self, node: "Node", last: "Node | None" = None) -> str:
        return self.between(node.start_byte, (last or node).end_byte)

    def between(self, start: int, end: int) -> str:
        return self._bytes[start:end].decode(errors="replace")

    def lost_dash(self, end: int) -> bool:
        """Whether the command that ends here goes on with `- <<`, whose dash the grammar drops."""
        return _LOST_DASH.match(self._bytes, end) is not None

    def is_reliable(self) -> bool:
        """Whether bash would split the text just as the tree does."""
        root = self.root
        margins = self._bytes[: root.start_byte] + self._bytes[root.end_byte :]
        if root.has_error or margins.strip() or _CONTROL.search(self._bytes):
            return False
        return all(map(self._agrees, descendants(root)))

    def _agrees(self, node: "Node") -> bool:
        kind, start, end = node.type, node.start_byte, node.end_byte
        if kind in ("word", "extglob_pattern"):
            expands = re.fullmatch(rb"\$[^\s;&|)]", self._bytes[end - 1 : end + 1])
            is_escaped = self._bytes[start:end].endswith(b"\\$")
            return bool(_WORD.fullmatch(self._bytes, start, end)) and (is_escaped or not expands)
        if kind == "brace_expression":
            return b"$" not in self._bytes[max(start - 1, 0) : end]
        if kind == "string_content":
            return _QUOTED.fullmatch(self._bytes, start, end) is not None
        if kind == "comment":
            return start == 0 or self._bytes[start - 1] in b" \t\n;"
        if kind == "``" or (kind == "heredoc_redirect" and not self._ends_as_in_bash(node)):
            return False
        if kind == "command_substitution" and self._bytes[start:end].endswith(b"`"):
            # Bash ends it at the first backtick, quoted or not, and unescapes before it parses.
            return not re.search(rb"[`\\]", self._bytes[start:end].lstrip()[1:-1])
        if kind in _OWN_SPACING or not node.child_count:
            return True
        if kind in ("test_command", "compound_statement") and not _OPENS.match(self._bytes, start):
            return False
        gap = _GAP_IN_LINE if kind in _ONE_LINE else _GAP
        for index, child in enumerate(node.children):
            if index == 1 and child.type == "heredoc_redirect" and self.lost_dash(start):
                start = child.start_byte
            if child.start_byte > start and (
                kind in _UNBROKEN or not gap.fullmatch(self._bytes, start, child.start_byte)
            ):
                return False
            start = child.end_byte
        return gap.fullmatch(self._bytes, start, end) is not None

    def _ends_as_in_bash(self, heredoc: "Node") -> bool:
        parts = {child.type: child for child in heredoc.children}
        if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
            return False
        opening = parts["heredoc_start"]
        named = re.fullmatch(r"""\\?([\w.-]+)|'([\w. -]+)'|"([\w. -]+)\"""", self.text(opening))
        if named is None:
            return False
        word = re.escape(named[named.lastindex or 0].encode())
        indent = rb"\t*" if "<<-" in parts else b""
        closing = re.compile(rb"\n" + indent + word + rb"(?=\n|\Z)")
        end = parts["heredoc_end"].end_byte
        text = self._bytes[opening.end_byte : end]
        # Continued lines may be joined before bash looks for the word.
        for reading in (text, text.replace(b"\\\n", b"")):
            found = closing.search(reading)
            if found is None or found.end() != len(reading):
                return False
        return self._bytes[end : end + 1] in (b"", b"\n")


def descendants(node: "Node") -> "Iterator[Node]":
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def flatten(statement: "Node") -> list[Unit | str]:
    """Return the commands and operators in the order written.

    The grammar reads `a && b 2>&1 | c` as `(a && b) 2>&1 | c`, and puts what follows `<<EOF` inside
    the here-document, so its nesting is discarded.
    """
    chain: list[Unit | str] = []
    waiting = [statement]
    while waiting:
        node = waiting.pop()
        if node.type in _CHAINS:
            waiting += reversed(node.children)
        elif node.type in _OPERATORS:
            chain.append(node.type)
        elif node.type in REDIRECTS:
            unit = chain[-1] if chain else None
            if not isinstance(unit, Unit):
                chain.append(unit := Unit(None))
            unit.redirects.append(node)
            if node.type == "heredoc_redirect":
                waiting += reversed(_after_heredoc(node))
        elif node.type != "comment":
            chain.append(Unit(node))
    return chain


def _after_heredoc(heredoc: "Node") -> "list[Node]":
    own = ("<<", "<<-", "file_descriptor", "heredoc_start", "heredoc_body", "heredoc_end")
    arguments = heredoc.children_by_field_name("argument")
    return [child for child in heredoc.children if child.type not in own and child not in arguments]
