import itertools
import json

import pytest

from perch_lsp.server import initialize, protocol, transport
from perch_lsp.server.actions.choice import FIX, REFACTOR
from tests.support.client import RpcError
from tests.support.scripted import call, hold, say

JUNK = [None, [], [1], "x", 7, True, {"chatId": 3}, {"chatId": None}, {"textDocument": {"uri": 1}}]
NOTIFICATIONS = [
    "initialized",
    "$/cancelRequest",
    "textDocument/didOpen",
    "textDocument/didChange",
    "textDocument/didSave",
    "textDocument/didClose",
    "workspace/didChangeWorkspaceFolders",
    "workspace/didChangeConfiguration",
    "window/workDoneProgress/cancel",
    "perch/chat/send",
]


def code_of(client, method, params):
    with pytest.raises(RpcError) as refusal:
        client.request(method, params)
    return refusal.value.code, str(refusal.value)


def test_params_that_do_not_fit_get_32602_and_say_why(client):
    chat = client.new()
    selection = {"kind": "selection", "uri": client.uri("f")}
    cases = [
        ("perch/chat/new", {"mode": "fast"}, "mode must be one of"),
        ("perch/chat/new", {"autoEdits": "yes"}, "autoEdits must be true or false"),
        ("perch/chat/new", {"model": "nowhere/x"}, "nowhere"),
        ("perch/chat/send", {"chatId": chat}, "text is missing"),
        ("perch/chat/send", {"chatId": chat, "text": 5}, "text must be a string"),
        ("perch/chat/send", {"chatId": chat, "text": " "}, "empty"),
        ("perch/chat/send", {"chatId": chat, "text": "x" * 1_000_001}, "over 1,000,000"),
        ("perch/chat/send", {"chatId": chat, "text": "x", "context": "f"}, "must be a list"),
        ("perch/chat/send", {"chatId": chat, "text": "x", "context": [selection]}, "range"),
        ("perch/chat/send", {"chatId": "../../x", "text": "x"}, "There is no chat"),
        ("perch/chat/load", {"chatId": "0" * 12}, "There is no chat"),
        ("perch/chat/load", {"chatId": chat, "limit": -1}, "positive"),
        ("perch/chat/cancel", [1], "an object is needed"),
        ("perch/prompt/answer", {"promptId": "gone"}, "no longer waiting"),
        ("perch/prompt/answer", [1], ""),
        ("textDocument/codeAction", {"textDocument": {}}, "is missing"),
        ("workspace/executeCommand", {"command": "perch.plan"}, "context is missing"),
        ("workspace/executeCommand", {"command": "other"}, "no command"),
    ]
    for method, params, message in cases:
        code, text = code_of(client, method, params)
        assert (code, message in text) == (-32602, True), (method, text)
    assert code_of(client, "perch/unknown", {})[0] == -32601


def test_nothing_that_a_client_sends_kills_the_server(client):
    for body in [b"{", b"\xff\xfe", b"", b"[]", b"3", b"[" * 100_000, b'{"id": {}, "method": "x"}']:
        client.post(body)
    client.write(b"noise\r\n\r\nContent-Length: many\r\n\r\n")
    client.post({"jsonrpc": "2.0", "id": "never asked", "result": 1})
    client.post({"jsonrpc": "2.0", "id": "never asked", "error": 1})
    client.post({"id": "odd", "method": 3})
    methods = [m.name for m in vars(protocol).values() if isinstance(m, protocol.Method)]
    requests = list(itertools.product([*methods, "textDocument/codeAction"], JUNK))
    for number, (method, params) in enumerate(requests):
        client.post({"jsonrpc": "2.0", "id": f"junk {number}", "method": method, "params": params})
    for method, params in itertools.product(NOTIFICATIONS, JUNK):
        client.post({"jsonrpc": "2.0", "method": method, "params": params})
    replies = [client.reply_to(f"junk {number}") for number in range(len(requests))]
    assert {reply["error"]["code"] for reply in replies if "error" in reply} == {-32601, -32602}
    assert client.reply_to("odd")["error"]["code"] == -32600
    assert client.turn("Still \ud83d there?")["stopReason"] == "done"


def test_what_pygls_alone_would_choke_on(client):
    params = {"extra": {"jsonrpc": "2.0", "id": 1}, "some-key": 1}
    body = json.dumps({"jsonrpc": "2.0", "id": "a", "method": "perch/chat/list", "params": params})
    client.write(f"content-length:{len(body)}\r\nContent-Type: x\r\n\r\n{body}".encode())
    assert client.reply_to("a")["result"] == {"chats": []}
    client.post({"jsonrpc": "2.0", "id": "b", "method": "perch/chat/list"})
    assert client.reply_to("b")["result"] == {"chats": []}


def test_a_frame_over_the_limit_is_refused_and_skipped(client):
    client.post(b" " * (transport.MAX_FRAME_BYTES + 1))
    assert "limit" in client.reply_to(None)["error"]["message"]
    assert client.request("perch/chat/list") == {"chats": []}


def test_the_life_cycle(connect):
    client = connect()
    assert code_of(client, "perch/chat/new", {})[0] == -32002
    client.initialize(encoding="utf-8")
    assert client.capabilities["positionEncoding"] == "utf-8"
    assert client.capabilities["experimental"]["perch"]["version"] == 1
    assert client.request("shutdown") is None
    assert code_of(client, "perch/chat/new", {})[0] == -32600
    client.notify("exit")
    assert client.process.wait(30) == 0


def test_the_greeting_names_what_the_server_then_handles(client):
    def handled(name):
        return code_of(client, name, [1])[0] != -32601

    methods = [m for m in vars(protocol).values() if isinstance(m, protocol.Method)]
    features = {m.name for m in methods if m.is_feature and handled(m.name)}
    features.add(protocol.DEBUG_CHANGED.name)  # a notification, which has no answer
    commands = {m.name for m in methods if m.name.startswith("perch.")}
    perch = client.capabilities["experimental"]["perch"]
    assert (perch["version"], set(perch["features"])) == (initialize.VERSION, features)
    assert set(client.capabilities["executeCommandProvider"]["commands"]) == commands
    assert client.capabilities["codeActionProvider"]["codeActionKinds"] == [FIX, REFACTOR]


@pytest.mark.parametrize("encoding", initialize.ENCODINGS)
def test_the_greeting_is_the_same_after_a_first_try_that_was_wrong(connect, encoding):
    prompt, late = connect().initialize(encoding=encoding), connect()
    assert code_of(late, "initialize", {"rootUri": 1}) == (-32602, "rootUri must be a string")
    assert late.initialize(encoding=encoding).capabilities == prompt.capabilities
    assert prompt.capabilities["positionEncoding"] == encoding
    assert code_of(prompt, "initialize", {})[0] == -32600
    assert [message["id"] for message in prompt.received] == [1, 2]


def test_a_command_can_neither_read_nor_write_the_protocol_stream(client, model):
    client.new(permissions="take-the-wheel")
    model.play(call("bash", command=r"cat; printf 'Content-Length: 5\r\n\r\n'; echo err >&2"))
    assert client.turn()["checks"][0]["exitCode"] == 0
    assert len(client.request("perch/chat/list")["chats"]) == 1


def test_a_turn_is_progress_that_can_be_cancelled(client, model):
    model.play(hold(say("Thinking it over")))
    turn = client.send()
    begun = client.until(lambda: client.sent("$/progress"))[0]["params"]
    assert client.sent("window/workDoneProgress/create")[0]["params"]["token"] == begun["token"]
    assert (begun["value"]["kind"], begun["value"]["cancellable"]) == ("begin", True)
    client.notify("window/workDoneProgress/cancel", token=begun["token"])
    assert client.ended(turn)["stopReason"] == "cancelled"
    client.until(lambda: client.sent("$/progress")[-1]["params"]["value"]["kind"] == "end")


def test_the_editors_settings_apply_and_can_change(connect, model):
    client = connect().initialize(initializationOptions={"settings": {"model": "lab/first"}})
    client.turn()
    client.notify("workspace/didChangeConfiguration", settings={"perch": {"model": "lab/second"}})
    client.turn()
    assert [request.model for request in model.requests] == ["first", "second"]
    client.notify("workspace/didChangeConfiguration", settings={"perch": {"max_steps": "x"}})
    assert code_of(client, "perch/chat/new", {})[0] == -32803


def test_roots_follow_the_workspace_folders(client, user, model):
    other = user.folder / "other"
    other.mkdir()
    (other / "f").write_text("found\n")
    folder = [{"uri": other.as_uri(), "name": "other"}]
    for added, removed in [([], []), (folder, []), ([], folder)]:
        event = {"added": added, "removed": removed}
        client.notify("workspace/didChangeWorkspaceFolders", event=event)
        model.play(call("readLocalFile", path=str(other / "f")))
        client.turn()
    assert ["found" in told for told in model.requests[-1].results] == [False, True, False]
