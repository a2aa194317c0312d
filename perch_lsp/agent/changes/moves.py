"""Finds the files and folders that a command has moved, among those that went and came."""

import functools
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.workspace.git.checkpoints import Difference, FileDelta, FileVersion

_SAMPLE = 5  # files of a folder by which its new place is looked for
_MAX_NAMESAKES = 20  # equal files of one name, such as empty ones, tell little


@frozen
class Moved:
    source: Path
    destination: Path
    members: list[Path]  # the files, at their old paths


def find_moves(
    deltas: Sequence[FileDelta], difference: Difference
) -> tuple[list[Moved], list[FileDelta]]:
    """Return the moves, and what else has changed once they are made."""
    gone = {one.path: one.before for one in deltas if one.before and not one.after}
    new = {one.path: one.after for one in deltas if one.after and not one.before}
    if not (gone and new):
        return [], list(deltas)
    rest = [one for one in deltas if one.before and one.after]
    moves = _folder_moves(gone, new, difference)
    for move in moves:
        for old in move.members:
            path = move.destination / old.relative_to(move.source)
            before, after = gone.pop(old), new.pop(path, None)
            rest += [FileDelta(path, before, after)] if before != after else []
    targets = {move.destination for move in moves}
    sources, destinations = _by_version(gone), _by_version(new)
    for version, (old, *others) in sources.items():
        found = destinations.get(version, [])
        if others or len(found) != 1:
            continue
        (path,) = found
        if not (old in path.parents or path in old.parents) and targets.isdisjoint(path.parents):
            moves.append(Moved(old, path, [old]))
            del gone[old], new[path]
    rest += [FileDelta(path, version, None) for path, version in gone.items()]
    return moves, rest + [FileDelta(path, None, version) for path, version in new.items()]


def _by_version(files: dict[Path, FileVersion]) -> dict[FileVersion, list[Path]]:
    found = defaultdict(list)
    for path, version in files.items():
        found[version].append(path)
    return found


def _folder_moves(
    gone: dict[Path, FileVersion], new: dict[Path, FileVersion], difference: Difference
) -> list[Moved]:
    """Pair each folder that went with a new one that has at least half of its files."""
    if not difference.new_folders:
        return []

    @functools.cache
    def is_gone(folder: Path) -> bool:  # a checkpoint keeps the place of a nested repository
        return folder in difference.gone_folders or not os.path.lexists(folder)

    members, namesakes = defaultdict(list), defaultdict(list)
    for path in gone:
        folder = path.parent
        while is_gone(folder):
            members[folder].append(path)
            folder = folder.parent
    for path, version in new.items():
        namesakes[path.name, version].append(path)
    moves, taken, above_taken = list[Moved](), set[Path](), set[Path]()
    for source in sorted(members, key=lambda folder: len(folder.parts)):
        if not taken.isdisjoint(source.parents) or source in new:
            continue
        files = members[source]
        names = [path.relative_to(source) for path in files]
        step = -(-len(files) // _SAMPLE)
        candidates = {
            twin.parents[len(name.parts) - 1]
            for path, name in zip(files[::step], names[::step], strict=True)
            for twin in namesakes[path.name, gone[path]][:_MAX_NAMESAKES]
            if twin.parts[-len(name.parts) :] == name.parts
        }
        for place in sorted(c for c in candidates if c in difference.new_folders and c not in gone):
            if place in above_taken or not taken.isdisjoint((place, *place.parents)):
                continue
            pairs = zip(files, names, strict=True)
            if 2 * sum(new.get(place / name) == gone[path] for path, name in pairs) >= len(files):
                moves.append(Moved(source, place, files))
                taken.update((source, place))
                above_taken.update((*source.parents, *place.parents))
                break
    return moves
