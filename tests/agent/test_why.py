"""Which request a line comes from."""

import json

import pytest

from tests.support.actions import execute, offered, span
from tests.support.harness import bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio

USERS = "import os\n\n\ndef load(path):\n    return open(path).read()\n"
ADDED = "\n\ndef save(path, text):\n    check(path)\n    open(path, 'w').write(text)\n"


def edit(old, new, path="a.py"):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


@pytest.fixture
async def written(perch, user):
    user.write("a.py", USERS)
    user.commit()
    await perch.new(permissions="take-the-wheel")
    await perch.turn(edit(".read()\n", ".read()\n" + ADDED), text="Add save.")


async def credited(perch, name="a.py"):
    """The lines with text that are Perch's, each with its request."""
    path, found = perch.user.project / name, {}
    for number, line in enumerate(path.read_text().splitlines()):
        origin = await perch.session.line_history.why(path, number)
        if origin.chat_id and line.strip():
            found[line.strip()] = origin.request
    return found


SAVE = dict.fromkeys(filter(None, map(str.strip, ADDED.splitlines())), "Add save.")


async def test_it_holds_after_edits_commits_reformatting_and_renames(
    perch, user, written, monkeypatch
):
    monkeypatch.setattr("perch_lsp.workspace.git.history._FOLLOW_SECONDS", 60)  # for a busy machine
    await perch.turn(edit("check(path)", "verify(path)"), text="Verify instead.")
    user.commit()
    text = user.read("a.py").decode().replace("    ", "\t").replace("'w'", "'wt'")
    user.write("a.py", "# mine\n" + text + "print('mine')\n")
    user.commit()
    user.git("mv", "a.py", "b.py")
    user.commit()
    await perch.turn(call("moveLocalFile", source="b.py", destination="lib/c.py"))
    expected = {"def save(path, text):": "Add save.", "verify(path)": "Verify instead."}
    assert await credited(perch, "lib/c.py") == expected


async def test_lines_that_perch_only_moved_or_indented_stay_the_users(perch, user, written):
    load = "def load(path):\n    return open(path).read()\n"
    indented = "class Files:\n    def load(path):\n        return open(path).read()\n"
    await perch.turn(edit(load, indented), text="Make a class.")
    assert await credited(perch) == SAVE | {"class Files:": "Make a class."}
    create = call("writeLocalFile", path="b.py", content="import re\n" + indented)
    await perch.turn([create, edit(indented, "")], text="Split it.")
    assert await credited(perch, "b.py") == {
        "import re": "Split it.",
        "class Files:": "Make a class.",
    }
    await perch.turn(call("copyLocalFile", source="b.py", destination="c.py"))
    await perch.turn(bash("cp b.py d.py; mv a.py e.py"))
    assert await credited(perch, "c.py") == {}
    assert "def load(path):" not in await credited(perch, "d.py")
    assert "import os" not in await credited(perch, "e.py")


async def test_a_line_that_the_user_writes_again_after_a_reject_is_theirs(perch, user, written):
    await perch.session.review.reject()
    await perch.session.review.undo_reject()
    await perch.session.review.accept()
    assert await credited(perch) == SAVE
    await perch.turn(edit("import os\n", "import os\nimport pathlib\n"))
    await perch.session.review.reject()
    user.write("a.py", "import os\nimport pathlib\n" + USERS[10:] + ADDED)
    await perch.session.review.accept()
    assert await credited(perch) == SAVE


async def test_a_rewind_gives_the_line_back_to_its_earlier_writer(perch, written):
    await perch.turn(edit("check(path)", "verify(path)"), text="Verify instead.")
    await perch.turn(text="/rewind")
    assert await credited(perch) == SAVE


async def test_a_bracket_in_the_users_rewrite_is_not_perchs(perch, user, written):
    await perch.turn(call("writeLocalFile", path="b.js", content="if (a) {\n  first();\n}\n"))
    user.write("b.js", "while (b) {\n  second();\n}\n")
    assert await credited(perch, "b.js") == {}


async def test_a_commands_line_names_its_turn(perch, written):
    await perch.turn(bash("sed -i 's/import os/import sys/' a.py"), text="Use sys.")
    assert await credited(perch) == SAVE | {"import sys": "Use sys."}


def test_the_command_and_the_code_action(client, user, model):
    user.write("a.py", USERS)
    client.open("a.py")
    title = "Perch: Why is this line here?"
    assert title not in offered(client, client.uri("a.py"))
    client.new(autoEdits=True)
    model.play(edit(".read()\n", ".read()\n" + ADDED))
    turn = client.turn("Add save.")
    assert title not in offered(client, client.uri("a.py"), triggerKind=2)
    origin = execute(client, offered(client, client.uri("a.py"), span(7))[title])
    facts = {
        "chatId": client.chat_id,
        "turnId": turn["id"],
        "request": "Add save.",
        "model": "lab/main",
    }
    assert facts.items() <= origin.items()
    assert json.loads(user.perch("why", "a.py:8", "--json").stdout) == origin
    assert user.perch("why", "a.py:8").stdout == origin["text"] + "\n"
    assert user.perch("why", "a.py:1").stdout == "a.py:1 isn't Perch's.\n"
    for wrong in ("a.py", "a.py:0", "a.py:99", "absent.py:1"):
        assert user.perch("why", wrong).returncode == 2


async def test_the_users_lines_stay_theirs_when_they_are_put_back(perch, user, written):
    await perch.turn(edit("    return open(path).read()\n", "    pass\n"), text="Empty it.")
    await perch.turn(edit("    pass\n", "    return open(path).read()\n"), text="Put it back.")
    assert await credited(perch) == SAVE
    await perch.turn(edit("import os\n", ""))
    await perch.turn(bash("git show HEAD:a.py > a.py"))
    assert await credited(perch) == {}


async def test_short_lines_stay_the_users_when_they_move_to_another_file(perch, user, written):
    mine = "def positive(x):\n    if x:\n        return x\n    else:\n        return 0\n"
    user.write("m.py", "import re\n" + mine)
    await perch.turn([call("writeLocalFile", path="n.py", content=mine), edit(mine, "", "m.py")])
    assert await credited(perch, "n.py") == {}
