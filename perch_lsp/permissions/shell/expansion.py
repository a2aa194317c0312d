"""Expands a command's syntax nodes into the words that its program would get."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from perch_lsp.permissions.shell.files import PIPE, FileRater
from perch_lsp.permissions.shell.syntax import ShellSource
from perch_lsp.permissions.shell.variables import value_of
from perch_lsp.permissions.shell.verdict import Tally
from perch_lsp.permissions.shell.words import ShellScope, Word, expand, quote, unquote, with_home
from perch_lsp.types.modes import Risk

if TYPE_CHECKING:
    from tree_sitter import Node

_LITERAL = {"word", "number", "brace_expression", "variable_name", "test_operator"}
_LITERAL |= {"extglob_pattern", "=", "==", "!=", "!"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|[\d?$!#@*-])|\{(\w+)\})", re.ASCII)
# These `${…}` forms run nothing, unlike a subscript, an offset or `@P`.
_TRIMMED = re.compile(r"\$\{#?(\w+)(?:(?::?[-+]|[#%/^,])[\w\s.*?/#%^,:=+-]*)?\}", re.ASCII)
# The usual way to write a commit message of several lines.
_MESSAGE = re.compile(r"\$\(cat <<'(\w+)'\n((?:(?!\1\n)[^\n$`\"]*\n)*)\1\n\s*\)")
_SUM = re.compile(r"\$\(\([\d\s+*/%()-]*\)\)")
_MAX_VALUE = 10_000  # characters; `a=$a$a` doubles


@frozen
class Expander:
    source: ShellSource
    scope: ShellScope
    tally: Tally
    files: FileRater
    substitute: "Callable[[Node | str], object]"  # rates the commands in a substitution

    def words(self, nodes: "Sequence[Node]") -> list[Word]:
        return [word for group in group_adjacent(nodes) for word in self._expand(group)]

    def value(self, node: "Node") -> str | None:
        """Expand the value of an assignment, where bash neither splits words nor globs."""
        pattern = self._pattern(node, quoted=True)
        homed = None if pattern is None else with_home(pattern)
        return None if homed is None or len(homed) > _MAX_VALUE else unquote(homed)

    def document(self, heredoc: "Node") -> str:
        """Rate the expansions in a here-document, and return its body."""
        parts = {child.type: child for child in heredoc.children}
        if "heredoc_body" not in parts or "heredoc_start" not in parts:
            return ""
        body = self.source.text(parts["heredoc_body"])
        if re.search(r"""['"\\]""", self.source.text(parts["heredoc_start"])):
            return body
        # The grammar misses backticks here, and some `$(…)`, so the text is searched instead.
        live = re.sub(r"\\.", lambda pair: "" if pair[0] == "\\\n" else "_", body, flags=re.DOTALL)
        for variable in _VARIABLE.finditer(live):
            if value_of(variable[1] or variable[2], self.scope, self.tally) is None:
                self.tally.uncertain_input("uses a value that Perch can't work out")
        if re.search(r"`|\$[({\[]", _VARIABLE.sub("", live)):
            self.tally.escalate(Risk.HIGH, "runs commands inside a here-document")
            for inner in re.finditer(r"`([^`]*)`|\$\(([^()]*)\)", live):
                self.substitute(inner[1] or inner[2] or "")
        return body

    def _expand(self, group: "list[Node]") -> list[Word]:
        self.files.disk.check_time()
        text = self.source.text(group[0], group[-1])
        if [node.type for node in group] == ["process_substitution"]:
            self.substitute(group[0])
            return [Word(PIPE)]
        pattern = self._joined(group, quoted=False)
        if pattern == "":
            return [Word("")] if '"' in text or "'" in text else []
        listed: list[Path] = []
        texts = pattern and expand(pattern, self.scope.folder, self.files.disk, listed)
        for folder in listed:
            self.files.look(Word(str(folder)), None, self.tally)
        if not isinstance(texts, list):
            return [Word(text, known=False, many=not text.startswith('"') or "*" in text)]
        return [Word(each) for each in texts]

    def _joined(self, nodes: "Sequence[Node]", *, quoted: bool) -> str | None:
        pieces = [self._pattern(node, quoted=quoted) for node in nodes]
        return None if None in pieces else "".join(filter(None, pieces))

    def _pattern(self, node: "Node", *, quoted: bool) -> str | None:
        kind, text = node.type, self.source.text(node)
        if kind in _LITERAL and not (kind == "number" and node.child_count):
            return text
        if kind in ("concatenation", "command_name"):
            return self._joined(node.children, quoted=quoted)
        if kind == "raw_string":
            return quote(text[1:-1])
        if kind == "ansi_c_string":
            plain = text[2:-1].replace("\\n", "\n").replace("\\t", "\t")
            return None if "\\" in plain else quote(plain)
        if kind == "string":
            return self._string(node)
        if variable := _VARIABLE.fullmatch(text.lstrip()):
            value = value_of(variable[1] or variable[2], self.scope, self.tally)
            splits = not quoted and re.search(r"[\s*?\[]", value or "")
            # Braces come first, so `$a{b,c}` is `$ab $ac`.
            following = self.source.between(node.end_byte, node.end_byte + 1)
            braced = not quoted and variable[1] and following in ("{", ",", "}")
            return None if value is None or splits or braced else quote(value)
        if quoted and (message := _MESSAGE.fullmatch(text)):
            return quote(message[2].rstrip("\n"))
        if trimmed := _TRIMMED.fullmatch(text.lstrip()):
            value_of(trimmed[1], self.scope, self.tally)
        elif kind in _SUBSTITUTIONS:
            self.substitute(node)
            if text in ("$(pwd)", "`pwd`") and self.scope.folder:
                folder = self.scope.folder.as_posix()
                return quote(folder) if quoted or not re.search(r"[\s*?\[]", folder) else None
        elif kind != "$" and not _SUM.fullmatch(text):
            self.unclear(node)
        return None

    def _string(self, node: "Node") -> str | None:
        pieces: list[str | None] = []
        start = node.start_byte + 1
        for child in node.named_children:
            if child.type != "string_content":
                text = self.source.text(child)
                spaces = text[: len(text) - len(text.lstrip())]  # the grammar counts them in
                before = self.source.between(start, child.start_byte) + spaces
                pieces += [self._quoted(before), self._pattern(child, quoted=True)]
                start = child.end_byte
        pieces.append(self._quoted(self.source.between(start, node.end_byte - 1)))
        return None if None in pieces else "".join(filter(None, pieces))

    def _quoted(self, text: str) -> str | None:
        if re.search(r"`|\$[\w({\[]", re.sub(r"\\.", "_", text.replace("\\\n", ""))):
            self.tally.escalate(Risk.HIGH, "has an expansion that Perch can't work out")
            return None
        return quote(re.sub(r'\\([$`"\\])|\\\n', lambda escape: escape[1] or "", text))

    def unclear(self, node: "Node") -> None:
        """Rate an unsupported expansion as high, then its contents, which may be riskier."""
        self.tally.escalate(Risk.HIGH, "has an expansion that Perch can't work out")
        waiting = list(node.children)
        while waiting:
            inner = waiting.pop()
            if inner.type in _SUBSTITUTIONS:
                self.substitute(inner)
            elif inner.type == "variable_name":
                value_of(self.source.text(inner), self.scope, self.tally)
            elif inner.type == "word":
                for command in re.findall(r"`([^`]*)`", self.source.text(inner)):
                    self.substitute(command)
            else:
                waiting += inner.children


def group_adjacent(nodes: "Sequence[Node]") -> "list[list[Node]]":
    """Group adjacent nodes into words, since the grammar splits some, such as `"a"\\b`."""
    groups: list[list[Node]] = []
    for node in nodes:
        if groups and groups[-1][-1].end_byte == node.start_byte:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups
