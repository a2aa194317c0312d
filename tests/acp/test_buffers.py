"""Text that the user hasn't saved."""

import pytest

from tests.acp.editor import FILES, HOLD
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


@pytest.mark.parametrize("by_user", [False, True])
def test_typing_does_not_hide_a_newer_file_unless_the_user_saved_it(start, user, model, by_user):
    user.write("a.py", "x = 1\n")
    editor = start(*UNASKED, offers=FILES).new()
    editor.buffers["a.py"] = "x = 1\n# mine\n"
    model.play(READ, say("Read."))
    editor.prompt("Read it.")

    newer = "x = 1\n# mine\n# more\n" if by_user else "x = 1\n# pulled\n"
    user.write("a.py", newer)
    editor.buffers["a.py"] += "# more\n# and more\n"
    model.play(READ, EDIT, say("Done."))
    editor.prompt("Change x.")
    assert user.read("a.py").decode() == (
        "x = 2\n# mine\n# more\n# and more\n" if by_user else newer
    )


@pytest.mark.parametrize(
    "failure", ["Busy.", pytest.param(HOLD, marks=pytest.mark.slow)], ids=["error", "silence"]
)
def test_unsaved_text_is_not_forgotten_when_the_editor_gives_none(start, user, model, failure):
    user.write("a.py", "x = 1\n")
    editor = start(offers=FILES).new()
    editor.buffers["a.py"] = "x = 1\n\n# mine\n"

    def fail_and_allow():
        editor.failures["fs/read_text_file"] = failure
        return "allow_once"

    editor.choices = [fail_and_allow]
    model.play(READ, EDIT, say("It failed."))
    editor.prompt("Change x.")
    assert (user.read("a.py"), editor.written) == (b"x = 1\n", [])
    assert "didn't give its unsaved text" in model.requests[-1].text


def test_a_byte_order_mark_is_not_unsaved_text(start, user, model):
    user.write("a.py", b"\xef\xbb\xbfx = 1\n")
    editor = start(*UNASKED, offers=FILES).new()
    model.play(READ, EDIT, call("deleteLocalFile", path="a.py"), say("Done."))
    editor.prompt("Change it, then delete it.")
    assert (user.tree(), editor.written) == ({}, [])


def test_a_long_rewrite_keeps_what_is_typed_around_it(start, user, model):
    old, new = ("".join(f"{name}{n} = {n}\n" for n in range(30)) for name in "ab")
    user.write("a.py", f"# top\n\n{old}")
    editor = start(offers=FILES).new()
    editor.buffers["a.py"] = f"# top\n\n{old}\n# mine\n"

    def type_and_allow():
        editor.buffers["a.py"] = f"# é😀\n{editor.buffers['a.py']}# more\n"
        return "allow_once"

    editor.choices = [type_and_allow]
    model.play(READ, call("editLocalFile", path="a.py", old_text=old, new_text=new), say("Done."))
    editor.prompt("Rename them.")
    assert editor.buffers["a.py"] == f"# é😀\n# top\n\n{new}\n# mine\n# more\n"


def test_a_rewind_sees_what_was_typed_after_the_turn(start, user, model):
    user.write("a.py", "x = 1\n")
    editor = start(*UNASKED, offers=FILES).new()
    model.play(READ, EDIT, say("Done."))
    editor.prompt("Change x.")
    editor.buffers["a.py"] = "x = 2\n\n# mine\n"
    editor.prompt("/rewind")
    assert editor.buffers["a.py"] == "x = 1\n\n# mine\n"


def test_typing_does_not_hide_that_the_file_has_lost_a_line(start, user, model):
    user.write("a.py", "x = 1\nold = 0\n")
    editor = start(*UNASKED, offers=FILES).new()
    editor.buffers["a.py"] = "x = 1\nold = 0\n# mine\n"
    model.play(READ, say("Read."))
    editor.prompt("Read it.")
    user.write("a.py", "x = 1\n")
    editor.buffers["a.py"] += "# more\n"
    model.play(READ, EDIT, say("Done."))
    editor.prompt("Change x.")
    assert (user.read("a.py"), editor.written) == (b"x = 1\n", [])
