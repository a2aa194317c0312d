"""File locks, within a process and between processes."""

import sys
from pathlib import Path

import anyio
import psutil
import pytest

from perch_lsp.home import Home
from perch_lsp.workspace.locks import FileLocks

pytestmark = pytest.mark.anyio

HOLDER = """
import sys, anyio
from pathlib import Path
from perch_lsp.home import Home
from perch_lsp.workspace.locks import FileLocks

async def main():
    home = Path(sys.argv[1])
    async with FileLocks(Home(home, home)).hold([Path("/p/7")]):
        print("held", flush=True)
        sys.stdin.read()

anyio.run(main)
"""
MANY = [Path(f"/p/{n}") for n in range(10_000)]


@pytest.fixture
def locks(tmp_path: Path) -> FileLocks:
    return FileLocks(Home(tmp_path, tmp_path))


async def test_another_process_is_waited_for_until_it_dies(locks, tmp_path):
    async with await anyio.open_process([sys.executable, "-c", HOLDER, tmp_path]) as other:
        await other.stdout.receive()
        with anyio.move_on_after(0.5) as waiting:
            async with locks.hold(MANY):
                pass
        assert waiting.cancelled_caught
        assert not any(map(locks.is_held, MANY))
        async with locks.hold([Path("/p/8")]):
            other.kill()
        async with locks.hold(MANY):
            opened = psutil.Process().open_files()
            assert sum(Path(f.path).is_relative_to(tmp_path.resolve()) for f in opened) == 1


async def test_tasks_that_name_paths_in_opposite_orders_take_turns(locks):
    log = []

    async def work(paths: list[Path]) -> None:
        async with locks.hold(paths):
            log.append("in")
            await anyio.wait_all_tasks_blocked()
            log.append("out")

    async with anyio.create_task_group() as tasks:
        for paths in (MANY[:9], MANY[8::-1], MANY[4:5]):
            tasks.start_soon(work, paths)
    assert log == ["in", "out"] * 3
