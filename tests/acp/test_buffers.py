"""Text that the user hasn't saved."""

import pytest

from tests.acp.editor import FILES
from tests.support.scripted import call, say

READ = call("readLocalFile", path="a.py")
EDIT = call("editLocalFile", path="a.py", old_text="x = 1", new_text="x = 2")
UNASKED = ("--permissions", "take-the-wheel")


@pytest.mark.parametrize("saves", [True, False])
def test_an_edit_keeps_unsaved_text_and_what_is_typed_at_the_prompt(start, user, model, saves):
    user.write("a.py", "x = 1\n")
    editor = start(offers=FILES).new()
    editor.buffers["a.py"], editor.saves = "x = 1\n\n# mine\n", saves

    def type_and_allow():
        editor.buffers["a.py"] += "# more\n"
        return "allow_once"

    editor.choices = [type_and_allow]
    model.play(READ, EDIT, say("Done."))
    editor.prompt("Change x.")
    assert "# mine" in model.requests[1].text
    assert editor.buffers["a.py"] == "x = 2\n\n# mine\n# more\n"
    assert user.read("a.py").decode() == (editor.buffers["a.py"] if saves else "x = 1\n")
    assert ("not yet saved" in model.requests[-1].text) is not saves


def test_a_saved_file_is_written_exactly_and_a_stale_buffer_is_not_believed(start, user, model):
    user.write("a.py", b"x = 1\r\ny = 1\r\n")
    editor = start(*UNASKED, offers=FILES).new()
    editor.buffers["a.py"] = "x = 1\ny = 1\n"  # and it never reloads
    second = call("editLocalFile", path="a.py", old_text="y = 1", new_text="y = 2")
    model.play(READ, EDIT, second, say("Done."))
    editor.prompt("Change both.")
    assert (user.read("a.py"), editor.written) == (b"x = 2\r\ny = 2\r\n", [])


def test_unsaved_text_stops_a_delete_and_an_edit_over_a_newer_file(start, user, model):
    user.write("a.py", "x = 1\n")
    editor = start(*UNASKED, offers=FILES).new()
    editor.buffers["a.py"] = "x = 1\n# mine\n"
    model.play(call("deleteLocalFile", path="a.py"), READ, say("It is unsaved."))
    editor.prompt("Delete it.")
    assert "a.py has unsaved text in the editor" in model.requests[1].text

    user.write("a.py", "x = 1\n# pulled\n")
    model.play(EDIT, say("It is in conflict."))
    editor.prompt("Change x.")
    assert (user.read("a.py"), editor.written) == (b"x = 1\n# pulled\n", [])
