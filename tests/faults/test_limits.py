"""Past each limit comes a refusal that names it, and the manual has the same number."""

import sys

import psutil
import pytest

from benchmarks import limits
from benchmarks.limits import MB
from perch_lsp.app.turns import MAX_MESSAGE_CHARACTERS
from perch_lsp.models.adapters import adapter, incoming
from perch_lsp.permissions.shell import call as nesting
from perch_lsp.permissions.shell import syntax
from perch_lsp.server.transport import MAX_FRAME_BYTES
from perch_lsp.tools import arguments
from perch_lsp.tools.files import moving
from perch_lsp.workspace.disk import MAX_FILE_BYTES
from tests.support.processes import started_by
from tests.support.scripted import call, say, think
from tests.support.user import REPO

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("A file", MAX_FILE_BYTES),
        ("Your message", MAX_MESSAGE_CHARACTERS),
        ("A tool call's arguments", arguments.MAX_CHARACTERS),
        ("One reply", adapter.MAX_CHARACTERS),
        ("One line of a provider's", incoming.MAX_EVENT_BYTES),
        ("A command |", syntax.MAX_BYTES),
        ("A command's nesting", nesting.MAX_DEPTH),
        ("A protocol message", MAX_FRAME_BYTES),
    ],
)
def test_the_manual_states_it(row, limit):
    lines = (REPO / "docs/troubleshooting.md").read_text().partition("## Limits")[2].splitlines()
    assert [f"| {limit:,} " in line for line in lines if line.startswith(f"| {row}")] == [True]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a running process")
def test_far_past_each_limit_a_server_with_little_memory_refuses_and_goes_on(client, user, model):
    client.new(permissions="take-the-wheel")
    client.turn()
    for process in started_by(user):
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 150 * MB,) * 2)
        process.rlimit(psutil.RLIMIT_CPU, (120, 120))
    cases = [
        (limits.frame, 200 * MB, "The limit is 64,000,000 bytes"),
        (limits.read, 20_000 * MB, "over the limit of 20,000,000"),
        (limits.edit, 20_000 * MB, "over the limit of 20,000,000"),
        (limits.lines, 3 * MB, "3000000\t0"),
        (limits.folder, 100_000 * MB, "over the limit of 5,000 files and 100,000,000 bytes"),
        (limits.message, 10 * MB, "over 1,000,000 characters"),
        (limits.event, 40 * MB, "over 8,000,000 bytes in one piece"),
        (limits.refusal, 20 * MB, "over 8,000,000 bytes in one piece"),
        (limits.output, 200 * MB, "left out"),
        (limits.command, 200_000, "over 100,000 bytes"),
        (limits.nesting, 2000, "nested more than 24 deep"),
    ]
    for case, size, said in cases:
        assert said in case(user, model, client, size), case.__name__
    assert client.turn()["stopReason"] == "done"


async def test_a_folder_of_too_many_files_can_be_moved_but_not_copied(perch, user, monkeypatch):
    monkeypatch.setattr(moving, "_MAX_FILES", 2)
    for name in ("a/1", "a/b/2", "a/b/3"):
        user.write(name, "")
    assert "limit of 2 files" in await perch.tool("copyLocalFile", source="a", destination="c")
    assert "Copied" in await perch.tool("copyLocalFile", source="a/b", destination="c")
    assert "Moved" in await perch.tool("moveLocalFile", source="a", destination="d")


async def test_arguments_too_long_or_too_deep_are_refused(perch, user):
    assert "Wrong arguments" in await perch.tool("update_todos", todos="[" * 5000)
    await perch.turn(call("writeLocalFile", path="f", content="x" * arguments.MAX_CHARACTERS))
    assert "over 2,000,000 characters" in perch.items("toolCall")[-1]["text"]
    assert user.tree() == {}


@pytest.mark.parametrize("part", [say, think, lambda text: call("glob", pattern=text)])
async def test_a_reply_that_goes_on_and_on_is_dropped(perch, part, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_CHARACTERS", 1000)
    assert (await perch.turn(part("word " * 201)))["stopReason"] == "error"
    assert "over 1,000 characters" in perch.texts("notice")[-1]
    assert (await perch.turn(part("word " * 190)))["stopReason"] == "done"
