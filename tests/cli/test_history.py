"""`perch-lsp chats` and its subcommands."""

import json

from tests.support.scripted import say


def test_a_chats_whole_life(user, model):
    model.play(say("It rounds twice."))
    user.perch("run", "Why is the total wrong?")
    (chat,) = json.loads(user.perch("chats", "--json", "--limit", "5").stdout)
    key = chat["chatId"]
    assert (
        user.perch("chats", "rename", key, "Totals").stdout == "The chat is now called “Totals”.\n"
    )
    row, snippet = user.perch("chats", "search", "total roun").stdout.splitlines()
    assert (row.split()[::3], snippet) == (
        [key, "Totals"],
        "    Why is the total wrong? It rounds twice.",
    )
    assert user.perch("chats", "export", key).stdout.endswith("## Perch\n\nIt rounds twice.\n")
    assert (
        json.loads(user.perch("chats", "export", key, "--format", "json").stdout)["title"]
        == "Totals"
    )
    assert user.perch("chats", "search", "heron").stdout == ""
    fork = user.perch("chats", "fork", key).stdout.strip()

    refused = user.perch("chats", "delete", key)
    assert (refused.returncode, refused.stderr.endswith("To go ahead, add --yes.\n")) == (2, True)
    assert user.perch("chats", "delete", key, "--yes").stdout.startswith(
        "Deleted the chat “Totals”."
    )
    assert [row.split()[0] for row in user.perch("chats").stdout.splitlines()] == [fork]
    assert user.perch("chats", "export", key).returncode == 2
    report = user.perch("doctor", "--offline").stdout
    assert "kB in the database" in report
    assert "ok    history   1 chat, kept for ever unless you set keep_chats_days\n" in report


def test_resume_after_the_folder_was_renamed(user, model):
    user.perch("run", "First.")
    key = user.perch("chats").stdout.split()[0]
    user.project = user.project.rename(user.folder / "renamed")
    assert user.perch("run", "--resume", key, "Second.").returncode == 0
    assert "First." in model.requests[-1].user_texts
    assert user.perch("chats").stdout.split()[0] == key
