"""Other processes write the same file: Perch's own, and other programs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from perch_lsp.workspace import disk
from tests.support.scripted import call

LINES = 48
TEXT = "".join(f"value_{n} = old\n" for n in range(LINES))


def edit(number):
    old = f"value_{number} = old"
    return call("editLocalFile", path="f", old_text=old, new_text=old.replace("old", "new"))


@pytest.mark.slow
def test_four_runs_on_one_file_lose_no_edit_and_one_reject_takes_all_back(user, model):
    user.write("f", TEXT)
    model.play(*map(edit, range(LINES)))
    assert user.command  # started here, since threads would race to start it
    with ThreadPoolExecutor(4) as pool:
        arguments = "run", "--permissions", "take-the-wheel", "Go."
        runs = list(pool.map(lambda _: user.perch(*arguments), range(4)))
    assert [run.stderr for run in runs if run.returncode] == []
    assert user.read("f").decode() == TEXT.replace("old", "new")
    assert "Rejected 48 changes in f." in user.perch("run", "/changes reject").stderr
    assert user.read("f").decode() == TEXT


@pytest.mark.anyio
async def test_what_a_program_appends_while_an_edit_is_written_stays(perch, user, monkeypatch):
    path, write, appends = user.write("f", TEXT), disk._write, ["one\n", "two\n"]

    def write_while_another_appends(*arguments):
        write(*arguments)
        with path.open("a") as file:
            file.write(appends.pop(0) if appends else "")

    monkeypatch.setattr(disk, "_write", write_while_another_appends)
    await perch.new(permissions="take-the-wheel")
    await perch.turn(edit(0))
    assert path.read_text() == TEXT.replace("old", "new", 1) + "one\ntwo\n"
