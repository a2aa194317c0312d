"""Parses and matches allow, ask and deny rules, and suggests rules for the user to save."""

import functools
import itertools
import os
import re
import shlex
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from attrs import field, frozen
from pathspec import GitIgnoreSpec

from perch_lsp.errors import UsageError
from perch_lsp.permissions import command_text, hosts
from perch_lsp.permissions.command_text import matches_wildcards
from perch_lsp.permissions.shell import Part, Verdict
from perch_lsp.types.changes import ChangeKind, Intent, Remote, RemoteKind
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.names import WINDOWS, caseless, from_bash, real, within
from perch_lsp.workspace.programs import plain_name
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret

_SHAPE = re.compile(r"([\w.*-]+)(?:\((.*)\))?", re.DOTALL)
_EXAMPLES = (
    "Write a tool's name, or a rule like bash(npm test *), edit(src/**), read(.env) or "
    "web_fetch(example.com)."
)
READ_ONLY_COMMANDS = "read_only_commands"  # as an allow rule, it runs them in the sandbox
_FETCH, _COMMAND = "web_fetch", "command"
_BY_NAME = ("spawn_subagent", "load_skill")  # their pattern is a subagent's or a skill's name
_NO_INTENT = Intent()
_MAX_SUGGESTED = 5  # rules for one command
_LONGEST_SUGGESTED = 120  # characters


@frozen
class PermissionRule:
    text: str
    tool: str
    pattern: str | None = None
    words: tuple[str, ...] = ()  # a command's pattern, split
    site: hosts.Site | None = None

    def __str__(self) -> str:
        return self.text


@frozen
class Ruling:
    """The effect of the rule that matched a call, and that rule's text."""

    effect: Literal["allow", "confine", "ask", "deny"]
    rule: str


def parse_rule(text: str) -> PermissionRule:
    text = text.strip()
    shape = _SHAPE.fullmatch(text)
    if shape is None or not text.isprintable():
        raise UsageError(f"{text!r} is not a rule. {_EXAMPLES}")
    tool, pattern = shape[1], shape[2]
    if tool.lower() in ("bash", "read", "edit"):
        tool = tool.lower()
    elif tool.lower() in (_FETCH, "webfetch"):
        tool = _FETCH
    elif pattern is not None and tool not in (_COMMAND, *_BY_NAME):
        raise UsageError(f"In the rule {text}, {tool} can't take a pattern. {_EXAMPLES}")
    if pattern is None:
        return PermissionRule(text, tool, "**" if tool in ("read", "edit") else None)
    if not (pattern := pattern.strip()):
        raise UsageError(f"The rule {text} has nothing in its brackets. {_EXAMPLES}")
    if tool in (_COMMAND, *_BY_NAME):
        return PermissionRule(text, tool, pattern)
    try:
        if tool == "bash":
            return PermissionRule(text, tool, pattern, _command_words(pattern))
        if tool == _FETCH:
            return PermissionRule(text, tool, pattern, site=hosts.parse_site(pattern))
        if pattern.startswith(("!", "#")) or ".." in pattern.split("/"):
            raise ValueError("a path can't hold `..`, or start with `!` or `#`")
        _spec(pattern)
    except ValueError as error:
        raise UsageError(f"The rule {text} can't be used: {str(error).lower()}.") from error
    return PermissionRule(text, tool, pattern)


def _command_words(pattern: str) -> tuple[str, ...]:
    words = tuple(shlex.split(pattern))
    if re.search(r"[;&|<>`]|\$\(", re.sub(r"""\\.|'[^']*'|"[^"]*\"""", "", pattern)):
        raise ValueError("a rule matches one command, so write one for each part")
    if words[-1].endswith(":*") and not words[-1].startswith("-") and "run" not in words:
        raise ValueError("for any further arguments, end it with a space and `*`")
    return words


def suggest_rules(verdict: Verdict) -> list[str]:
    """Return the narrowest rules that would allow this command, or [] if a part can't have one."""
    if verdict.risk is Risk.CRITICAL:
        return []
    texts = [_suggest(part) for part in verdict.parts if not part.free]
    rules = list(dict.fromkeys(filter(None, texts)))
    readable = all(len(rule) <= _LONGEST_SUGGESTED and rule.isprintable() for rule in rules)
    return rules if all(texts) and readable and len(rules) <= _MAX_SUGGESTED else []


def suggest_remote_rule(tool: str, remote: Remote) -> str:
    if remote.kind is RemoteKind.FETCH:
        return f"{_FETCH}({remote.place})"
    return next(iter(remote.names), tool)


def _suggest(part: Part) -> str | None:
    if not part.resolved or part.inline:
        return None
    if not part.words:
        if not part.usual or not part.stem:
            return None
        path = re.sub(r"[\\*?\[ ]", r"\\\g<0>", part.stem[0])
        anchored = path if os.path.isabs(path) else f"./{path}"
        return f"{'edit' if part.writes else 'read'}({anchored})"
    length = len(part.stem)
    opening = part.words[: length + sum(word not in part.stem for word in set(part.flags))]
    general = part.general and part.usual and {*part.stem, *part.flags} == set(opening)
    # A flag that makes the command high, such as `git -c`, gets an exact rule, with no `*`.
    general &= not (part.flags and part.risk is Risk.HIGH)
    words = opening if general else part.words
    if any("*" in word for word in words):
        return None
    return f"bash({shlex.join(words)}{' *' if general else ''})"


def _rules(rules: Iterable[PermissionRule | str]) -> tuple[PermissionRule, ...]:
    return tuple(parse_rule(rule) if isinstance(rule, str) else rule for rule in rules)


@frozen
class RuleSet:
    allow: tuple[PermissionRule, ...] = field(default=(), converter=_rules)
    ask: tuple[PermissionRule, ...] = field(default=(), converter=_rules)
    deny: tuple[PermissionRule, ...] = field(default=(), converter=_rules)

    def match(
        self,
        tool: str,
        verdict: Verdict | None,
        reads: Sequence[Path],
        writes: Sequence[Path],
        roots: Roots,
        intent: Intent = _NO_INTENT,
    ) -> Ruling | None:
        """Match a tool call against the rules. `verdict` is the rating of its command, if any."""
        parts = verdict.parts if verdict else ()
        tools, command = [tool, "bash"] if verdict else [tool], intent.command or ""
        creates = any(change.kind is ChangeKind.CREATE for change in intent.changes)
        read = [
            *reads,
            *filter(None, [intent.unresolved_path]),
            *(path for part in parts for path in part.reads),
        ]
        written = [*writes, *(path for part in parts for path in part.writes)]
        written += filter(None, [intent.unresolved_path]) if intent.changes else ()
        written += verdict.deletes if verdict else ()
        restrictions = (*self.deny, *self.ask)

        def catches(rule: PermissionRule) -> bool:
            if rule.pattern is None or rule.site or rule.tool in _BY_NAME:
                names = [*tools, "writeLocalFile"] if creates else tools
                return _names_tool(rule, names) or _names_subject(rule, tool, intent)
            if rule.tool == _COMMAND:
                texts = [command] if parts else command_text.doing_the_same(intent.changes, roots)
                return any(command_text.forbids(rule.pattern, text, parts) for text in texts)
            if rule.words:
                spellings = (words for part in parts for words in (part.bare, part.words))
                return any(_resembles(rule.words, words) for words in spellings)
            # An edit shows a file's text, and a move would take it out of the rule's reach.
            paths = written if rule.tool == "edit" else [*read, *written]
            return any(_forbids(rule, path, roots) for path in paths)

        for rule in restrictions:
            if catches(rule):
                return Ruling("deny" if rule in self.deny else "ask", rule.text)
        for rule in restrictions:
            # An unknown program could be the very one that a rule forbids.
            if (rule.words or rule.tool == _COMMAND) and any(part.opaque for part in parts):
                return Ruling("ask", rule.text)
        for rule in self.allow:
            is_it = rule.tool == _COMMAND and command_text.is_exactly(rule.pattern or "*", command)
            if is_it or _names_tool(rule, tools) or _names_subject(rule, tool, intent):
                return Ruling("allow", rule.text)
        if verdict:
            covers = [self._cover(part, roots) for part in parts if not part.free]
        else:
            # Copying a secret is reading it.
            needed = [path for path in reads if not writes or is_secret(path)]
            covers = [self._cover_path("read", path, roots) for path in needed]
            covers += [self._cover_path("edit", path, roots) for path in writes]
        if not covers or not all(covers):
            return None
        return Ruling("allow", ", ".join(dict.fromkeys(rule.text for rule in covers if rule)))

    def match_remote(self, tool: str, remote: Remote) -> Ruling | None:
        """Match a fetch, a web search or an MCP call against the rules."""
        tools = [tool, *remote.names]
        site = hosts.parse_site(remote.place) if remote.kind is RemoteKind.FETCH else None
        for rule in (*self.deny, *self.ask):
            if _names_tool(rule, tools) or (site and rule.site and hosts.forbids(rule.site, site)):
                return Ruling("deny" if rule in self.deny else "ask", rule.text)
        for rule in self.allow:
            if _names_tool(rule, tools) or (site and rule.site and hosts.allows(rule.site, site)):
                return Ruling("allow", rule.text)
        return None

    def hides(self, path: Path, roots: Roots) -> bool:
        """Whether a deny rule forbids reading this path."""
        return any(_forbids(rule, path, roots) for rule in self.deny if rule.tool == "read")

    def _cover(self, part: Part, roots: Roots) -> PermissionRule | None:
        for rule in self.allow:
            if rule.tool == _COMMAND and rule.pattern and command_text.allows(rule.pattern, part):
                return rule
        if part.words or not part.resolved:
            return next((rule for rule in self.allow if _covers(rule, part)), None)
        paths = part.writes or part.reads  # a redirection
        kind = "edit" if part.writes else "read"
        return self._cover_path(kind, paths[-1], roots) if paths and part.usual else None

    def _cover_path(self, kind: str, path: Path, roots: Roots) -> PermissionRule | None:
        rules = (rule for rule in self.allow if rule.tool == kind)
        return next((rule for rule in rules if _matches_path(rule, path, roots)), None)


def _names_tool(rule: PermissionRule, tools: Sequence[str]) -> bool:
    return rule.pattern is None and any(matches_wildcards(rule.tool, tool) for tool in tools)


def _names_subject(rule: PermissionRule, tool: str, intent: Intent) -> bool:
    """Whether the rule names the subagent or the skill, with or without its plugin's name."""
    if rule.tool != tool or tool not in _BY_NAME or not rule.pattern:
        return False
    pattern = re.sub(r"[^\w:*]+", "-", rule.pattern.lower())
    patterns = {pattern, pattern.rpartition(":")[2].strip("*") or pattern}
    return any(matches_wildcards(one, name) for one in patterns for name in intent.subject)


def _covers(rule: PermissionRule, part: Part) -> bool:
    """Whether an allow rule matches: its words in order, and no riskier use than they name."""
    if not rule.words or not part.resolved:
        return False
    is_open = rule.words[-1] == "*"
    fixed = rule.words[:-1] if is_open else rule.words
    words = part.words[: len(fixed)] if is_open else part.words
    if len(words) != len(fixed) or not all(map(matches_wildcards, fixed, words)):
        return False
    if not any("*" in word for word in rule.words):
        return True
    named = [*part.flags, *(part.stem if part.risk.rank >= Risk.HIGH.rank else ())]
    spelled = {word for pattern, word in zip(fixed, words, strict=True) if pattern[:1] != "*"}
    return part.usual and not part.inline and spelled.issuperset(named)


def _is_program(pattern: str, word: str) -> bool:
    """Whether the pattern names this program. `npm` is `npm.cmd`, but `*.cmd` is not `*`."""
    wanted, name = os.path.basename(pattern).lower(), plain_name(word)
    spellings = (name, os.path.basename(word).lower())
    return plain_name(pattern) == name or any(matches_wildcards(wanted, one) for one in spellings)


def _resembles(pattern: Sequence[str], words: Sequence[str]) -> bool:
    """Whether a deny or ask rule matches: its options in any place, and anything after."""
    if not words or not _is_program(pattern[0], words[0]):
        return False
    options = [word for word in words[1:] if word.startswith("-")]
    letters = {letter for word in options if not word.startswith("--") for letter in word}
    for wanted in (word for word in pattern[1:] if word.startswith("-")):
        clustered = not wanted.startswith("--") and letters.issuperset(wanted)
        spelled = any(matches_wildcards(wanted, w) or w.startswith(f"{wanted}=") for w in options)
        if not (clustered or spelled):
            return False
    places = {1}  # where the next operand may be
    for wanted in (word for word in pattern[1:] if not word.startswith("-")):
        reach = set(places)
        for index in range(1, len(words)):
            # Skip an option, and also the word after it, which may be its value.
            passed = wanted == "*" or "-" in (words[index][:1], words[index - 1][:1])
            if index in reach and passed:
                reach.add(index + 1)
        if wanted != "*":
            reach = {
                at + 1 for at in reach if at < len(words) and matches_wildcards(wanted, words[at])
            }
        places = reach
    return bool(places)


def _forbids(rule: PermissionRule, path: Path, roots: Roots) -> bool:
    """Whether a deny or ask rule matches the path, under its own name or that of a link to it."""
    pattern, second = rule.pattern or "", int(time.monotonic())
    links = _linked_places(pattern, tuple([root.path for root in roots.approved]), second)
    names = [link / path.relative_to(target) for link, target in links if within(path, target)]
    literal = _last_literal(pattern, second)
    for name in (path, *names):
        # Many file systems ignore case. The first test only spares most files the slow second one.
        if literal in caseless(str(name)) and _matches_path(rule, name, roots, fold=True):
            return True
    return False


# A search asks about each file, so these two are cached. Both depend on where links lead, so
# `second` limits an entry's age.
@functools.lru_cache(maxsize=1024)
def _last_literal(pattern: str, second: int) -> str:
    """Return a text that each path which matches the pattern contains. It may be empty."""
    pattern = caseless(_normalized(pattern).removeprefix("./"))
    literals = [] if "[" in pattern or "\\" in pattern else re.findall(r"[^*?/]+", pattern)
    return literals[-1] if literals else ""


@functools.lru_cache(maxsize=1024)
def _linked_places(pattern: str, tops: tuple[Path, ...], second: int) -> list[tuple[Path, Path]]:
    """Return each link that the pattern's start names, with its target."""
    parts = _normalized(pattern).removeprefix("**/").split("/")
    start = "/".join(itertools.takewhile(lambda part: not re.search(r"[*?\[\\]", part), parts))
    places = {top / start for top in tops} if start else set()
    return [(place, target) for place in places if (target := real(place)) != place]


def _matches_path(rule: PermissionRule, path: Path, roots: Roots, *, fold: bool = False) -> bool:
    pattern = _normalized(rule.pattern or "")
    if pattern.startswith("/"):
        names = [path.as_posix().lstrip("/")]
    else:
        tops = [root.path for root in roots.approved if path.is_relative_to(root.path)]
        names = [path.relative_to(top).as_posix() for top in tops]
        if fold and not tops and "/" not in pattern.removeprefix("**/") and pattern != "**":
            names = [path.as_posix().lstrip("/")]  # `read(.env)` means any such file
    spec = _spec(caseless(pattern) if fold else pattern)
    names = [caseless(name) if fold else name for name in names]
    if any(map(spec.match_file, names)):
        return True
    return any(spec.match_file(f"{name}/") for name in names) and os.path.isdir(path)


def _normalized(pattern: str) -> str:
    """Normalize an absolute pattern: add a first slash (`/C:/a`), and resolve links like /tmp."""
    if pattern.startswith("~/"):
        pattern = real(Path.home()).as_posix() + pattern[1:]
    if WINDOWS:
        pattern = from_bash(pattern)
        if pattern[1:3] == ":/":
            return f"/{pattern[0].upper()}{pattern[1:]}"
        return pattern.replace("//", "/", 1) if pattern.startswith("//") else pattern
    if found := re.match(r"/[\w-]+(?=/|$)", pattern):
        return real(found[0]).as_posix() + pattern[found.end() :]
    return pattern


@functools.lru_cache(maxsize=1024)
def _spec(pattern: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([pattern[1:] if pattern.startswith("./") else pattern])
