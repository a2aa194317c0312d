"""A notebook as Jupyter saves it."""

import json

LOAD = "import csv\n\nrows = list(csv.reader(open('sales.csv')))\nprint(len(rows))"
PLOT = "totals = [float(row[1]) for row in rows]\nplot(totals)"


def _code(key, source, *outputs):
    return {
        "cell_type": "code",
        "execution_count": 1,
        "id": key,
        "metadata": {"tags": [key]},
        "outputs": list(outputs),
        "source": source.splitlines(keepends=True),
    }


_PRINTED = {"name": "stdout", "output_type": "stream", "text": [" ".join(map(str, range(400)))]}
_DATA = {"image/png": "iVBORw0KGgo=", "text/plain": ["<Figure>"]}
_CELLS = [
    {"cell_type": "markdown", "id": "title", "metadata": {}, "source": ["# Ventes d'été"]},
    _code("load", LOAD, _PRINTED),
    _code("plot", PLOT, {"data": _DATA, "metadata": {}, "output_type": "display_data"}),
    _code("last", "note = 1"),
]
_NOTEBOOK = {
    "cells": _CELLS,
    "metadata": {"language_info": {"name": "python"}},
    "nbformat": 4,
    "nbformat_minor": 5,
}
SALES = json.dumps(_NOTEBOOK, indent=1, ensure_ascii=False) + "\n"


def cells(data):
    """Each cell's source, and whether it has outputs."""
    found = json.loads(data)["cells"]
    return [("".join(cell["source"]), bool(cell.get("outputs"))) for cell in found]
