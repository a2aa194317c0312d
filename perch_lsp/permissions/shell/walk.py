"""Walks a command's control flow, tracking every folder and variable that the shell could have."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from perch_lsp.errors import PerchError
from perch_lsp.permissions.protected import MASS_DELETION
from perch_lsp.permissions.shell.call import Call, Run
from perch_lsp.permissions.shell.disk import Disk
from perch_lsp.permissions.shell.dispatch import rate_call
from perch_lsp.permissions.shell.expansion import Expander, group_adjacent
from perch_lsp.permissions.shell.files import FileRater
from perch_lsp.permissions.shell.syntax import REDIRECTS, ShellSource, Unit, flatten
from perch_lsp.permissions.shell.variables import rate_setting
from perch_lsp.permissions.shell.verdict import (
    Need,
    Part,
    Runs,
    Tally,
    TooComplex,
    Verdict,
    sentence,
)
from perch_lsp.permissions.shell.words import ShellScope, Word
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.names import join_path, real
from perch_lsp.workspace.roots import Roots

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_SCOPES = 8
_MAX_ITERATIONS = 50  # a longer `for` loop is rated once, with its variable unknown
_BLOCKS = {"compound_statement", "do_group", "program", "variable_assignments"}
_BRANCHES = {"if_statement", "elif_clause", "else_clause"}
_EXPRESSIONS = {"unary_expression", "binary_expression"}

Scopes = list[ShellScope]


def rate_command(
    command: str, roots: Roots, folder: Path | None = None, *, discards_own_work: bool = False
) -> Verdict:
    """Rate the risk of running `command`, by default in the first root. The riskiest part decides.

    With `discards_own_work`, having git discard uncommitted changes is high and not critical.
    """
    run = Run(FileRater(roots, Disk()), _rate_script, rate_call, discards_own_work)
    try:
        run.script(command, ShellScope(folder or roots.first))
    except TooComplex as limit:
        run.parts.append(_opaque(command, str(limit)))
    except (PerchError, OSError, ValueError, RecursionError, re.error) as error:
        run.parts.append(_opaque(command, f"can't be checked ({str(error).rstrip('.')})"))
    parts = tuple(dict.fromkeys(run.parts))
    deletes = tuple(run.files.deleted)
    worst = max(parts, key=lambda part: (part.risk.rank, not part.free), default=None)
    if worst is None or worst.risk is Risk.LOW:
        risk, reason = Risk.LOW, sentence(command, "only reads")
    elif worst.risk is not Risk.CRITICAL and len(deletes) >= MASS_DELETION:
        risk, reason = Risk.CRITICAL, sentence(command, f"deletes {len(deletes)} files in all")
    else:
        risk, reason = worst.risk, worst.reason
    # Another git command, such as `stash pop`, may first bring in more to discard.
    is_alone = all(one.discards or not one.needs & (Need.GIT | Need.EVERYTHING) for one in parts)
    discards = tuple(run.discards or ()) if is_alone else ()
    ports = frozenset(() if run.has_jobs else run.local_ports)  # or it starts the server itself
    return Verdict(risk, reason, parts, deletes, ports, discards, run.has_jobs)


def _opaque(text: str, does: str) -> Part:
    return Part(text, Risk.HIGH, sentence(text, does), resolved=False, opaque=True, runs=Runs.OTHER)


def _rate_script(run: Run, text: str, scope: ShellScope) -> None:
    source = ShellSource(text)
    if not source.is_reliable():
        run.parts.append(_opaque(text, "has syntax that Perch can't be sure of"))
    _Walk(run, source).block(source.root.children, [scope])


def _merged(*groups: Iterable[ShellScope]) -> Scopes:
    """Join the scopes. Too many collapse into one, in which the variables are unknown."""
    scopes = list(dict.fromkeys(scope for group in groups for scope in group))
    if len(scopes) <= _MAX_SCOPES:
        return scopes
    folders = {scope.folder for scope in scopes}
    names = sorted({name for scope in scopes for name, _ in scope.variables})
    folder = folders.pop() if len(folders) == 1 else None
    return [ShellScope(folder, tuple((name, None) for name in names))]


class _Walk:
    def __init__(self, run: Run, source: ShellSource) -> None:
        self._run, self._source = run, source

    def block(self, nodes: "Sequence[Node]", scopes: Scopes, *, sure: bool = True) -> Scopes:
        """Rate statements and return the scopes after them. Unless `sure`, any may be skipped."""
        with self._run.deeper():
            for index, node in enumerate(nodes):
                if node.is_named:
                    after = self._chain(flatten(node), scopes)
                    detached = index + 1 < len(nodes) and nodes[index + 1].type == "&"
                    self._run.has_jobs |= detached
                    scopes = after if sure and not detached else _merged(scopes, after)
        return scopes

    def _chain(self, chain: list[Unit | str], scopes: Scopes) -> Scopes:
        pipelines: list[tuple[str, list[Unit | str]]] = [("&&", [])]
        for item in chain:
            if isinstance(item, str) and item in ("&&", "||"):
                pipelines.append((item, []))
            else:
                pipelines[-1][1].append(item)
        passed: Scopes = scopes
        failed: Scopes = []
        for operator, items in pipelines:
            # A branch that seems unreachable is rated anyway.
            start = (passed if operator == "&&" else failed) or _merged(passed, failed)
            units = [item for item in items if isinstance(item, Unit)]
            ends = [self._unit(u, s, piped=n > 0) for n, u in enumerate(units) for s in start]
            good, bad = _merged(*(end[0] for end in ends)), _merged(*(end[1] for end in ends))
            if len(units) != 1:
                good = bad = start  # each side of a pipe is a subshell
            elif "!" in items:
                good = bad = _merged(good, bad)
            if operator == "&&":
                passed, failed = good, _merged(failed, bad)
            else:
                passed, failed = _merged(passed, good), bad
        return _merged(passed, failed)

    def _unit(self, unit: Unit, scope: ShellScope, *, piped: bool) -> tuple[Scopes, Scopes]:
        """Rate one command, and return the scopes after it succeeds and after it fails."""
        self._run.step()
        node = unit.node
        inner = node.children if node and node.type == "command" else []
        redirects = [child for child in inner if child.type in REDIRECTS] + unit.redirects
        trailing: list[Node] = []
        inputs = [self._redirect(redirect, scope, trailing) for redirect in redirects]
        if node is None:
            return [scope], [scope]
        if node.type == "command":
            stdin = "\n".join(filter(None, inputs)) or None
            good, bad = self._command(node, trailing, scope, stdin, piped=piped)
        else:
            if trailing:
                self._unclear(node)
            good = bad = self._compound(node, scope)
        return good, _merged(bad, [scope]) if redirects else bad

    def _compound(self, node: "Node", scope: ShellScope) -> Scopes:
        kind, children = node.type, node.children
        if kind in _BLOCKS and children and children[0].type != "((":
            return self.block(children, [scope])
        if kind in _BRANCHES:
            return self.block(children, [scope], sure=False)
        if kind == "subshell":
            self.block(children, [scope])
            return [scope]
        if kind == "variable_assignment":
            return [self._assign(node, scope, exported=False)]
        if kind == "declaration_command" and children[0].type == "export":
            for child in node.named_children:
                scope = self._assign(child, scope, exported=True)
            if node.named_children:
                return [scope]
        if kind == "while_statement":
            return self._repeat(children[:-1], children[-1:], scope)
        if kind == "for_statement":
            return self._for(node, scope)
        if kind == "test_command":
            self._test(node, scope)
            return [scope]
        self._unclear(node)
        # The commands inside are still rated, since they may be riskier.
        return self.block([child for child in children if child.child_count], [scope], sure=False)

    def _unclear(self, node: "Node") -> None:
        text = self._source.text(node)
        does = "uses shell features that Perch doesn't follow"
        self._run.parts.append(
            Part(text, Risk.HIGH, sentence(text, does), resolved=False, runs=Runs.OTHER)
        )

    def _repeat(self, test: "Sequence[Node]", body: "Sequence[Node]", scope: ShellScope) -> Scopes:
        """Rate a loop again and again, until a pass produces no new scope."""
        scopes = [scope]
        while True:
            tested = self.block(test, scopes)
            after = _merged(scopes, self.block(body, tested))
            if set(after) == set(scopes):
                return _merged(after, tested)
            scopes = after

    def _for(self, node: "Node", scope: ShellScope) -> Scopes:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable is None or body is None:
            self._unclear(node)
            return [scope]
        name = self._source.text(variable)
        tally = Tally(self._source.between(node.start_byte, body.start_byte).rstrip("; \n"))
        rate_setting(name, tally, exported=False)
        words = self._expander(scope, tally).words(node.children_by_field_name("value"))
        self._add_part(tally)
        if not 0 < len(words) <= _MAX_ITERATIONS or not all(word.known for word in words):
            return _merged([scope], self._repeat([], [body], scope.setting(name, None)))
        scopes = [scope]
        for word in words:
            scopes = self.block([body], _merged(each.setting(name, word.text) for each in scopes))
        return scopes

    def _test(self, node: "Node", scope: ShellScope) -> None:
        is_double = node.children[0].type == "[["
        leaves, waiting = [], node.children[-2:0:-1]
        while waiting:
            child = waiting.pop()
            if child.type in _EXPRESSIONS:
                waiting += reversed(child.children)
            elif child.type not in ("&&", "||") or not is_double:
                leaves.append(child)
        tally = Tally(self._source.text(node))
        words = self._expander(scope, tally).words(leaves)
        texts = {word.text for word in words}
        compares = texts & {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
        if is_double and compares and not all(text.isdigit() for text in texts - compares):
            tally.escalate(Risk.HIGH, "evaluates arithmetic, which can run commands")
        rate_call(Call(self._run, [Word("test"), *words], scope, tally))

    def _command(
        self,
        node: "Node",
        trailing: "list[Node]",
        scope: ShellScope,
        stdin: str | None,
        *,
        piped: bool,
    ) -> tuple[Scopes, Scopes]:
        nodes, inner = [], scope
        for child in node.children:
            if child.type == "variable_assignment":
                inner = self._assign(child, inner, exported=True)
            elif child.type == "subshell":  # as in `time (make)`
                self.block([child], [scope])
                self._unclear(node)
            elif child.type not in REDIRECTS:
                nodes.append(child)
        tally = Tally(self._source.text(node))
        words = self._expander(scope, tally).words(nodes)
        words += [Word("-")] if self._source.lost_dash(node.end_byte) else []
        words += self._expander(scope, tally).words(trailing)
        if not words:
            self._add_part(tally)
            return [inner], [inner]
        if words[0] == Word("cd"):
            return self._cd(words, scope, tally)
        call = Call(self._run, words, inner, tally, stdin=stdin, piped=piped)
        rate_call(call)
        for name in call.assigns:
            scope = scope.setting(name, None)
        scopes = [scope, evolve(scope, folder=None)] if call.may_change_folder else [scope]
        return scopes, scopes

    def _cd(self, words: list[Word], scope: ShellScope, tally: Tally) -> tuple[Scopes, Scopes]:
        target = words[-1] if words[1:] else Word(os.path.expanduser("~"))
        plain = target.known and not target.text.startswith("-") and len(words) <= 2
        folders: list[Path | None] = [None]
        if plain and (place := join_path(target.text, scope.folder)):
            # Bash resolves `..` textually first, and tries the real parent if that fails.
            named, resolved = Path(os.path.normpath(place)), real(place)
            folders = [named] if real(named) == resolved else [named, resolved]
            for folder in folders:
                self._run.files.enter(Word(str(folder)), None, tally)
        else:
            tally.escalate(Risk.HIGH, "goes to a folder that Perch can't work out")
        texts = tuple(word.text for word in words)
        part = evolve(tally.part(), words=texts, bare=texts, resolved=target.known)
        self._run.parts.append(evolve(part, free=part.risk is Risk.LOW))
        certain = all(f and os.path.isdir(f) and os.access(f, os.X_OK) for f in folders)
        return [evolve(scope, folder=folder) for folder in folders], [] if certain else [scope]

    def _assign(self, node: "Node", scope: ShellScope, *, exported: bool) -> ShellScope:
        tally = Tally(self._source.text(node))
        expander = self._expander(scope, tally)
        target, given = node.child_by_field_name("name"), node.child_by_field_name("value")
        name = self._source.text(target or node)
        rate_setting(name, tally, exported=exported)
        if (target or node).type != "variable_name":
            expander.unclear(target or node)
        value = expander.value(given) if given else ""
        if value is None:
            tally.uncertain_input("uses a value that Perch can't work out")
        words = (f"{name}={value}",)
        part = evolve(tally.part(), words=words, bare=words, resolved=value is not None)
        self._run.parts.append(evolve(part, free=part.risk is Risk.LOW))
        return scope.setting(name, value if tally.text.startswith(f"{name}=") else None)

    def _redirect(self, node: "Node", scope: ShellScope, trailing: "list[Node]") -> str | None:
        """Rate a redirection, and return the text that it feeds to the command, if any.

        The command's arguments that are written after it are appended to `trailing`.
        """
        tally = Tally(self._source.text(node).partition("\n")[0])
        expander, files, fed = self._expander(scope, tally), self._run.files, None
        operator = next((child.type for child in node.children if not child.is_named), "")
        groups = group_adjacent([c for c in node.named_children if c.type != "file_descriptor"])
        if self._source.between(max(node.start_byte - 1, 0), node.start_byte) == "}":
            tally.escalate(Risk.HIGH, "may set a variable, as in `{name}>file`")
        # Through /dev/stdout, a file that was opened for reading could be opened for writing.
        if re.match(r"[1-9]\d*<|\d*<&|\d*>&\s*0", tally.text):
            tally.escalate(Risk.HIGH, "rearranges descriptors in a way that Perch doesn't follow")
        if node.type == "heredoc_redirect":
            trailing += node.children_by_field_name("argument")
            fed = expander.document(node)
        elif operator.endswith("-"):
            trailing += [child for group in groups for child in group]
        elif groups:
            trailing += [child for group in groups[1:] for child in group]
            for word in expander.words(groups[0]):
                if operator == "<<<":
                    fed = word.text
                    if not word.known:
                        tally.uncertain_input("uses a value that Perch can't work out")
                elif operator.endswith("&") and word.text in ("1", "2", "-"):
                    continue
                elif operator.startswith("<"):
                    files.read(word, scope.folder, tally)
                else:
                    if not files.is_sink(word):
                        tally.baseline(Risk.MEDIUM, "writes a file")
                    files.write(word, scope.folder, tally)
        tally.stem = [files.roots.show(path) for path in (tally.writes or tally.reads)[-1:]]
        self._add_part(tally)
        return fed

    def _add_part(self, tally: Tally) -> None:
        if tally.risk is not Risk.LOW or tally.reads:
            self._run.parts.append(tally.part())

    def _expander(self, scope: ShellScope, tally: Tally) -> Expander:
        def substitute(inner: "Node | str") -> None:
            if isinstance(inner, str):
                self._run.script(inner, scope)
            else:
                self.block(inner.children, [scope])

        return Expander(self._source, scope, tally, self._run.files, substitute)
