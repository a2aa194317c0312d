"""Measures what a real server spends just under each limit, and far past it.

Run it from the repository, on Linux: .venv/bin/python -m benchmarks.limits [NAME ...]
"""

import os
import re
import sys
from pathlib import Path

import psutil

from benchmarks.bench import cpu_ms, finish, scratch, served
from tests.support.client import RpcError, path_of
from tests.support.harness import bash
from tests.support.scripted import call, error, raw

MB = 1_000_000
LINE = "value = compute(first, second) + 12345\n"


def text(size):
    return (LINE * (size // len(LINE) + 1))[:size]


def turn(client, model, *script):
    """What the user is shown: the turn's error, or else the tool's card."""
    model.play(*script)
    finish(client)
    ended = client.items("turn")[-1]
    kind = "toolCall" if ended["stopReason"] == "done" else "notice"
    shown = [item for item in client.items(kind) if item["turnId"] == ended["id"]]
    return (shown and shown[-1].get("text")) or ended["stopReason"]


def file_of(user, size):
    """One that is too large to be read is sparse."""
    os.truncate(user.write("big", "first\n" + text(size) if size <= 20 * MB else ""), size)


def read(user, model, client, size):
    file_of(user, size)
    return turn(client, model, call("readLocalFile", path="big"))


def lines(user, model, client, number):
    """A file of the shortest lines, read at its end."""
    user.write("big", "0\n" * number)
    return turn(client, model, call("readLocalFile", path="big", offset=number))


def miss(user, model, client, size):
    """An edit whose old text isn't there, so that the nearest lines are looked for."""
    user.write("big", "".join(f"{number:09} {LINE[10:]}" for number in range(size // len(LINE))))
    return turn(client, model, call("editLocalFile", path="big", old_text=LINE, new_text=""))


def edit(user, model, client, size):
    file_of(user, size)
    return turn(client, model, call("editLocalFile", path="big", old_text="first\n", new_text=""))


def deleted(client, model, name):
    def remove(params):
        path_of(params["edit"]["documentChanges"][0]["uri"]).rename(client.user.folder / "bin")
        return {"applied": True}

    client.handlers["workspace/applyEdit"] = remove  # the usual one deletes only files
    return turn(client, model, call("deleteLocalFile", path=name))


def files(user, model, client, number):
    for one in range(number):
        user.write(f"many/{one // 1000}/{one}", str(one))
    return deleted(client, model, "many")


def folder(user, model, client, size):
    for one in range(10):
        content = os.urandom(size // 10) if size <= 100 * MB else b""
        os.truncate(user.write(f"large/{one}", content), size // 10)
    return deleted(client, model, "large")


def message(user, model, client, size):
    try:
        return client.turn(text(size))["stopReason"]
    except RpcError as refusal:
        return str(refusal)


def arguments(user, model, client, size):
    content = text(size * len(LINE) // (len(LINE) + 1))  # a newline takes two in JSON
    return turn(client, model, call("writeLocalFile", path="new", content=content))


def delta(content, finish=None):
    choice = {"index": 0, "delta": {"content": content}, "finish_reason": finish}
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "main"}
    return head | {"choices": [choice]}


def reply(user, model, client, size):
    """In deltas of 400 characters."""
    return turn(client, model, raw(*[delta(text(400))] * (size // 400), delta("", "stop")))


def event(user, model, client, size):
    """A reply that is one delta."""
    return turn(client, model, raw(delta(text(size)), delta("", "stop")))


def refusal(user, model, client, size):
    """The body of a provider's error."""
    return turn(client, model, error(400, text(size)))


def rated(client, model, command):
    """It is only rated: the chat is in plan mode, and the command writes."""
    client.new(permissions="plan")
    return turn(client, model, bash(f"touch f; {command}"))


def command(user, model, client, size):
    return rated(client, model, "echo a | cat; " * (size // 14))


def nesting(user, model, client, depth):
    return rated(client, model, "echo " + "$(a " * depth + ")" * depth)


def output(user, model, client, size):
    return turn(client, model, bash(f"yes '{LINE.strip()}' | head -c {size}"))


def frame(user, model, client, size):
    """An editor opens a huge buffer."""
    head = '{"jsonrpc":"2.0","method":"textDocument/didOpen","params":{"textDocument":'
    head += f'{{"uri":"{client.uri("big")}","languageId":"text","version":1,"text":"'
    piece, pieces = text(MB // 40 * 39).replace("\n", "\\n").encode(), size // MB
    client.write(f"Content-Length: {len(head) + len(piece) * pieces + 4}\r\n\r\n{head}".encode())
    for _ in range(pieces):
        client.write(piece)
    client.write(b'"}}}')
    client.request("perch/chat/list")
    return next((one["error"]["message"] for one in client.received if "error" in one), "done")


SIZES = {  # just under the limit, and far past it
    read: (20 * MB, 20_000 * MB),
    edit: (20 * MB, 20_000 * MB),
    lines: (10 * MB,),
    miss: (20 * MB,),
    files: (5000, 100_000),
    folder: (100 * MB, 100_000 * MB),
    message: (MB, 50 * MB),
    arguments: (1_990_000, 3_900_000),
    reply: (3_990_000, 40 * MB),
    event: (3_990_000, 200 * MB),
    refusal: (MB, 200 * MB),
    command: (99_000, 1_900_000),
    nesting: (23, 19_000),
    output: (16 * MB, 1000 * MB),
    frame: (63 * MB, 2000 * MB),
}


def measure(case, size):
    with scratch() as (user, model), served(user, permissions="take-the-wheel") as client:
        server = psutil.Process(client.process.pid)
        server.rlimit(psutil.RLIMIT_DATA, (4000 * MB, 4000 * MB))  # so that a fault stays small
        before = cpu_ms(client)
        said = " ".join(case(user, model, client, size)[:70].split())
        seconds = (cpu_ms(client) - before) / 1000
        status = Path(f"/proc/{server.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / MB
    print(f"{case.__name__:9} {size:15,} {seconds:6.2f} s {peak:5.0f} MB  {said}", flush=True)


if __name__ == "__main__":
    known = {case.__name__: case for case in SIZES}
    print(f"Load before: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for name in sys.argv[1:] or known:
        for size in SIZES[known[name]]:
            measure(known[name], size)
