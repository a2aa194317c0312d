"""`!command`, @terminal, symbols and the debugger, with made-up answers from the editor."""

import pytest

from perch_lsp.workspace.redaction import Secrets
from tests.support.actions import span
from tests.support.harness import ALLOW, REJECT
from tests.support.scripted import call, error, hold, say

METHODS = "editor/terminal editor/symbols editor/hover debug/request debug/breakpoint"
TOKEN = "ghp_" + "a1B2" * 9
CART = """\
class Cart:
    def total(
        self,
    ):
        return 1

    def other(self):
        pass
"""


@pytest.fixture
def editor(connect, user):
    user.write("cart.py", CART)
    return connect().initialize(features=[f"perch/{name}" for name in METHODS.split()])


def test_a_users_command_runs_unasked_and_goes_with_the_next_message(client, user, model):
    user.write(".env", "DATABASE_PASSWORD=hunter2hunter2\n")
    client.new(mode="plan")
    turn = client.turn(f"!echo made > new.txt; cut -d= -f2 .env; echo {TOKEN}; exit 3")
    assert (turn["stopReason"], turn["files"], model.requests) == ("done", [], [])
    assert user.read("new.txt") == b"made\n"
    assert client.request("perch/changes/list")["files"] == []
    (card,) = client.items("toolCall")
    assert (card["status"], card["text"]) == ("failed", f"hunter2hunter2\n{TOKEN}\nExit code 3.")
    client.turn("Why?")
    assert "exit code 3" in model.requests[0].text
    assert "\n[secret]\n[secret]\n" in model.requests[0].text
    assert TOKEN not in model.requests[0].text


@pytest.mark.parametrize("text", ["![shot](a.png)", "!= is wrong here", "!!! help", "!"])
def test_other_texts_with_a_bang_are_messages(client, model, text):
    client.turn(text)
    assert (len(model.requests), client.items("toolCall")) == (1, [])


def test_run_never_takes_its_prompt_for_a_shell_command(user, model):
    user.perch("run", "!touch made")
    assert (user.tree(), len(model.requests)) == ({}, 1)
    user.perch("chat", stdin="!touch made\n")
    assert list(user.tree()) == ["made"]


def test_a_command_beside_a_turn_holds_nothing_up_and_is_stopped_with_it(client, model):
    model.play(held := hold(say("Thinking it over.")))
    turn = client.send()
    assert held.reached.wait(30)
    assert client.send("!echo started; sleep 600") == turn
    held.release()
    client.until(lambda: any("started" in card["text"] for card in client.items("toolCall")))
    client.send("Are you there?")
    model.wait_for_requests(2)
    client.request("perch/chat/cancel", chatId=client.chat_id)
    assert client.items("toolCall")[0]["status"] == "cancelled"


def test_the_terminals_last_command(editor, model):
    editor.handlers["perch/editor/terminal"] = lambda _: {}
    editor.turn("See @terminal.")
    assert editor.texts("notice")[-1].startswith("Nothing was attached for @terminal. No command")
    output = "x\n" * 50_000 + f"\x1b[31mFAILED\x1b[0m\r\nAPI_TOKEN={TOKEN}\r\n"
    run = {"command": "npm test", "output": output, "exitCode": 1}
    editor.handlers["perch/editor/terminal"] = lambda _: run
    editor.turn("See @terminal.")
    sent = model.requests[-1].user_texts[-1]
    assert "$ npm test\nx\n" in sent
    assert "\nFAILED\nAPI_TOKEN=[secret]\n" in sent
    assert len(sent) < 26_000
    editor.turn("Fix @terminal", context=[{"kind": "terminal", "command": "make", "output": "no"}])
    assert model.requests[-1].user_texts[-1].count("<terminal>\n$ ") == 1
    assert "$ make\nno" in model.requests[-1].user_texts[-1]


def test_symbols_are_completed_mentioned_and_searched(editor, user, model):
    user.write(".perchignore", "hidden.py\n")
    symbols = [
        {"uri": editor.uri(name), "range": span(1), "name": "total()", "container": "Cart"}
        for name in ("cart.py", "hidden.py")
    ]
    editor.handlers["perch/editor/symbols"] = lambda _: {"symbols": symbols}
    editor.handlers["perch/editor/hover"] = lambda _: {"text": "(method) total() -> int"}
    for typed in ("@tot", "@#t", "@cart.py#"):
        # A completion goes without symbols that are 0.3 s late, as they can be on a busy machine.
        answers = (editor.request("perch/chat/complete", text=typed)["items"] for _ in range(20))
        assert [item["text"] for item in next(filter(None, answers), [])] == ["@cart.py#total"]
    hover = call("hover", path="cart.py", line=2, symbol="total")
    model.play([hover, call("workspace_symbols", query="total")])
    editor.turn("Explain @#total, please.")
    assert model.requests[0].user_texts[-1].endswith("4\t    ):\n5\t        return 1")
    assert model.requests[1].results == ["(method) total() -> int", "cart.py:2: Cart.total()"]


def test_a_symbol_in_a_named_file_needs_no_editor(user, model):
    user.write("cart.py", CART)
    done = user.perch("run", "Compare @cart.py#other with @cart.py#absent and @debug.")
    assert "7\t    def other(self):\n8\t        pass" in model.requests[0].text
    assert "Nothing was attached for @absent" in done.stderr
    assert "Nothing was attached for @debug" in done.stderr


def pause(editor):
    """Acts as a debugger that is paused in `total`, and pauses a line further on after a step."""
    frame = {
        "id": 7,
        "name": "total",
        "line": 4,
        "source": {"path": str(editor.user.project / "cart.py")},
    }
    variables = {
        1: [
            ("count", "41", 0),
            ("key", "'colour'", 0),
            ("apiKey", "'abc'", 0),
            ("order", "{…}", 2),
        ],
        2: [("'note'", f"'{TOKEN}'", 0), ("'db_password'", "'correct horse'", 0)],
    }
    asked = []

    def request(params):
        command, arguments = params["command"], params["arguments"]
        asked.append(command)
        if command == "next":
            frame["line"] += 1
            editor.notify("perch/debug/changed", status="running")
            editor.notify("perch/debug/changed", status="paused", threadId=1, reason="step")
        elif command == "continue":
            editor.notify("perch/debug/changed", status="none")
        rows = variables.get(arguments.get("variablesReference"), [])
        body = {
            "stackFrames": [frame],
            "scopes": [{"name": "Locals", "variablesReference": 1}],
            "variables": [{"name": n, "value": v, "variablesReference": r} for n, v, r in rows],
            "result": "42",
        }
        return {"body": body}

    editor.handlers["perch/debug/request"] = request
    editor.handlers["perch/debug/breakpoint"] = asked.append
    editor.notify("perch/debug/changed", status="paused", threadId=1, reason="breakpoint")
    return asked


def test_the_debugger_is_offered_only_with_a_session_and_hides_secrets(editor, model):
    editor.turn()
    assert "debug_inspect" not in model.requests[0].tools
    assert editor.request("perch/chat/complete", text="@deb")["items"] == []
    editor.handlers["perch/editor/symbols"] = lambda _: {}
    pause(editor)
    assert editor.request("perch/chat/complete", text="@deb")["items"][0]["text"] == "@debug"
    model.play(call("debug_inspect", variable="order"))
    editor.turn("Why? @debug")
    sent = model.requests[1].user_texts[-1]
    assert "0: total at cart.py:4" in sent
    assert "  count = 41\n  key = 'colour'\n  apiKey = [secret]\n" in sent
    assert model.requests[2].results == [
        "order = {…}\n  'note' = '[secret]'\n  'db_password' = [secret]"
    ]
    assert editor.sent("perch/permission/request") == []


def test_driving_the_debugger_passes_the_gate(editor, model):
    asked = pause(editor)
    editor.new(mode="plan")
    model.play(call("debug_step"), call("debug_evaluate", expression="count + 1"))
    editor.turn()
    assert [result[:8] for result in model.requests[-1].results] == ["Blocked."] * 2

    editor.new(mode="agents")
    editor.answers += [REJECT | {"feedback": "Not that."}, *[ALLOW] * 4]
    model.play(
        call("debug_evaluate", expression="reset()"),
        call("debug_evaluate", expression="count + 1"),
        call("debug_breakpoint", path="cart.py", line=8),
        call("debug_step", action="over"),
        call("debug_step", action="continue"),
        call("debug_inspect"),
    )
    editor.turn()
    prompt = editor.sent("perch/permission/request")[0]["params"]
    assert (prompt["command"], prompt["risk"]) == ("reset()", "high")
    _, evaluated, _, stepped, ended, late = model.requests[-1].results
    assert (evaluated, ended) == ("count + 1 = 42", "The program has ended.")
    assert "paused (step). Its frames:\n0: total at cart.py:5" in stepped
    assert late.startswith("No program is running")
    assert asked.count("evaluate") == 1
    assert {"uri": editor.uri("cart.py"), "line": 7, "on": True} in asked


def test_a_command_that_runs_on_outlasts_a_failed_request_and_is_read_when_stopped(client, model):
    turn = client.send("!echo listening; sleep 600")
    client.until(lambda: any("listening" in card["text"] for card in client.items("toolCall")))
    model.play(error(401), say("Yes."))
    assert client.send("Is it up?") == turn
    client.until(lambda: client.texts("notice"))
    assert client.send("Is it up now?") == turn
    client.until(lambda: "Yes." in client.texts("message"))
    assert client.items("toolCall")[0]["status"] == "running"
    client.request("perch/chat/cancel", chatId=client.chat_id)
    client.turn("What did it say?")
    assert "$ echo listening; sleep 600\nlistening" in model.requests[-1].text


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=correcthorsebattery",
        "DB_PASSWORD = hunter2hunter2",
        "export db_password=hunter2hunter2",
        "DB_PASSWORD=$up3rS3cret99",
        'DB_PASSWORD="two words99 here"',
        "DB_PASSWORD=Tr0ub(4dor3",
    ],
)
def test_every_form_of_a_dotenv_secret_is_hidden(line):
    secrets = Secrets([])
    secrets.collect_dotenv(f"not a pair\nREGION=eu-central-1\n{line}\n")
    value = line.split("=")[1].strip(' "')
    assert secrets.redact(f"{value} in eu-central-1") == "[secret] in eu-central-1"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("password", '0x5555 "hunter2hunter2"', "[secret]"),
        ("password", 'String("hunter2hunter2")', "[secret]"),
        ("api_secret", "'cut short", "[secret]"),
        ("config", "{'db_pass': 'hunter2', 'port': '80'}", "{'db_pass': [secret], 'port': '80'}"),
        ("password", "''", "''"),
        ("password", "None", "None"),
    ],
)
def test_a_string_with_a_secrets_name_is_hidden_however_a_debugger_writes_it(name, value, shown):
    assert Secrets([]).redact_value(name, value) == shown
