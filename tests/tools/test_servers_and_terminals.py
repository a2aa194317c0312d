"""Background tasks: servers on the chat's loopback, programs in a terminal, and waking a chat."""

import os
import signal
import socket
import urllib.request

import anyio
import psutil
import pytest

from tests.support.harness import ALLOW, Harness, bash, verdict
from tests.support.ports import free_port
from tests.support.processes import assert_gone
from tests.support.scripted import call, say, stall
from tests.support.user import program

pytestmark = pytest.mark.anyio
SERVER = """
import http.server, socket, sys
class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[2] else socket.AF_INET
Server((sys.argv[2], int(sys.argv[1])), http.server.SimpleHTTPRequestHandler).serve_forever()
"""
RUDE = """
import socket, struct, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while client := server.accept()[0]:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()
"""
BUGGY = """def mean(values):
    total = sum(values)
    return total / (len(values) - 1)


print(mean([2, 4, 6]))
"""


@pytest.fixture(autouse=True)
def settings(user, model):
    program("bwrap")
    user.configure(f'reviewer_model = "lab/judge"\npermissions = "auto-review"\n{model.config()}')
    user.write("serve.py", SERVER)
    user.write("page.txt", "the page\n")


@pytest.fixture
def port():
    return free_port()


def start(command, **arguments):
    return call("run_in_background", command=command, **arguments)


def write(text):
    return call("write_to_background_task", id="1", text=text)


def reviews(model):
    return sum(request.model == "judge" for request in model.requests)


async def from_outside(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return await anyio.to_thread.run_sync(lambda: opener.open(address, timeout=30).read())


async def address_on_card(perch):
    (address,) = await perch.until(lambda: perch.items("task")[-1].get("addresses"))
    return address


async def test_a_server_is_started_probed_and_restarted_with_no_review(perch, user, model, port):
    serve, probe = (
        start(f"python3 -m http.server {port}"),
        bash(f"curl -s localhost:{port}/page.txt"),
    )
    await perch.turn(
        [serve, probe],
        [call("kill_background_task", id="1"), serve, probe],
        call("web_fetch", url=f"http://localhost:{port}/page.txt"),
    )
    assert ["the page" in told for told in perch.told] == [False, True, False, False, True, True]
    assert (reviews(model), perch.prompts, perch.chat.safety.read_outside) == (0, [], False)
    await perch.new()
    await perch.turn(bash(f"python3 -c 'import socket as s; s.socket().connect((\"\", {port}))'"))
    assert "Connection refused" in perch.told[0]  # another chat has another loopback
    await perch.turn(probe, verdict("allow"))  # to which this is one of the user's servers
    assert ("the page" in perch.told[1], reviews(model)) == (True, 1)


async def test_a_server_that_resets_its_connections_harms_nothing(perch, user, port):
    user.write("rude.py", RUDE)
    await perch.turn(start(f"python3 rude.py {port}"))
    address = await address_on_card(perch)
    for _ in range(100):
        with pytest.raises(OSError, match=r"reset|closed|Broken|connected"):
            await from_outside(address)
    assert "listening on port" in await perch.tool("list_background_tasks")


async def test_the_user_can_open_it_until_it_ends(user, model, port):
    user.write("large.bin", os.urandom(3_000_000))
    before = set(psutil.Process().children(recursive=True))
    async with Harness(user, model).running() as perch:
        await perch.turn(start(f"python3 serve.py {port} 127.0.0.1"))
        address = await address_on_card(perch)
        assert address == f"http://127.0.0.1:{port}"
        assert await from_outside(f"{address}/large.bin") == user.read("large.bin")
        started = set(psutil.Process().children(recursive=True)) - before
        await perch.turn(text="/tasks stop 1")
        assert perch.items("task")[0]["addresses"] is None
    assert_gone(list(started))
    with pytest.raises(OSError, match="refused"):
        await from_outside(address)


async def test_a_port_that_the_user_holds_stays_theirs(perch, model):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        port = theirs.getsockname()[1]
        await perch.turn(
            start(f"python3 serve.py {port} 127.0.0.1"),
            call("web_fetch", url=f"http://localhost:{port}/page.txt"),
        )
        address = await address_on_card(perch)
        assert await from_outside(f"{address}/page.txt") == b"the page\n"
        assert ("the page" in perch.told[1], address in model.requests[-1].text) == (True, True)
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()


async def test_the_shared_loopback_leads_nowhere_else(perch, model):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        probe = f"python3 -c 'import socket; socket.create_connection({theirs.getsockname()})'"
        await perch.turn(start("sleep 600"), bash(probe.replace("('127.0.0.1'", '("127.0.0.1"')))
    assert ("Connection refused" in perch.told[1], reviews(model)) == (True, 0)


async def test_a_server_outside_the_sandbox_is_reached_through_a_review(perch, model, port):
    serve = start(f"python3 serve.py {port} 127.0.0.1", sandbox=False)
    probe = bash(
        f"curl -s --retry 30 --retry-connrefused --retry-delay 1 127.0.0.1:{port}/page.txt"
    )
    await perch.turn(serve, verdict("allow"), probe, verdict("allow"))
    assert ("the page" in perch.told[1], reviews(model)) == (True, 2)


async def until_shown(perch, text):
    await perch.until(lambda: text in perch.texts("task")[0])


async def test_a_session_in_pdb(perch, user, model):
    user.write("mean.py", BUGGY)
    await perch.turn(start("python3 -m pdb mean.py", terminal=True))
    await until_shown(perch, "(Pdb)")
    await perch.turn(write("b 3"), write("c\n"), write("p total, len(values)"))
    await until_shown(perch, "(12, 3)")
    await perch.turn(write("q"), call("wait_for_background_task", id="1"), write("c"))
    assert "(12, 3)" in "".join(perch.told)
    assert ("exit code 0" in perch.told[-1], reviews(model), perch.prompts) == (True, 0, [])


@pytest.fixture
def ignoring_ctrl_c():
    """Ignore Ctrl-C, as Perch does when a script has started it with `&`."""
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("permissions", ["auto-review", "take-the-wheel"])
async def test_a_program_gets_a_password_and_ctrl_c(ignoring_ctrl_c, perch, user, permissions):
    code = "import signal\ntry: print(len(open('/dev/tty').readline()), 'typed'); signal.pause()\n"
    user.write(
        "ask.py", f"print('ready', end='')\n{code}except KeyboardInterrupt: print('stopped')"
    )
    await perch.new(permissions=permissions)
    await perch.turn(start("python3 ask.py", terminal=True), write("four"))
    await until_shown(perch, "5 typed")
    await perch.turn(write("\x03"))
    await until_shown(perch, "stopped")


async def test_input_passes_the_gate(perch, user, model):
    user.configure(
        f'reviewer_model = "lab/judge"\n{model.config()}\n[rules]\ndeny = ["bash(id *)"]'
    )
    await perch.new(permissions="auto-review")
    shell = start("bash --norc", terminal=True, sandbox=False)
    await perch.turn(shell, verdict("allow"), write("touch m"), verdict("deny"), write("id"))
    assert '"input": "touch m"' in model.requests[-3].user_texts[0]
    assert perch.told[2].startswith("Blocked by the user's rule")
    await perch.turn(write("echo > .mcp.json"))
    await perch.turn(text="/permissions default")
    await perch.turn(write("echo $((6 * 7))"), answers=[ALLOW])
    await until_shown(perch, "42")
    assert [(p["risk"], p["command"]) for p in perch.prompts] == [
        ("critical", "echo > .mcp.json"),
        ("high", "echo $((6 * 7))"),
    ]
    assert sorted(user.tree()) == ["page.txt", "serve.py"]


async def test_a_task_without_a_terminal_says_how_to_get_one(perch):
    await perch.turn(start("sleep 600"), write("x"))
    assert "terminal=true" in perch.told[1]


@pytest.fixture
def gate(user):
    os.mkfifo(path := user.folder / "go")
    return path


async def test_a_task_wakes_an_idle_chat_if_the_model_asked(perch, model, gate):
    await perch.new(permissions="take-the-wheel")
    await perch.turn(start(f"cat {gate}", wake=True), say("I'll be back."))
    model.play(say("The build passed."))
    await anyio.to_thread.run_sync(gate.write_text, "built\n")
    await perch.until(lambda: [t["status"] for t in perch.items("turn")] == ["ended"] * 2)
    assert perch.texts("message")[-1] == "The build passed."
    assert "exit code 0" in model.requests[-1].user_texts[-1]


@pytest.mark.parametrize("why_not", ["not asked", "cancelled", "heard"])
async def test_and_otherwise_it_does_not(perch, model, gate, why_not):
    await perch.new(permissions="take-the-wheel")
    task = start(f"cat {gate}" if why_not != "heard" else "true", wake=why_not != "not asked")
    if why_not == "cancelled":
        model.play(task, stall())
        await perch.start()
        await anyio.to_thread.run_sync(model.wait_for_requests, 2)
        await perch.session.cancel(perch.chat.id)
    else:
        await perch.turn(
            task, call("wait_for_background_task", id="1", timeout_s=30 * (why_not == "heard"))
        )
    if why_not != "heard":
        await anyio.to_thread.run_sync(gate.write_text, "built\n")
    await perch.chat.tasks.get("1").ended.wait()
    await anyio.wait_all_tasks_blocked()
    assert len(perch.items("turn")) == 1


def test_the_terminal_gives_the_address(user, model, port):
    model.play(start(f"python3 -m http.server {port}"), bash(f"curl -s localhost:{port}/page.txt"))
    assert f"Task 1 is at http://127.0.0.1:{port}\n" in user.perch("run", "Go.").stderr


def test_a_run_says_that_it_cannot_be_woken(user, model):
    model.play(start("sleep 600", wake=True))
    assert user.perch("run", "Go.").returncode == 0
    assert "use wait_for_background_task" in model.requests[-1].results[0]
