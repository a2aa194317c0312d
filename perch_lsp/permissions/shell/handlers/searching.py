"""Rates the programs that read whole folders, allowing for the files that each one skips."""

import itertools
import os
from pathlib import Path

from attrs import evolve

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import ArgumentRole
from perch_lsp.permissions.shell.roles import assign_roles, rate_operands, rate_word
from perch_lsp.permissions.shell.searches import Skips, rate_search
from perch_lsp.permissions.shell.words import Word, exists

_UNSKIPPING = ("-u", "--unrestricted", "--no-ignore", "--ignore-file", "--iglob", "--glob-case")
_NAMES_ONLY = ("-l", "--files-with-matches", "--name-only", "-c", "--count", "-q", "--quiet")


def grep(call: Call, arguments: Arguments) -> None:
    only = [glob.text for glob in arguments.values(ArgumentRole.ONLY)]
    # After an exclusion, grep also takes the files that no pattern names.
    excludes = any(option.name in ("--exclude", "--exclude-from") for option in arguments.options)
    files: list[str] = []
    for option in arguments.options:
        if option.role is ArgumentRole.ONLY:  # a later pattern overrides an earlier one
            files = []
        elif option.name == "--exclude" and option.value:
            files.append(option.value.text)
    folders = [one.value.text for one in arguments.given(["--exclude-dir"]) if one.value]
    _search(call, arguments, Skips(only=() if excludes else only, files=files, folders=folders))


def ripgrep(call: Call, arguments: Arguments) -> None:
    globs = [glob.text for glob in arguments.values(ArgumentRole.ONLY)]
    only = [glob for glob in globs if not glob.startswith("!")]
    # A later pattern overrides an earlier one, so only the exclusions at the end are certain.
    last = [glob[1:] for glob in itertools.takewhile(lambda one: one.startswith("!"), globs[::-1])]
    names = {option.name for option in arguments.options}
    # A file type brings back hidden files too, such as `.env` for shell scripts.
    shows_dots = names & {"-.", "--hidden", "-t", "--type"}
    skips = Skips(only=only, dotted=not shows_dots, ignored=True)
    if any(name.startswith(_UNSKIPPING) for name in names):
        skips = Skips()
    folders = [_excluded_folder(glob, call.folder) for glob in last]
    skips = evolve(skips, files=last, folders=folders)
    filters = call.piped and arguments.roles[-1] is ArgumentRole.SEARCH
    _search(call, arguments, skips, here=not filters)


def _excluded_folder(glob: str, start: Path | None) -> str:
    """Turn a glob that ripgrep excludes into a pattern for a folder's name or absolute path."""
    name = glob.removeprefix("**/").removesuffix("/**").removesuffix("/")
    is_anchored = "/" in glob.removesuffix("/") and not glob.startswith("**/")
    return str(start / name) if is_anchored and start else name


def git_grep(call: Call, arguments: Arguments) -> None:
    everything = arguments.given(["--no-index", "--no-exclude-standard"])
    skips = Skips(ignored=not everything)
    _search(call, arguments, skips)
    paths = [word for word, role in assign_roles(arguments) if role is ArgumentRole.SEARCH]
    for word in paths:
        if not exists(word.text, call.folder):
            rate_word(call, word, ArgumentRole.REVISION)  # or a pattern, which may match anywhere
            _search_word(call, arguments, Word("."), skips)


def diff(call: Call, arguments: Arguments) -> None:
    rate_operands(call, arguments)
    if any(os.path.isdir(path) for path in call.tally.reads):
        call.tally.uncertain_input("follows links in folders, which may lead anywhere")


def _search(call: Call, arguments: Arguments, skips: Skips, *, here: bool = True) -> None:
    pairs = assign_roles(arguments, here=here and arguments.roles[-1] is not ArgumentRole.READ)
    paths = [word.text for word, role in pairs if role is ArgumentRole.SEARCH]
    unlisted = {option.name for option in arguments.options} - arguments.program.options.keys()
    # What looks like a missing path may be the pattern, after a long option that takes a value.
    if paths and call.folder and any(name.startswith("--") for name in unlisted):
        missing = not any(exists(path, call.folder) for path in paths)
        pairs += [(Word("."), ArgumentRole.SEARCH)] if missing else []
    for word, role in pairs:
        if role is ArgumentRole.SEARCH:
            _search_word(call, arguments, word, skips)
        else:
            rate_word(call, word, role)


def _search_word(call: Call, arguments: Arguments, word: Word, skips: Skips) -> None:
    names_only = any(option.name in _NAMES_ONLY for option in arguments.options)
    rate_search(call, word, evolve(skips, names_only=names_only))
