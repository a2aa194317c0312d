"""Rates cp, mv, ln and dd."""

import os
from collections.abc import Iterator
from pathlib import Path

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import ArgumentRole
from perch_lsp.permissions.shell.searches import rate_search
from perch_lsp.permissions.shell.words import Word
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.names import join_path, real


def copy(call: Call, arguments: Arguments) -> None:
    for source, target in _pairs(call, arguments):
        rate_search(call, source)
        _rate_destination(call, source, target)


def move(call: Call, arguments: Arguments) -> None:
    for source, target in _pairs(call, arguments):
        end = real(_place(call, target))
        # A move out of the workspace counts as a deletion; the sandbox's /tmp doesn't last.
        roots = call.files.roots
        stays = not target.known or (bool(roots.containing(end)) and not roots.in_scratch(end))
        call.files.remove(source, call.folder, call.tally, whole=True, moved=stays)
        _rate_destination(call, source, target)


def link(call: Call, arguments: Arguments) -> None:
    for source, target in _pairs(call, arguments):
        call.files.write(target, call.folder, call.tally)
        if arguments.given(["-s", "--symbolic"]) and not arguments.given(["-r", "--relative"]):
            beside = os.path.join(os.path.dirname(target.text), source.text)
            source = Word(beside, source.known and target.known)
        # A later command on this line could change the source through the new link.
        call.files.write(source, call.folder, call.tally, keeps=True)


def dd(call: Call, arguments: Arguments) -> None:
    for word in arguments.operands:
        key, _, value = word.text.partition("=")
        if key in ("if", "of"):
            check = call.files.read if key == "if" else call.files.write
            check(Word(os.path.expanduser(value), word.known), call.folder, call.tally)


def _place(call: Call, word: Word) -> Path:
    return join_path(word.text, call.folder) or Path("/")


def _pairs(call: Call, arguments: Arguments) -> Iterator[tuple[Word, Word]]:
    """Yield each source with its destination path."""
    named = arguments.values(ArgumentRole.TOUCH)
    words = arguments.operands + named[-1:]
    if not all(word.known for word in words):
        call.tally.escalate(Risk.HIGH, "changes files that Perch can't work out")
    if not words:
        return
    *sources, end = words if len(words) > 1 else [*words, Word(".")]
    is_folder = os.path.isdir(_place(call, end)) or end.text.endswith("/")
    into = is_folder or len(sources) > 1 or bool(named)
    into = into and not arguments.given(["-T", "--no-target-directory"])
    for source in sources:
        name = os.path.basename(source.text.rstrip("/"))
        yield source, Word(os.path.join(end.text, name), end.known) if into else end


def _rate_destination(call: Call, source: Word, target: Word) -> None:
    call.files.write(target, call.folder, call.tally)
    place = join_path(source.text, call.folder) if source.known else None
    if place and os.path.isdir(top := real(place)):
        for member in call.files.members(top):
            below = os.path.relpath(member, top)
            landed = Word(os.path.join(target.text, below), target.known)
            call.files.write(landed, call.folder, call.tally)
