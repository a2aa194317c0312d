"""The figures of docs/performance.md that need no peer.

Run it from the repository: .venv/bin/python -m benchmarks.speed [NAME ...]
"""

import gc
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import time

from benchmarks.bench import (
    cpu_ms,
    finish,
    has_ended,
    median_ms,
    memory_mb,
    plant,
    scratch,
    served,
    timed,
)
from tests.support.client import SILENCE
from tests.support.harness import bash
from tests.support.scripted import APIS, call, error, raw, stall
from tests.support.user import program

EMPTY_SERVER = "from pygls.lsp.server import LanguageServer; LanguageServer('e', '1').start_io()"


def start():
    def reply_ms(user, argv):
        params = {"capabilities": {}, "processId": None, "rootUri": user.project.as_uri()}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
        began, pipe = time.perf_counter(), subprocess.PIPE
        with subprocess.Popen(argv, env=user.env, stdin=pipe, stdout=pipe) as server:
            server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            server.stdin.flush()
            assert server.stdout.readline().startswith(b"Content-Length")
            taken = (time.perf_counter() - began) * 1000
            server.kill()
        return taken

    with scratch() as (user, _):
        both = ([user.command, "serve"], [sys.executable, "-c", EMPTY_SERVER])
        rounds = [[reply_ms(user, argv) for argv in both] for _ in range(15)]
    ours, empty = map(statistics.median, zip(*rounds, strict=True))
    print(f"To initialize: {ours:.0f} ms; empty pygls {empty:.0f} ms; ratio {ours / empty:.2f}")


def request():
    with scratch() as (user, model), served(user):
        first = model.requests[0]
        print(f"First request: {len(first.raw) / 1000:.1f} kB, {len(first.tools)} tools")


def action_times(client):
    """Of code actions, asked for every 5 ms while a turn runs. Sorted."""
    line = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}
    document = {"uri": client.uri("src/d0/f0.py")}
    params = {"textDocument": document, "range": line, "context": {"diagnostics": []}}
    gc.disable()  # here, where a collection would be counted against the server
    turn, times = client.send(), []
    while not has_ended(client, turn):
        client.received.clear()  # the client would search them all for each reply
        times.append(timed(client.request, "textDocument/codeAction", **params))
        time.sleep(0.005)
    gc.enable()
    return sorted(times)


def p99(times):
    return f"p99 {times[int(len(times) * 0.99)]:.1f} ms of {len(times)}"


def actions():
    def delta(text, finish=None):
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
        head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "main"}
        return head | {"choices": [choice]}

    scripts = {
        "streaming": [raw(*[delta("word ")] * 30_000, delta("", "stop"))],
        "searching": [call("grep", pattern=f"return {n}") for n in range(1, 41)],
    }
    with scratch() as (user, model):
        plant(user, 10_000)
        with served(user) as client:
            client.open("src/d0/f0.py")
            for name, script in scripts.items():
                model.play(*script)
                print(f"Code action while {name}: {p99(action_times(client))}")


def apis():
    """A step in each wire format, early and late in a chat, and the editor's wait late in it."""

    def reads(first, end):
        return (call("readLocalFile", path="a", offset=n, limit=20) for n in range(first, end))

    for api in APIS:
        with scratch() as (user, model):
            user.configure("learning = false\n" + model.config(api))
            plant(user, 1)
            user.write("a", "".join(f"the text of line {n}\n" for n in range(600)))
            with served(user) as client:
                client.open("src/d0/f0.py")
                costs = []
                for first, end in ((1, 51), (51, 451), (451, 501)):
                    model.play(*reads(first, end))
                    before = cpu_ms(client)
                    finish(client)
                    costs.append((cpu_ms(client) - before) / (end - first))
                    model.requests.clear()
                model.play(*reads(501, 551))
                print(
                    f"{api}: {costs[0]:.0f} ms CPU a step in the first 50, {costs[2]:.0f} in the "
                    f"last 50 of 500; code action then: {p99(action_times(client))}"
                )


def keystroke():
    """All of the server's CPU time while keys come at 100 words a minute."""
    for lines in (20_000, 200_000):
        with scratch() as (user, model):
            rows = (f"v{n} = {'old' if n % (lines // 100) == 7 else n}\n" for n in range(lines))
            user.write("big.py", "".join(rows))
            user.git("init", "-q")
            with served(user, autoEdits=True) as client:
                client.open("big.py")
                edit = {"old_text": "old", "new_text": "new", "replace_all": True}
                model.play(call("editLocalFile", path="big.py", **edit))
                finish(client)
                (file,) = client.request("perch/changes/list")["files"]
                assert len(file["hunks"]) == 100
                at, keys, before = client.text("big.py").index(f"v{lines // 2 + 50} "), 80, None
                for key in range(keys + 1):
                    client.splice("big.py", at + key, at + key, "x" if key % 40 else "\n")
                    time.sleep(0.12)
                    before = before or cpu_ms(client)
                taken = (cpu_ms(client) - before) / keys
                print(f"A keystroke, {lines:,} lines, 100 hunks: {taken:.1f} ms of CPU")


def cancel():
    def shown(kind, **keys):
        return lambda c, _: any(keys.items() <= item.items() for item in c.items(kind))

    states = {
        "the model is silent": (stall, lambda _, step: step.reached.is_set()),
        "a retry waits": (
            lambda: error(429, headers={"retry-after": 60}),
            shown("notice", level="warning"),
        ),
        "a command runs": (lambda: bash("echo go; sleep 60"), shown("toolCall", text="go\n")),
        "a prompt waits": (lambda: bash("sudo true"), shown("turn", status="waiting")),
        "the editor is silent": (
            lambda: call("editLocalFile", path="a", old_text="a", new_text="b"),
            lambda client, _: client.sent("workspace/applyEdit"),
        ),
    }
    with scratch() as (user, model):
        user.write("a", "a\n")
        with served(user) as client:
            client.open("a")
            client.handlers["workspace/applyEdit"] = lambda _: SILENCE
            for state, (make, is_reached) in states.items():
                times = []
                for _ in range(5):
                    client.received.clear()
                    client.new(permissions="default" if "prompt" in state else "take-the-wheel")
                    model.play(step := make())
                    client.send()
                    while not is_reached(client, step):
                        time.sleep(0.02)
                    times.append(timed(client.request, "perch/chat/cancel", chatId=client.chat_id))
                print(f"Cancel while {state}: at most {max(times):.0f} ms")


def repository():
    for files in (10_000, 100_000):
        with scratch() as (user, model):
            plant(user, files)

            def bare(*argv, user=user):
                run = {"cwd": user.project, "env": user.env, "capture_output": True}
                return median_ms(lambda: subprocess.run(argv, stdin=subprocess.DEVNULL, **run), 7)

            def step_ms(client, step, user=user, model=model):
                model.play(*(step(n) for n in range(8)))
                client.turn()
                with sqlite3.connect(user.perch_home / "perch.db") as database:
                    query = "SELECT seconds FROM trace_steps WHERE kind = 'tool' ORDER BY id DESC"
                    return (
                        statistics.median(s for (s,) in database.execute(query + " LIMIT 7")) * 1000
                    )

            began = time.perf_counter()
            with served(user, permissions="take-the-wheel") as client:
                first = time.perf_counter() - began
                grep = step_ms(client, lambda n: call("grep", pattern=f"return 777{n}$"))
                rg, status = bare(program("rg"), "-n", "return 7771$"), bare("git", "status", "-s")
                model.play(bash("touch first"))
                cold = timed(lambda: finish(client)) / 1000
                # A command that may write lies between two checkpoints.
                checkpoint = step_ms(client, lambda n: bash(f"touch made{n}")) / 2
                print(
                    f"{files:,} files: start and a first turn {first:.1f} s; "
                    f"grep {grep:.0f} ms, {grep / rg:.2f} of rg; first checkpoint {cold:.1f} s; "
                    f"warm {checkpoint:.0f} ms, {checkpoint / status:.2f} of git status; "
                    f"{memory_mb(client):.0f} MB"
                )


def history():
    for steps, chats in ((100, 100), (1000, 1000)):
        with scratch() as (user, model):
            user.write("a", "a\n" * steps)
            with served(user) as client:
                for _ in range(chats):
                    client.new()
                    client.turn("/mode")
                    client.request("perch/chat/close", chatId=client.chat_id)
                    client.received.clear()
                chat, reads = client.new(), range(1, steps)
                model.play(*(call("readLocalFile", path="a", offset=n, limit=1) for n in reads))
                before = cpu_ms(client)
                finish(client)
                step, peak = (cpu_ms(client) - before) / steps, memory_mb(client)
            with served(user) as client:
                listing = timed(client.request, "perch/chat/list")
                load = timed(client.request, "perch/chat/load", chatId=chat)
                traces = timed(client.request, "perch/traces/list")
            print(
                f"{steps:,} steps among {chats:,} chats: {step:.1f} ms CPU a step, {peak:.0f} MB; "
                f"load {load:.0f} ms; list chats {listing:.0f} ms, traces {traces:.0f} ms"
            )


if __name__ == "__main__":
    parts = (start, request, actions, apis, keystroke, cancel, repository, history)
    known = {part.__name__: part for part in parts}
    sys.setswitchinterval(0.0005)  # or the client's clock would wait for the scripted model
    print(f"Load before: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for name in sys.argv[1:] or known:
        known[name]()
