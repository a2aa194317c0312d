"""Rates `find`, whose arguments are an expression that can delete, write and run commands."""

import fnmatch
import itertools
import os
from collections.abc import Sequence

from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import is_named
from perch_lsp.permissions.shell.disk import is_folder
from perch_lsp.permissions.shell.words import Word
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.git.ignored import is_cache
from perch_lsp.workspace.names import join_path, real

_MAX_MATCHES = 200
_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}
_NEGATIONS = {"!", "-not"}
_ALTERNATIVES = {"-o", "-or", ","}
_ANY = Word("{}", known=False, many=True)

_Test = tuple[str, str]


def rate(call: Call, words: Sequence[Word]) -> None:
    files, folder, tally = call.files, call.folder, call.tally
    words = list(itertools.dropwhile(lambda word: word.text in ("-P", "-E", "-x", "-s"), words))
    follows = [word for word in words[:1] if word.text in ("-L", "-H")]
    starts = list(itertools.takewhile(_is_start, words[len(follows) :]))
    rest = iter([*follows, *words[len(follows) + len(starts) :]])
    starts = starts or [Word(".")]
    for start in starts:
        files.look(start, folder, tally)
    tests: list[_Test] = []
    for word in rest:
        name = word.text
        if name in _RUNS:
            command = list(itertools.takewhile(lambda w: w.text not in (";", "+"), rest))
            tests.append((name, ""))
            _execute(call, command, _matches(call, starts, tests), elsewhere=name.endswith("dir"))
        elif name == "-delete":
            tally.escalate(Risk.MEDIUM, "deletes the files that it finds")
            matches = _matches(call, starts, tests)
            for match in [_ANY] if matches is None else matches:
                files.remove(match, folder, tally, whole=False)
        elif name in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            files.write(next(rest, _ANY), folder, tally)
            if name == "-fprintf":
                next(rest, None)
        elif name in ("-L", "-H", "-follow"):
            starts = [_ANY]
            tally.uncertain_input("follows links, which may lead out of the workspace")
        elif is_named("find_file_test", name):
            files.look(next(rest, _ANY), folder, tally)
            tests.append((name, ""))
        elif is_named("find_value_test", name):
            tests.append((name, next(rest, _ANY).text))
        elif is_named("find_plain_word", name):
            tests.append((name, ""))
        elif name.startswith("-") or not word.known:
            tally.escalate(Risk.HIGH, f"has {name}, which Perch doesn't know")
        else:  # a pattern that the shell expanded; find refuses it
            files.look(word, folder, tally)


def _is_start(word: Word) -> bool:
    return not word.text.startswith("-") and word.text not in ("(", "!")


def _execute(call: Call, command: list[Word], matches: list[Word] | None, elsewhere: bool) -> None:
    call.tally.uncertain_input("runs a command on the files that it finds")
    if elsewhere:
        call.move_to(_ANY)
    if not command or not matches or elsewhere:
        unknown = Word("{}", known=False, many=matches != [])
        runs = [[unknown if w == Word("{}") else _fill(w, None) for w in command]]
        if matches == [] and command[:1] == [Word("rm")]:
            runs = [[word for word in command if "{}" not in word.text]]
    else:
        runs = [[_fill(word, match.text) for word in command] for match in matches]
    for words in filter(None, runs):
        call.rate_inner(call.inner(words))


def _fill(word: Word, path: str | None) -> Word:
    if "{}" not in word.text:
        return word
    return Word(word.text.replace("{}", path or "{}"), word.known and path is not None)


def _matches(call: Call, starts: list[Word], tests: list[_Test]) -> list[Word] | None:
    """Return every path that may pass the tests so far, or None if unknown or too many."""
    if call.folder is None or not all(start.known for start in starts):
        return None
    names = {name for name, _ in tests}
    caches = [value for name, value in tests if name == "-name" and is_cache(value)]
    if caches and not names & (_ALTERNATIVES | _NEGATIONS):
        # There may be thousands, and one stands for them all.
        return [Word(os.path.join(start.text, caches[0])) for start in starts]
    found = []
    for start in starts:
        top = join_path(start.text, call.folder)
        if top is None or call.files.roots.containing(real(top)) is None:
            return None
        below = (
            (os.path.join(start.text, entry.path[len(str(top)) + 1 :]), is_folder(entry))
            for entry in call.files.disk.below(top, lambda _: True)
        )
        itself = [(start.text, os.path.isdir(top))] if os.path.lexists(top) else []
        for path, folder in itertools.chain(itself, below):
            call.files.disk.check_time()
            path = path.replace(os.sep, "/")
            depth = path[len(start.text.rstrip("/")) :].rstrip("/").count("/")
            if _may_pass(tests, path, folder, depth):
                found.append(Word(path))
    return None if call.files.disk.exhausted or len(found) > _MAX_MATCHES else found


def _may_pass(tests: list[_Test], path: str, folder: bool, depth: int) -> bool:
    """Whether the path could pass these tests. A negated test is assumed to pass."""
    passing, earlier, negated = True, False, False  # this alternative, and those before it
    outer: list[tuple[bool, bool, bool]] = []
    for test in tests:
        name = test[0]
        if name in _NEGATIONS:
            negated = True
            continue
        if name == "(":
            outer.append((passing, earlier, negated))
            passing, earlier = True, False
        elif name == ")" and outer:
            group = passing or earlier
            passing, earlier, negated = outer.pop()
            passing &= negated or group
        elif name in _ALTERNATIVES:
            passing, earlier = True, earlier or passing
        else:
            passing &= negated or _passes(test, path, folder, depth)
        negated = False
    return passing


def _passes(test: _Test, path: str, folder: bool, depth: int) -> bool:
    name, value = test
    if any(mark in value for mark in "\\[$`"):
        return True
    match name:
        case "-name":
            return fnmatch.fnmatchcase(os.path.basename(path.rstrip("/")), value)
        case "-iname":
            return fnmatch.fnmatchcase(os.path.basename(path.rstrip("/")).lower(), value.lower())
        case "-path":
            return fnmatch.fnmatchcase(path, value)
        case "-type" if value in ("d", "f"):
            return folder == (value == "d")
        case "-maxdepth" if value.isdecimal():
            return depth <= int(value)
        case "-mindepth" if value.isdecimal():
            return depth >= int(value)
    return True
