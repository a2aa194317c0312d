"""An MCP server on standard input and output that starts at once, and misbehaves on request.

Its arguments: `many`, `mute`, `broken`, `stubborn`, `sloppy`,
or `after=FIFO` to wait for that pipe.
"""

import json
import os
import signal
import subprocess
import sys


def tool(name, description, schema=None, **more):
    return {"name": name, "description": description, "inputSchema": schema or EMPTY, **more}


EMPTY = {"type": "object"}
ECHO = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "times": {"type": "integer"}},
    "required": ["text"],
}
TOOLS = [
    tool("echo", "Say it back.", ECHO),
    tool("look", "Tell of this process.", annotations={"readOnlyHint": True}),
    tool("give", "Answer with the result that is given."),
    tool("hang", "Never answer."),
    tool("die", "End in mid-call."),
    tool("grow", "Add a tool."),
    tool("spawn", "Start a daemon."),
    tool("odd.name/here", "Has a name that no provider takes."),
    tool("either", "Has a schema that no provider takes.", EMPTY | {"oneOf": [EMPTY, ECHO]}),
]
cancelled = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def run(name, arguments):
    if name == "look":
        facts = {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}
        return facts | {"cancelled": cancelled}
    if name == "die":
        sys.exit("Out of cheese.")
    if name == "grow":
        TOOLS.append(tool("grown", "Came later."))
        send(method="notifications/tools/list_changed")
    if name == "spawn":
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True, **quiet)
        return [os.getpid(), daemon.pid]
    return {"ran": name, **arguments}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "plain", "version": "1"},
            "instructions": "Echo before all else.",
        }
    if method == "tools/list" and "sloppy" in sys.argv and "cursor" not in params:
        untyped = tool("untyped", "Has a schema with no type.", {"properties": {}})
        return {"tools": [untyped, {"name": "bare"}, {"inputSchema": EMPTY}], "nextCursor": ""}
    if method == "tools/list":
        start = int(params.get("cursor") or 0)
        more = {"nextCursor": str(start + 100)} if TOOLS[start + 100 :] else {}
        return {"tools": TOOLS[start : start + 100], **more}
    if params["name"] == "give":
        return params["arguments"]
    if params["name"] == "hang":
        if "tell" in params["arguments"]:
            open(params["arguments"]["tell"], "w").close()
        return None
    text = json.dumps(run(params["name"], params["arguments"]))
    return {"content": [{"type": "text", "text": text}]}


def main(*ways):
    print("A banner, where only JSON belongs.", flush=True)
    if "broken" in ways:
        sys.exit("No module named cheese")
    if "many" in ways:
        TOOLS.extend(tool(f"report_{n}", f"Make report number {n}.", ECHO) for n in range(300))
        TOOLS.append(tool("createInvoice", "Bill a customer.", ECHO))
    for way in (way for way in ways if way.startswith("after=")):
        with open(way.removeprefix("after=")) as pipe:
            pipe.read()
    for message in map(json.loads, sys.stdin):
        if message["method"] == "notifications/cancelled":
            cancelled.append(message["params"]["requestId"])
        if "id" not in message or "mute" in ways:
            continue
        if result := answer(message["method"], message.get("params") or {}):
            send(id=message["id"], result=result)
    if "stubborn" in ways:
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
