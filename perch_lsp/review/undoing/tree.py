"""The files as they will be after the steps that are planned so far. It blocks, to read them."""

import os
from collections.abc import Mapping
from pathlib import Path

from attrs import Factory, define, evolve, frozen

from perch_lsp.review.undoing.files import FOLDER, PLAIN_MODE, File, read_file
from perch_lsp.types.changes import Document
from perch_lsp.workspace.text import encode


@define(eq=False)
class Slot:
    """What a path holds now, and what it is to hold."""

    path: Path
    on_disk: File | None = None
    now: File | None = None  # differs from `on_disk` if it is a buffer's text
    wanted: File | None = None
    document: Document | None = None  # if it is to be changed through the editor
    entries: list[int] = Factory(list)  # the ids of those that this takes back
    root: Path | None = None  # if it is removed, so are its empty folders below this one


@frozen
class Move:
    source: Path
    destination: Path
    entry: int
    root: Path | None
    is_folder: bool


@frozen
class OpenFile:
    document: Document
    prefers_buffer: bool  # start from the buffer's text, and not from the bytes on the disk


class NameTaken(Exception):
    def __init__(self, by: Path) -> None:
        self.by = by  # the file that is in the way


@define(eq=False)
class Tree:
    _open: Mapping[Path, OpenFile]
    # The moves in order, among the removals that free a name for a move or for a later write.
    rearrangements: list[Move | Slot] = Factory(list)
    moves: list[Move] = Factory(list)  # also those that need no step of their own
    slots: dict[Path, Slot] = Factory(dict)
    _origins: dict[Path, Path | None] = Factory(dict)  # where on the disk a moved path is now
    _children: dict[Path, set[Path]] = Factory(dict)  # of all paths that have had a slot

    def _index(self, path: Path) -> None:
        while path != path.parent and path not in self._children.setdefault(path.parent, set()):
            self._children[path.parent].add(path)
            path = path.parent

    def _below(self, folder: Path) -> list[Path]:
        """Return the paths in a folder that have a slot or were moved, at any depth."""
        found = list(self._children.get(folder, ()))
        for path in found:
            found += self._children.get(path, ())
        return [path for path in found if path in self.slots or path in self._origins]

    def slot(self, path: Path) -> Slot:
        if path not in self.slots:
            self._index(path)
            origin = self._origin(path)
            now = on_disk = read_file(origin) if origin else None
            opened = self._open.get(origin) if origin else None
            if opened and opened.prefers_buffer:
                data = encode(opened.document.text, opened.document.encoding, path.name)
                now = File(data, on_disk.mode if on_disk else PLAIN_MODE)
            self.slots[path] = Slot(path, on_disk, now, now, opened.document if opened else None)
        return self.slots[path]

    def _origin(self, path: Path) -> Path | None:
        for place in (path, *path.parents) if self._origins else ():
            if place in self._origins:
                origin = self._origins[place]
                return origin / path.relative_to(place) if origin else None
        return path

    def _inside(self, folder: Path) -> list[Slot]:
        """Return the slots below a folder, deepest first."""
        origin = self._origin(folder)
        if origin and origin.is_dir() and not origin.is_symlink():
            for top, folders, files in os.walk(origin):
                for name in folders + files:
                    self.slot(folder / Path(top, name).relative_to(origin))
        return [self.slot(path) for path in reversed(self._below(folder))]

    def free(self, path: Path) -> None:
        """Plan to remove early what is at `path`. Raise unless all its files are to go anyway."""
        slot = self.slot(path)
        is_folder = any(file and file.is_folder for file in (slot.now, slot.wanted))
        slots = [*(self._inside(path) if is_folder else ()), slot]
        if staying := [one for one in slots if one.wanted and not one.wanted.is_folder]:
            raise NameTaken(staying[0].path)
        for one in slots:
            if one.now:
                self.rearrangements.append(evolve(one, wanted=None, root=None))
            self.slots[one.path] = Slot(one.path)

    def prepare_parents(self, path: Path) -> None:
        """Plan for the folders that `path` needs. Raise if a file stays in the place of one."""
        for parent in path.parents:
            slot = self.slot(parent)
            if any(file and not file.is_folder for file in (slot.now, slot.wanted)):
                self.free(parent)
                slot = self.slot(parent)
            if slot.now:
                return
            slot.wanted = slot.wanted or FOLDER

    def move(self, move: Move) -> None:
        source, destination = move.source, move.destination
        self.prepare_parents(destination)
        self.free(destination)
        slot, origin = self.slot(source), self._origin(source)
        for path in self._below(destination):
            self._origins.pop(path, None)
            self.slots.pop(path, None)
        for path in [source, *self._below(source)]:
            self._index(new := destination / path.relative_to(source))
            if path in self._origins:
                self._origins[new] = self._origins.pop(path)
            if path in self.slots:
                self.slots[new] = self.slots.pop(path)
                self.slots[new].path = new
        self._origins[destination], self._origins[source] = origin, None
        self.moves.append(move)
        if not slot.now:
            slot.entries.append(move.entry)
            return  # it is yet to be restored, which can be done at the destination
        self.rearrangements.append(move)
        for parent in destination.parents:  # the move makes those that are missing
            if (above := self.slot(parent)).now:
                break
            above.now = above.on_disk = FOLDER
