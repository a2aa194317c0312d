import pytest

from tests.support.actions import execute, offered, run, span
from tests.support.client import RpcError
from tests.support.scripted import call

ON_A_SELECTION = [
    "Plan with Perch: change this selection",
    "Perch: Explain this selection",
    "Perch: Write tests for this selection",
    "Perch: Add to chat",
]


def both(*subjects):
    return [f"Perch: {verb} {what}" for what in subjects for verb in ("Accept", "Reject")]


def test_actions_are_offered_only_where_they_apply(client, model):
    lines = ["code", "x = 1  # TODO: more", " * FIXME soon", "TODO = []", "e\u0301👩‍💻🇫🇷\r", ""]
    client.open("f", "\n".join(lines))
    uri = client.uri("f")
    cases = [
        (span(0), []),
        (span(0, column=2), ON_A_SELECTION),
        (span(1), ["Plan with Perch: do this TODO"]),
        (span(2), ["Plan with Perch: do this FIXME"]),
        (span(3), []),
        # Helix's cursor: on a letter, a newline, an accent, a joined emoji, a flag and a CRLF.
        (span(0, column=1), []),
        (span(0, 1, start=4), []),
        (span(4, column=2), []),
        (span(4, start=2, column=7), []),
        (span(4, start=7, column=11), []),
        (span(4, 5, start=11), []),
    ]
    assert [(where, list(offered(client, uri, where))) for where, _ in cases] == cases
    assert offered(client, "untitled:1", span(0, 3)) == {}

    problems = [
        {"range": span(0), "message": "undefined\nname", "source": "lint"},
        {"range": span(0), "message": "Perch replaced: x", "source": "perch"},
    ]
    fix = ["Fix with Perch: undefined name", "Plan with Perch: fix undefined name"]
    for only, expected in [
        ("", fix + ON_A_SELECTION),
        ("quickfix", fix),
        ("refactor", ON_A_SELECTION),
        ("refactor.extract", []),
        ("source", []),
    ]:
        assert list(offered(client, uri, span(0, 1), diagnostics=problems, only=[only])) == expected
    assert model.requests == []


def test_each_action_on_code_starts_its_own_chat(client, model):
    client.open("f", "# TODO: count them\nitems = []\n")
    actions = offered(client, client.uri("f"), span(0, 2))
    for title, mode, wish in [
        ("Plan with Perch: do this TODO", "plan", "remove the comment: TODO: count them"),
        ("Perch: Explain this selection", "ask", "Explain this code."),
        ("Perch: Write tests for this selection", "agents", "Write tests"),
    ]:
        chat = execute(client, actions[title])["chatId"]
        client.until(
            lambda chat=chat: any(
                update["chatId"] == chat and "stopReason" in update["item"]
                for update in client.updates
            )
        )
        assert client.request("perch/chat/load", chatId=chat)["settings"]["mode"] == mode
        assert wish in model.requests[-1].text
        assert "1\t# TODO: count them" in model.requests[-1].text
    for command, arguments in [("perch.send", ["Hi"]), ("perch.nope", []), ("perch.ask", [7])]:
        with pytest.raises(RpcError) as refusal:
            run(client, command, *arguments)
        assert refusal.value.code == -32602


def test_a_waiting_prompt_can_be_answered_once(client, user, model):
    model.play(call("bash", command="touch m"))
    turn = client.send()
    client.until(lambda: client.sent("perch/permission/request"))
    actions = offered(client, client.uri("f"))
    execute(client, actions["Perch: Allow (Run touch m)"])
    with pytest.raises(RpcError, match="no longer waiting"):
        execute(client, actions["Perch: Reject (Run touch m)"])
    client.ended(turn)
    assert (user.project / "m").exists()


def test_hunks_moves_deletions_and_copies_have_actions_and_lenses(connect, user, model):
    for name in ("gone", "folder/inner", "original"):
        user.write(name, "text\n")
    user.write("f", "a\nb\nc\nd\ne\nf\n")
    client = connect()
    client.handlers["workspace/codeLens/refresh"] = lambda _: None
    client.initialize(workspace={"codeLens": {"refreshSupport": True}})
    client.open("f")
    client.new(permissions="take-the-wheel")
    model.play(
        [
            call("editLocalFile", path="f", old_text="a\nb\nc\nd\ne\n", new_text="A\nb\nc\nd\n"),
            call("deleteLocalFile", path="gone"),
            call("moveLocalFile", source="folder", destination="moved"),
            call("copyLocalFile", source="original", destination="copy"),
        ]
    )
    client.turn()
    client.until(lambda: client.sent("workspace/codeLens/refresh"))

    def at(name, where=None):
        return offered(client, client.uri(name), where, triggerKind=2)

    wider = both("all changes in this file", "all changes in all files")
    assert list(at("f")) == list(at("f", span(4))) == both("this hunk") + wider
    assert list(at("f", span(1))) == wider
    assert list(at("f", span(0, 5)))[:4] == both("the hunk at line 1", "the hunk at line 5")
    assert at("original") == {}
    lenses = client.request("textDocument/codeLens", textDocument={"uri": client.uri("f")})
    shown = [(lens["range"]["start"]["line"], lens["command"]["title"]) for lens in lenses]
    assert shown == [(0, "Accept"), (0, "Reject"), (4, "Accept"), (4, "Reject")]

    execute(client, lenses[3]["command"])
    execute(client, at("f")["Perch: Accept this hunk"])
    execute(client, at("gone")["Perch: Reject the deletion of gone"])
    execute(client, at("moved/inner")["Perch: Reject the move to moved"])
    assert list(at("copy")) == both("the creation of copy")
    execute(client, at("copy")["Perch: Reject the creation of copy"])
    assert sorted(user.tree()) == ["f", "folder", "folder/inner", "gone", "original"]
    assert (client.text("f"), at("f")) == ("A\nb\nc\nd\ne\nf\n", {})
