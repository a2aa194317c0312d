"""Converts between a notebook's JSON and its text, and keeps all that the text doesn't show."""

import hashlib
import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

from perch_lsp.workspace.notebooks import cells
from perch_lsp.workspace.notebooks.cells import Cell

_Json = dict[str, Any]
EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_SURROGATE = re.compile("[\ud800-\udfff]")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def _load(stored: str) -> _Json | None:
    try:
        notebook = json.loads(stored)
        is_valid = isinstance(notebook["cells"], list) and all(map(_is_cell, notebook["cells"]))
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return notebook if is_valid and isinstance(notebook.get("nbformat_minor", 0), int) else None


def _is_cell(stored: _Json) -> bool:
    cell = _cell(stored)
    is_text = _SURROGATE.search(cell.source) is None
    return (
        is_text
        and cell.kind in ("code", "markdown", "raw")
        and isinstance(stored.get("id", ""), str)
    )


def _cell(stored: _Json) -> Cell:
    return Cell(stored["cell_type"], re.sub(r"\r\n?", "\n", "".join(stored["source"])))


def to_text(stored: str) -> str | None:
    """Return the text of the cells, or None if this is not a notebook."""
    notebook = _load(stored)
    return None if notebook is None else "".join(_cell(one).text for one in notebook["cells"])


def to_json(text: str, versions: Sequence[str]) -> str:
    """Put the cells of `text` into the first of these versions of a notebook.

    A cell keeps its id, metadata and outputs. One that comes back gets them from any version.
    """
    notebook, *earlier = filter(None, map(_load, versions))
    present = notebook["cells"]
    old, new = list(map(_cell, present)), cells.split(text)
    if old == new:
        return versions[0]
    origins = cells.origins(old, new)
    unchanged = {n for at, n in origins.items() if old[n] == new[at]}
    spare = [one for n, one in enumerate(present) if n not in unchanged]
    spare += [one for version in earlier for one in version["cells"]]
    has_ids = notebook.get("nbformat_minor", 0) >= 5
    result, ids = [], {present[n].get("id") for n in unchanged}
    for at, cell in enumerate(new):
        origin = present[origins[at]] if at in origins else None
        if origins.get(at) not in unchanged:
            twin = next((one for one in spare if _cell(one) == cell), None)
            if twin and not (origin and "id" in origin and origin["id"] == twin.get("id")):
                origin = twin
            origin = _with_source(origin, cell)
            if has_ids and origin.get("id") in {None, *ids}:
                origin = dict(sorted((origin | {"id": _new_id(cell, ids)}).items()))
            ids.add(origin.get("id"))
        result.append(origin)
    return _dump(notebook | {"cells": result}, like=versions[0])


def _with_source(origin: _Json | None, cell: Cell) -> _Json:
    if origin and _cell(origin) == cell:
        return origin
    source = re.findall(r"[^\n]*\n|[^\n]+", cell.source)
    if origin and origin["cell_type"] == cell.kind:
        return origin | {"source": source if isinstance(origin["source"], list) else cell.source}
    results: _Json = {"execution_count": None, "outputs": []} if cell.kind == "code" else {}
    return dict(
        sorted({"cell_type": cell.kind, "metadata": {}, "source": source, **results}.items())
    )


def _new_id(cell: Cell, taken: set[str | None]) -> str:
    """Return an id that is the same each time, since the journal and the file must be equal."""
    seed = f"{len(taken)}{cell.text}".encode(errors="replace")
    while (found := hashlib.sha256(seed).hexdigest()[:8]) in taken:
        seed += b"."
    return found


def _dump(notebook: _Json, like: str) -> str:
    indent = re.match(r"\s*\{\r?\n([ \t]+)", like)
    is_escaped = like.isascii() and re.search(r"\\u(?!00[01])", like) is not None
    text = json.dumps(notebook, indent=indent[1] if indent else None, ensure_ascii=is_escaped)
    text = _SURROGATE.sub(lambda lone: json.dumps(lone[0])[1:-1], text)
    text += "\n" if like.endswith("\n") else ""
    return text.replace("\n", "\r\n") if "\r\n" in like else text


def outputs(text: str, stored: str) -> dict[int, str]:
    """Return the stored output of each cell of `text` that has any, by the cell's index."""
    present = (_load(stored) or {"cells": []})["cells"]
    origins = cells.origins(list(map(_cell, present)), cells.split(text))
    found = {at: present[n].get("outputs") or () for at, n in origins.items()}
    return {at: "\n".join(map(_describe, some)) for at, some in found.items() if some}


def _describe(output: Any) -> str:
    try:
        data = output.get("data", {})
        if "ename" in output:
            text = "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
        else:
            text = "".join(output.get("text") or data.get("text/plain", ""))
        others = [f"[{kind}]" for kind in data if kind != "text/plain"]
    except (AttributeError, LookupError, TypeError):
        return "[unreadable output]"
    return " ".join([_SURROGATE.sub("?", _COLOURS.sub("", text)).rstrip("\n"), *others]).lstrip(" ")


def differ_only_in_cells(one: str, other: str) -> bool:
    """Whether the text shows all differences: no output or metadata is new or changed."""
    old, new = (_load(stored) or {"cells": []} for stored in (one, other))
    origins = cells.origins(list(map(_cell, old["cells"])), list(map(_cell, new["cells"])))

    def is_explained(at: int, cell: _Json) -> bool:
        if at not in origins:
            return not cell.get("outputs")
        return bool(cell | {"source": ""} == old["cells"][origins[at]] | {"source": ""})

    has_same_rest = old | {"cells": []} == new | {"cells": []}
    return has_same_rest and all(itertools.starmap(is_explained, enumerate(new["cells"])))
