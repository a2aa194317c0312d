"""/review, its findings as diagnostics, and /diff and /commit."""

import json

import pytest

from tests.support.actions import offered, run, span
from tests.support.scripted import call, error, hold, say

BASE = "".join(f"def step_{n}(items):\n    return items\n\n\n" for n in range(10))
BUG = "def mean(items):\n    return sum(items) / len(items)\n"
FIXED = "def mean(items):\n    return sum(items) / max(len(items), 1)\n"
APPLY, DISMISS = "Perch: Apply the fix for: No items.", "Perch: Dismiss: No items."


def finding(line=42, **more):
    fix = {"old_text": "len(items)", "new_text": "max(len(items), 1)"}
    return call(
        "report_finding", **{"path": "a.py", "line": line, "message": "No items."} | fix | more
    )


@pytest.fixture
def project(user):
    user.write("a.py", BASE)
    user.commit()
    user.write("a.py", BASE + BUG)
    user.git("config", "user.name", "Tester")
    user.git("config", "user.email", "tester@example.com")


pytestmark = pytest.mark.usefixtures("project")


def lines_shown(client, expected):
    def shown():
        sent = client.sent("textDocument/publishDiagnostics")
        return sent and [d["range"]["start"]["line"] for d in sent[-1]["params"]["diagnostics"]]

    client.until(lambda: shown() == expected and client.sent("textDocument/publishDiagnostics"))


def cards_closed(client):
    return [one.get("closed") for one in client.items("finding")]


def test_a_finding_follows_typing_and_its_fix_still_applies(client, user, model):
    user.configure('subagent_model = "lab/small"\n' + model.config())
    client.open("a.py")
    client.turn("Earlier words.")
    model.play(held := hold(finding(severity="error")), say("One problem."))
    turn = client.send("/review")
    assert held.reached.wait(30)
    client.type("a.py", "# during\n" + BASE + BUG)
    client.request("perch/chat/list")  # so that the typing arrives before the model's reply
    held.release()
    client.ended(turn)
    request = model.requests[1]
    assert request.model == "small"
    assert "42\t+    return sum(items) / len(items)" in request.text
    assert "Earlier words." not in request.text
    assert [(one["path"], one["line"]) for one in client.items("finding")] == [("a.py", 43)]
    lines_shown(client, [42])

    typed = "# one\n# two\n# during\n" + BASE + BUG
    client.type("a.py", typed)
    lines_shown(client, [44])
    action = offered(client, client.uri("a.py"), span(44))[APPLY]
    assert (action["kind"], action["isPreferred"]) == ("quickfix", True)
    assert client.apply_edit(action) == {"applied": True}
    assert client.text("a.py") == typed.replace(BUG, FIXED)
    lines_shown(client, [])
    client.until(lambda: cards_closed(client) == ["Fixed"])
    client.type("a.py", typed)  # an undo
    lines_shown(client, [44])
    client.until(lambda: cards_closed(client) == [None])

    client.turn("Fix number 1.")
    assert "1. a.py:43: No items." in model.requests[-1].text


def test_the_cards_of_an_earlier_review_are_closed(client, user, model):
    model.play(
        [finding(), finding(1, old_text=None, new_text=None)], say("Two."), finding(41), say("One.")
    )
    client.turn("/review")
    assert cards_closed(client) == [None, None]
    user.write("a.py", BASE.partition("\n")[2] + BUG)
    client.until(lambda: cards_closed(client) == [None, "Its line was removed"])
    client.turn("/review")
    gone = "Dismissed, or replaced by a later review"
    assert cards_closed(client) == [gone, "Its line was removed", None]
    client.request("perch/chat/close", chatId=client.chat_id)
    user.write("a.py", BASE.partition("\n")[2] + FIXED)
    items = client.request("perch/chat/load", chatId=client.chat_id)["items"]
    assert [one.get("closed") for one in items if one["kind"] == "finding"][::2] == [gone, "Fixed"]


def test_a_cards_state_is_stored_and_a_fork_shares_its_finding(client, model):
    def loaded(chat):
        items = client.request("perch/chat/load", chatId=chat)["items"]
        return [one.get("closed") for one in items if one["kind"] == "finding"]

    client.open("a.py")
    model.play(finding(), say("One."), say("None."))
    client.turn("/review")
    first = client.chat_id
    assert loaded(client.request("perch/chat/fork", chatId=first)["chatId"]) == [None]
    client.type("a.py", BASE + FIXED)
    client.until(lambda: cards_closed(client) == ["Fixed"])
    client.request("perch/chat/close", chatId=first)
    client.new()
    client.turn("/review")
    assert loaded(first) == ["Fixed"]


def test_a_fix_that_no_longer_fits_gives_way_to_an_inline_edit(client, model):
    client.open("a.py")
    model.play(finding())
    client.turn("/review")
    client.type("a.py", BASE + BUG.replace("sum(", "total("))
    assert list(offered(client, client.uri("a.py"), span(41))) == [
        "Fix with Perch: No items.",
        DISMISS,
    ]


def test_the_reviewer_changes_nothing_even_when_nothing_asks(client, user, model):
    client.new(permissions="take-the-wheel")
    patch = "*** Begin Patch\n*** Delete File: a.py\n*** End Patch"
    write = call("writeLocalFile", path="b.py", content="x")
    model.play(write, call("apply_patch", patch=patch), call("bash", command="touch c.py"))
    client.turn("/review")
    assert list(user.tree()) == ["a.py"]
    assert len(model.requests) == 4
    assert {"grep", "report_finding"} <= set(model.requests[0].tools)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        ({"line": 900}, "has 42 lines"),
        ({"path": "absent.py"}, "no text file"),
        ({"old_text": "absent"}, "report it again"),
        ({"old_text": None}, "needs both"),
        ({"message": " "}, "empty"),
    ],
)
def test_a_wrong_finding_is_sent_back(client, model, wrong, told):
    model.play(finding(**wrong))
    client.turn("/review")
    assert told in model.requests[-1].results[-1]
    assert client.items("finding") == []


def test_findings_from_the_terminal_reach_the_editor_and_a_dismissal_the_learner(
    connect, user, model
):
    model.play(finding(), say("One problem."))
    done = user.perch("run", "/review")
    assert (done.returncode, done.stdout) == (0, "a.py:42: warning: No items. [1]\n")
    model.play(finding(), say("One problem."))
    updates = map(json.loads, user.perch("run", "--json", "/review").stdout.splitlines())
    (update,) = [one for one in updates if one["item"]["kind"] == "finding"]
    assert (update["item"]["path"], update["item"]["line"]) == ("a.py", 42)

    client = connect().initialize()
    client.open("a.py")
    lines_shown(client, [41])
    (argument,) = offered(client, client.uri("a.py"), span(41))[DISMISS]["arguments"]
    run(client, "perch.dismiss", argument | {"reason": "Callers never pass an empty list."})
    lines_shown(client, [])
    client.chat_id = update["chatId"]
    client.turn("/learn")
    assert "dismissed a code review's finding in a.py: No items." in model.requests[-1].text
    assert "User: Callers never pass an empty list." in model.requests[-1].text


def test_a_failed_review_keeps_the_last_findings(client, model):
    model.play(finding(), say("One."), error(401))
    client.turn("/review")
    assert client.turn("/review")["stopReason"] == "error"
    client.turn("/dismiss 1 It is fine.")
    assert client.texts("notice")[-1] == "Dismissed finding 1, in a.py."
    assert client.turn("/dismiss 1")["stopReason"] == "error"


def shown(client, command):
    assert client.turn(command)["stopReason"] == "done", client.texts("notice")
    return [line for line in client.texts("message")[-1].split("\n") if line.startswith("===")]


def test_what_each_base_means(client, user):
    user.git("switch", "-qc", "feature")
    user.commit()
    user.git("mv", "a.py", "b.py")
    user.commit()
    user.write("new.py", "x\n")
    assert shown(client, "/diff") == ["=== new.py (new)"]
    assert shown(client, "/diff HEAD") == ["=== b.py (was a.py)"]
    assert shown(client, "/diff HEAD~1") == ["=== a.py"]
    assert shown(client, "/diff HEAD~2") == ["=== a.py (new)"]
    assert shown(client, "/diff main") == ["=== b.py (was a.py)", "=== new.py (new)"]
    assert shown(client, "/diff main..HEAD~1") == ["=== a.py"]
    user.git("switch", "-q", "main")
    assert shown(client, "/diff feature") == ["=== b.py (was a.py)"]
    for wrong in ("nope", "--output=x", "a b"):
        assert client.turn(f"/diff {wrong}")["stopReason"] == "error"


def test_a_diff_has_unsaved_text_but_no_secret_and_no_ignored_file(client, user, model):
    (user.home / "ignored").write_text("*.swp\n")
    (user.home / ".gitconfig").write_text("[core]\nexcludesFile = ~/ignored\n")
    for name, text in {".env": "KEY=swordfish\n", "a.swp": "x", "logo.png": b"\0"}.items():
        user.write(name, text)
    client.open("a.py", BASE + BUG + "# unsaved\n")
    client.turn("Is @diff right?")
    text = model.requests[0].user_texts[-1]
    assert "+# unsaved" in text
    assert "Left out: .env (may hold secrets), logo.png (not text)." in text
    assert "swordfish" not in text


def test_outside_git_the_pending_changes_stand_in(client, user, model):
    (user.project / ".git").rename(user.home / "git")
    assert client.turn("/review")["stopReason"] == "error"
    assert "not in a git repository" in client.texts("notice")[-1]
    client.new(autoEdits=True)
    model.play(call("editLocalFile", path="a.py", old_text=BUG, new_text=FIXED))
    client.turn()
    assert shown(client, "/diff") == ["=== a.py"]


@pytest.mark.parametrize(
    ("answer", "subject"), [("Commit", "Add mean"), ("It's mine", "It's mine"), ("Cancel", "Work")]
)
def test_commit_asks_about_the_models_message_and_leaves_secrets_out(
    client, user, model, answer, subject
):
    user.write(".env", "KEY=swordfish\n")
    model.play(say("Add mean"))
    client.answers += [{"answer": answer}, {"answer": "It is the message"}]
    assert client.turn("/commit")["stopReason"] == "done"
    assert "+def mean" in model.requests[0].text
    assert user.git("log", "-1", "--format=%s").strip() == subject
    assert user.git("status", "--porcelain") == " M a.py\n" * (answer == "Cancel") + "?? .env\n"


def test_commit_takes_only_what_is_staged_and_reports_a_failed_hook(client, user, model):
    user.write("b.py", "x\n")
    user.git("add", "b.py")
    user.write(".git/hooks/pre-commit", "#!/bin/sh\necho not today; exit 1\n").chmod(0o755)
    assert client.turn("/commit Add b")["stopReason"] == "error"
    assert "not today" in client.items("toolCall")[-1]["text"]
    (user.project / ".git/hooks/pre-commit").unlink()
    client.turn("/commit Add b")
    assert (user.git("status", "--porcelain"), model.requests) == (" M a.py\n", [])


def test_a_teams_own_command_of_that_name_keeps_it(client, user, model):
    assert shown(client, "/perch:diff") == ["=== a.py"]
    user.write(".claude/commands/diff.md", "Explain the changes.")
    client.turn("/diff")
    assert "Explain the changes." in model.requests[0].text
    assert "/diff is yours. Perch's own is /perch:diff." in client.texts("notice")
    assert "=== a.py" in shown(client, "/perch:diff")


def test_a_secret_that_is_deleted_or_renamed_stays_out_of_a_diff(client, user):
    settings = "".join(f"setting_{n}: {n}\n" for n in range(20))
    user.write("server.key", "-----BEGIN PRIVATE KEY-----\nswordfish\n")
    user.write("secrets.yaml", settings + "password: swordfish\n")
    user.write("private.yaml", settings.upper() + "plan: swordfish\n")
    user.write(".perchignore", "private.yaml\n")
    user.commit()
    user.git("rm", "-q", "server.key", "secrets.yaml", "private.yaml")
    user.write("settings.yaml", settings)
    user.write("public.yaml", settings.upper())
    user.write("a.py", BASE)
    user.commit()
    assert shown(client, "/diff HEAD") == ["=== a.py"]
    assert "swordfish" not in client.texts("message")[-1]


def test_a_commits_message_is_drafted_from_what_is_staged(client, user, model):
    user.git("add", "a.py")
    user.write("a.py", BASE + BUG + "# not staged\n")
    client.answers.append({"answer": "Cancel"})
    client.turn("/commit")
    assert "+def mean" in model.requests[0].text
    assert "not staged" not in model.requests[0].text


def test_commit_is_refused_beside_a_command(client):
    client.send("!sleep 600")
    client.send("/commit")
    assert client.texts("notice")[-1].startswith("Another command is running.")
    client.request("perch/chat/cancel", chatId=client.chat_id)


def test_only_its_own_fix_clears_a_finding(client, model):
    client.open("a.py")
    old = "    return sum(items) / len(items)\n"
    model.play(finding(line=41, old_text=old, new_text=old.lstrip()))
    client.turn("/review")
    client.type("a.py", old.lstrip() + BASE + BUG)
    lines_shown(client, [41])
    client.type("a.py", BASE + BUG.replace(old, old.lstrip()))
    lines_shown(client, [])


@pytest.mark.parametrize(("answer", "text"), [("Save it", FIXED), ("Commit without it", BUG)])
def test_commit_offers_to_save_a_fix_and_drafts_from_what_it_commits(
    client, user, model, answer, text
):
    client.open("a.py", BASE + FIXED)
    model.play(say("A long subject"), say("Short"))
    words = answer, "make it shorter", "It says how to rewrite the draft", "Commit"
    client.answers += [{"answer": one} for one in words]
    client.turn("/commit")
    assert user.git("show", "HEAD:a.py") == BASE + text
    assert text.splitlines()[1] in model.requests[0].text
    assert "Draft: A long subject\nUser: make it shorter" in model.requests[1].text
    assert user.git("log", "-1", "--format=%s").strip() == "Short"
