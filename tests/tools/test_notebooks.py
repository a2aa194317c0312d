import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perch_lsp.types.pending import Selection
from perch_lsp.workspace.diff import hunks, units
from perch_lsp.workspace.notebooks import nbformat
from perch_lsp.workspace.notebooks.cells import Cell, split
from tests.support.harness import bash
from tests.support.notebook import LOAD, PLOT, SALES, cells
from tests.support.scripted import call

NAME = "sales.ipynb"


def edit(old, new):
    return call("editLocalFile", path=NAME, old_text=old, new_text=new)


EDITS = [
    edit("print(len(rows))\n", "print(len(rows) - 1)\n# %% [markdown]\n## Totals\n"),
    edit(f"# %% [code]\n{PLOT}\n", ""),
]
EDITED = [
    ("# Ventes d'été", False),
    (LOAD.replace("(rows))", "(rows) - 1)"), True),
    ("## Totals", False),
    ("note = 1", False),
]


@pytest.fixture
async def wheel(perch, user):
    user.write(NAME, SALES)
    await perch.new(permissions="take-the-wheel")
    return perch


@pytest.mark.anyio
async def test_it_is_read_as_cells_with_short_outputs(wheel):
    told = await wheel.tool("readLocalFile", path=NAME)
    assert told.startswith("1\t# %% [markdown]\n2\t# Ventes d'été\n3\t# %% [code]\n4\timport csv")
    assert "[Saved output of the cell at line 3:]\n0 1 " in told
    assert "[Saved output of the cell at line 8:]\n<Figure> [image/png]" in told
    assert len(told) < 2000


@pytest.mark.anyio
async def test_edits_are_reviewed_by_cell_and_a_reject_brings_the_outputs_back(wheel, user):
    review = wheel.session.review
    await wheel.turn(*EDITS)
    assert cells(user.read(NAME)) == EDITED
    assert json.loads(user.read(NAME))["cells"][1]["metadata"] == {"tags": ["load"]}
    (file,) = await review.listing()
    assert [(hunk.cell, hunk.range.start.line) for hunk in file.hunks] == [(1, 3), (2, 0), (3, 0)]
    await review.reject(Selection(hunk_id=file.hunks[2].hunk_id))
    assert cells(user.read(NAME)) == [*EDITED[:3], (PLOT, True), EDITED[3]]
    await review.reject()
    assert user.read(NAME).decode() == SALES


@pytest.mark.anyio
async def test_a_rewind_keeps_what_the_user_changed_in_another_cell(wheel, user):
    await wheel.turn(*EDITS)
    user.write(NAME, user.read(NAME).replace(b"note = 1", b"note = 2"))
    await wheel.turn(text="/rewind files")
    assert user.read(NAME).decode() == SALES.replace("note = 1", "note = 2")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("old", "cell"), [("note = 1", 3), ("<Figure>", None), ("note = 1\\|python", None)]
)
async def test_a_commands_change_is_reviewed_by_cell_unless_more_has_changed(
    wheel, user, old, cell
):
    await wheel.turn(bash(f"sed -i 's/{old}/new/' {NAME}"))
    assert [hunk.cell for hunk in (await wheel.session.review.listing())[0].hunks] == [cell]
    await wheel.session.review.reject()
    assert user.read(NAME).decode() == SALES


@pytest.mark.anyio
async def test_a_new_one_is_written_as_cells_and_a_broken_one_is_plain_text(wheel, user):
    assert "not as JSON" in await wheel.tool("writeLocalFile", path="new.ipynb", content=SALES)
    await wheel.tool("writeLocalFile", path="new.ipynb", content="# %% [code]\nx\n# %% [code]\nx")
    made = json.loads(user.read("new.ipynb"))
    assert (made["nbformat"], len({cell["id"] for cell in made["cells"]})) == (4, 2)
    await wheel.session.review.reject()
    assert list(user.tree()) == [NAME]
    user.write(NAME, f"<<<<<<< HEAD\n{SALES}")
    await wheel.turn(edit("<<<<<<< HEAD\n", ""))
    assert user.read(NAME).decode() == SALES
    await wheel.session.review.reject()
    assert user.read(NAME).decode() == f"<<<<<<< HEAD\n{SALES}"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("note = 1", "\\ud83d"),
        ("<Figure>", "\\ud83d"),
        ('minor": 5', 'minor": null'),
        ('"last",', "[],"),
    ],
)
async def test_a_malformed_one_is_still_reviewed(wheel, user, old, new):
    user.write(NAME, text := SALES.replace(old, new))
    await wheel.turn(call("readLocalFile", path=NAME), edit("import csv", "import os"))
    assert b"import os" in user.read(NAME)
    await wheel.session.review.reject()
    assert user.read(NAME).decode() == text


@pytest.mark.anyio
@pytest.mark.parametrize("is_edited_again", [False, True])
async def test_hunks_that_lie_in_its_json_as_released_still_go(wheel, user, is_edited_again):
    text = (user.project / NAME).rename(user.project / "sales.txt")
    await wheel.turn(call("editLocalFile", path=text.name, old_text="python", new_text="julia"))
    wheel.session.file_renamed(text, text.rename(user.project / NAME))
    await wheel.turn(*EDITS[:is_edited_again])
    await wheel.session.review.reject()
    assert user.read(NAME).decode() == SALES


def test_unsaved_json_in_an_editor_keeps_both_changes(client, user, model):
    user.write(NAME, SALES)
    client.open(NAME)
    client.type(NAME, mine := SALES.replace("note = 1", "note = 2"))
    client.new(autoEdits=True)
    model.play(*EDITS[:1])
    client.turn()
    assert [source for source, _ in cells(client.text(NAME))][2:] == ["## Totals", PLOT, "note = 2"]
    client.request("perch/changes/reject")
    assert (client.text(NAME), user.read(NAME).decode()) == (mine, SALES)


LINES = ["a", "b = 1", "", "# %% [code]", "\\# %% [raw]", "é\u2028"]
sources = st.lists(st.sampled_from(LINES), max_size=4).map("\n".join)
notebooks = st.lists(st.builds(Cell, st.sampled_from(["code", "markdown"]), sources), max_size=6)


@settings(derandomize=True, deadline=None)
@given(notebooks, notebooks)
def test_any_cells_survive_being_stored_and_edited(old, new):
    before, after = ("".join(cell.text for cell in side) for side in (old, new))
    stored = nbformat.to_json(after, [nbformat.to_json(before, [nbformat.EMPTY])])
    assert split(nbformat.to_text(stored)) == new
    assert len({cell["id"] for cell in json.loads(stored)["cells"]}) == len(new)
    assert hunks.apply(before, units.between(before, after, NAME)) == after
