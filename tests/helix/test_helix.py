import tomllib

from tests.support.scripted import call, say

CART = 'def total(items):\n    return sum(items) + tax\n\n\ndef name():\n    return "cart"\n'


def edit(path, old, new):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


def test_from_a_diagnostic_to_a_plan_an_edit_a_rejected_hunk_and_its_undo(helix, user, model):
    user.write("cart.py", CART)
    model.play(
        call("propose_plan", title="Drop the tax", steps=["Edit total"]),
        [edit("cart.py", " + tax", " * 1.2"), edit("cart.py", '"cart"', '"basket"')],
        say("The tax is a factor now."),
        say("The tax is a factor now."),
    )
    helix.start("cart.py")
    helix.see("●")  # from ruff, which the configuration has kept
    helix.type("]d")
    helix.act("Plan with Perch: fix Undefined name `tax`")
    helix.see("### Plan: Drop the tax")
    helix.act("Approve, and apply edits from here on")
    helix.see("Perch: The tax is a factor now.")
    assert "Undefined name `tax`" in model.requests[0].text

    helix.press("C-w", "h")
    helix.press("C-w", "o")
    helix.miss("chat.md")
    helix.type("6gg")
    helix.see('Perch replaced: return "cart"')
    helix.act("Perch: Reject this hunk")
    helix.miss('"basket"')
    helix.command("write")
    helix.until(lambda: user.read("cart.py").decode() == CART.replace("+ tax", "* 1.2"))
    helix.type("u")
    helix.see('return "basket"')
    helix.see('Perch replaced: return "cart"')


def test_a_command_waits_for_saves_and_a_draft_outlives_the_editor(helix, user, model):
    # Helix never announces a buffer of the second kind.
    user.write("a.py", "one = 1\n")
    user.write("notes.unknown", "first\r\nlast\r\n")
    model.play(
        [edit("a.py", "1", "2"), edit("notes.unknown", "first\n", "first\nmiddle\n")],
        call("bash", command="cat a.py notes.unknown"),
        say("Both are there."),
    )
    helix.start("a.py")
    helix.command('lsp-workspace-command perch.send "/permissions take-the-wheel"')
    helix.see("Permissions: Take the Wheel")
    helix.type("iChange both")
    helix.escape()
    helix.act("Perch: Send")
    helix.see("Perch: Save a.py, notes.unknown: a command is waiting")
    assert (len(model.requests), user.read("a.py")) == (2, b"one = 1\n")
    helix.command("write-all")
    helix.see("Perch: Both are there.")
    assert "one = 2\nfirst" in model.requests[2].results[-1]
    assert "unsaved" not in model.requests[2].results[-1]
    assert user.read("notes.unknown") == b"first\r\nmiddle\r\nlast\r\n"

    helix.type("iNot sent yet")
    helix.escape()
    helix.command("quit-all!")
    (chat,) = user.perch_home.glob("documents/*/chat.md")
    helix.until(lambda: chat.read_text().endswith("## Your next message\nNot sent yet\n"))


def test_the_configuration_keeps_the_usual_language_servers(helix):
    file = helix.config / "languages.toml"
    names = [language["name"] for language in tomllib.loads(file.read_text())["language"]]
    configured = {name: helix.servers(name) for name in names}
    file.unlink()
    assert configured == {name: [*helix.servers(name), "perch"] for name in names}
    assert "ruff" in configured["python"]
