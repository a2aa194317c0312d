"""`chat` in a real pseudo-terminal."""

import base64
import contextlib
import json
import os
import re
import select
import subprocess

import pytest

from tests.support.scripted import call, hold, say, stall

pty = pytest.importorskip("pty")
pytestmark = [pytest.mark.real_process, pytest.mark.slow]
_COLOURS = re.compile(rb"\x1b\[[\d;]*m")


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self._process, self._unread = descriptor, process, b""

    def see(self, *texts):
        """Wait for each text in turn, in what has been printed since the last one."""
        for text in map(str.encode, texts):
            while text not in (shown := _COLOURS.sub(b"", self._unread)):
                assert select.select([self._descriptor], [], [], 30)[0], (text, shown)
                self._unread += os.read(self._descriptor, 65536)
            self._unread = shown.partition(text)[2]

    def press(self, keys):
        os.write(self._descriptor, keys.encode())

    def leave(self):
        self.press("/exit\r")
        self.see("To go on: perch-lsp chat --resume")
        assert self._process.wait(30) == 0


@pytest.fixture
def chat(user):
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            ours, theirs = pty.openpty()
            streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
            command = [user.command, "chat", *arguments]
            env = user.env | {"PROMPT_TOOLKIT_NO_CPR": "1"}
            process = subprocess.Popen(command, cwd=user.project, env=env, **streams)
            stack.enter_context(process)
            stack.callback(process.kill)
            stack.callback(os.close, ours)
            os.close(theirs)
            return Terminal(ours, process)

        yield start


def test_tab_queues_a_message_that_can_be_edited_and_enter_steers(chat, model):
    reply = hold(say("Halfway there."))
    model.play(reply, say("Steered."), say("Followed up."))
    terminal = chat("Go.")
    terminal.see("Tab: Queue")
    model.wait_for_requests(1)
    terminal.press("Later\t")
    terminal.see("Queue > Later", "Queued 1: Later")
    terminal.press("/queue Never\r")
    terminal.see("Queued 2: Never")
    terminal.press("/queue remove 2\r/queue edit 1\r")
    terminal.see("Edit the queued message >")
    terminal.press(", please\rNow\r/queue\r")
    terminal.see("Steer > Now", "Queued 1: Later, please\r\n")
    terminal.press("/queue edit 2\r")
    terminal.see("There is no queued message 2.")
    reply.release()
    terminal.see("Steered.", "Done · lab/main", "> Later, please", "Followed up.")
    terminal.leave()
    assert [one.user_texts[-1] for one in model.requests] == ["Go.", "Now", "Later, please"]


def test_a_queued_message_outlasts_a_stop_and_a_run(chat, user, model):
    model.play(stall(), say("Did the other."), say("Did the later one."))
    terminal = chat("Go.")
    terminal.see("Tab: Queue")
    model.wait_for_requests(1)
    terminal.press("Later\t")
    terminal.see("Queued 1: Later")
    terminal.press("\x03")
    terminal.see("your queued messages wait")
    terminal.leave()
    assert user.perch("run", "--continue", "Other.").returncode == 0
    terminal = chat("--continue")
    terminal.see("Queued 1: Later")
    terminal.press("/queue send\r")
    terminal.see("Did the later one.")  # not "Done", which the replayed turn may print only now
    assert [one.user_texts[-1] for one in model.requests[1:]] == ["Other.", "Later"]


def test_a_waiting_plan_rings_and_is_asked_again_on_resume(chat, model):
    model.play(call("propose_plan", title="Mend it", steps=["Edit"]), say("Mended."))
    terminal = chat("--mode", "plan", "Go.")
    terminal.see("? Plan: Mend it", "\a")
    terminal.leave()
    terminal = chat("--continue")
    terminal.see("> Go.", "Mode: Plan · Permissions: Ask first", "? Plan: Mend it", "\a")
    terminal.press("y\r")
    terminal.see("Mended.")
    assert "The user approved the plan" in model.requests[-1].text


def test_the_picker_searches_and_resumes_with_the_chats_cards_and_copy_takes_its_answer(
    chat, user, model
):
    model.play(call("bash", command="echo built"), say("A **walrus**."), say("A heron."))
    user.perch("run", "--permissions", "take-the-wheel", "First.")
    user.perch("run", "Second.")
    terminal = chat("--resume")
    terminal.see("1. Second.", "2. First.", "cancel >")
    terminal.press("walrus\r")
    terminal.see("1. First.", "cancel >")
    terminal.press("1\r")
    terminal.see("> First.", "✓ Run echo built", "  built", "walrus", "Done · lab/main", "Ctrl-D")
    terminal.press("/copy\r")
    terminal.see(f"\x1b]52;c;{base64.b64encode(b'A **walrus**.').decode()}\a")
    terminal.press("/resume heron\r")
    terminal.see("1. Second.", "cancel >")
    terminal.press("1\r")
    terminal.see("> Second.", "Back in chat")
    terminal.press("More.\r")
    terminal.see("Done · lab/main")
    terminal.leave()
    assert model.requests[-1].user_texts[-2:] == ["Second.", "More."]


def test_copy_uses_the_desktops_program_if_there_is_one(chat, user, model):
    program = user.folder / "bin/wl-copy"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\ncat > {user.folder}/copied\n")
    program.chmod(0o755)
    user.env |= {"WAYLAND_DISPLAY": "none", "PATH": f"{program.parent}:{user.env['PATH']}"}
    terminal = chat("Go.")
    terminal.see("Done · lab/main")
    terminal.press("/copy\r")
    terminal.see("Copied the last answer.")
    assert (user.folder / "copied").read_text() == "Done."


def test_new_worktree_leaves_the_users_files_alone_until_it_is_applied(chat, user, model):
    user.commit()
    model.play(call("writeLocalFile", path="a.txt", content="one\n"))
    terminal = chat("--auto-edits")
    terminal.see("Ctrl-D")
    terminal.press("/new --worktree\rGo.\r")
    terminal.see("A new chat, in a worktree.", "Done · lab/main")
    assert user.tree() == {}
    terminal.press("/worktree apply\r")
    terminal.see("Applied 1 file")
    terminal.leave()
    assert user.read("a.txt") == b"one\n"
    assert len(json.loads(user.perch("chats", "--json").stdout)) == 1


def test_a_chat_with_no_model_says_so_at_once(chat):
    chat().see("Perch has no model yet.")
