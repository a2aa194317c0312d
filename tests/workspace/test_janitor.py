import os
import subprocess
import uuid

from perch_lsp.execution import janitor
from tests.support.processes import Pids, assert_gone


def test_a_session_that_was_never_named_is_found_by_the_mark_of_one_member(tmp_path):
    pids, mark = Pids(tmp_path), uuid.uuid4().hex
    command = f"env -i sh -c 'echo $$ > {pids.path}; exec sleep 600' & wait"
    environment = {"PATH": os.defpath, janitor.MARK: mark}
    with subprocess.Popen(["sh", "-c", command], env=environment, start_new_session=True):
        unmarked = pids.read()
        assert janitor.kill_processes([], mark) == 2
    assert_gone(unmarked)
