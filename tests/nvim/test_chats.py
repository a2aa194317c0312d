"""Many chats: their list, drafts and queues, and what can be done with an old one."""

import json

import pytest

from tests.support.nvim import STILL
from tests.support.scripted import call, hold, say, stall


@pytest.fixture
def nvim(user, start):
    user.write("f", "one\ntwo\n")
    nvim = start("f", init=STILL, size=(120, 30))
    nvim.press(":Perch<CR>")
    nvim.see("Mode: Agents")
    return nvim


def test_the_list_and_the_status_line_name_each_chat_and_its_state(model, nvim):
    slow = hold([say("One moment."), call("writeLocalFile", path="new", content="x\n")])
    model.play(call("bash", command="touch ran"), stall(), slow)
    for count, text in enumerate(["Run it.", "Think hard.", "Write it."], 1):
        nvim.command("Perch edits auto")
        nvim.see("Edits: Applied")
        nvim.lua("vim.cmd.Perch('send', ...); vim.cmd.Perch('new')", text)  # before any update
        model.wait_for_requests(count)
    slow.release()
    states = "“Run it.”: Waiting for you · “Think hard.”: Working · “Write it.”: Done"
    nvim.has_pending(f"{states} · 1 hunk")
    nvim.press("<Esc>gH")
    nvim.see("✓ Write it.")
    assert [" ".join(line.split()) for line in nvim.api.current.buffer] == [
        "? Run it. Waiting for you · just now",
        "● Think hard. Working · just now",
        "✓ Write it. Done, unread · pending changes in 1 file · just now",
    ]
    nvim.press("G<CR>")
    nvim.read("› Write it.")
    nvim.press("<Esc>gn<Esc>gH")
    nvim.see("  Write it.")
    assert "unread" not in nvim.screen()
    assert "Write it." not in nvim.status()


def test_a_draft_and_its_attachments_stay_with_their_chat(model, nvim):
    nvim.turn("First.")
    nvim.press("<Esc><C-w>hV:Perch<CR>for the first<Esc>gn")
    nvim.press("never sent<Esc>gn")
    nvim.press("<Esc>uu")
    nvim.see("Mode: Agents")
    assert nvim.draft() == ""
    nvim.turn("Third.")
    assert "+ f:1" not in nvim.transcript()

    nvim.open_chat("First.", then=", and more")
    nvim.wait(lambda: nvim.draft() == "for the first, and more")
    nvim.see("+ f:1-1")
    nvim.command("Perch restart")
    nvim.open_chat("never sent", then=" before<CR>")
    nvim.read("› never sent before")
    assert "First." not in model.wait_for_requests(3)[2].text


def test_queued_messages_are_edited_removed_and_sent_in_turn(model, nvim):
    model.play(held := hold(say("One moment.")))
    nvim.see("<CR> Send")
    nvim.press("First.<CR>")
    nvim.see("<CR> Steer · <C-q> Queue")
    nvim.press("Second<C-q>Third.<C-q>Fourth.<C-q>")
    nvim.read("Queued: Fourth.")
    nvim.press("<Esc><Tab>gg/Third<CR>x")
    nvim.wait(lambda: "Third." not in nvim.transcript())
    nvim.press("gg/Second<CR><CR>")
    nvim.see("Queued message")
    nvim.press(", edited.<CR>")
    nvim.read("Queued: Second, edited.")
    nvim.command("Perch new")
    held.release()
    _, second, last = model.wait_for_requests(3)
    assert ("Second, edited." in second.text, "Fourth." in second.text) == (True, False)
    assert ("Fourth." in last.text, "Third." in last.text) == (True, False)


def test_a_queued_message_outlasts_a_stop_and_is_sent_by_a_key(model, nvim):
    model.play(stall())
    nvim.press("First.<CR>")
    model.wait_for_requests(1)
    nvim.press("Second.<C-q>")
    nvim.read("Queued: Second.")
    nvim.press("<C-c>")
    nvim.read("── Stopped")
    nvim.press("<Tab>Gs")
    nvim.read("› Second.")
    nvim.wait(lambda: "Queued" not in nvim.transcript())


def test_new_and_resume_work_as_slash_commands_unless_the_user_has_their_own(user, model, nvim):
    nvim.turn("First.")
    nvim.press("/new<CR>Second.<CR>")
    assert "First." not in model.wait_for_requests(2)[1].text
    nvim.press("/resume<CR>")
    nvim.see("<CR> open · s search")
    nvim.press("q")
    user.write(".perch/commands/new.md", "Make a component.")
    nvim.send("/new")
    assert "Make a component." in model.wait_for_requests(3)[2].text


def test_a_chat_is_found_renamed_exported_and_deleted(model, nvim):
    model.play(say("The pelican did it."), say("Nothing."))
    nvim.turn("Who?")
    nvim.press("<Esc>gy")
    nvim.wait(lambda: nvim.api.funcs.getreg('"') == "The pelican did it.\n")
    nvim.press("gnWhat?<CR>")
    nvim.read("Nothing.")
    nvim.press("<Esc>:Perch chats<CR>spelican<CR>")
    nvim.see("The pelican did it.")
    assert "What?" not in "".join(nvim.api.current.buffer)
    nvim.press("R<C-u>Birds<CR>")
    nvim.wait(lambda: "Birds" in nvim.api.current.line)
    nvim.press("E")
    nvim.wait(lambda: nvim.api.current.buffer.options["filetype"] == "markdown")
    assert "The pelican did it." in nvim.api.current.buffer[:]

    nvim.command("Perch export json")
    nvim.wait(lambda: nvim.api.current.buffer.options["filetype"] == "json")
    assert json.loads("\n".join(nvim.api.current.buffer))
    nvim.press(":set cmdheight=1<CR>:Perch delete-chat<CR>")
    nvim.see("This deletes the chat “What?”")
    nvim.choose("Delete the chat")
    nvim.read("Ask a question")
    nvim.press("<Esc>:Perch chats<CR>")
    nvim.see("Birds")
    assert len(nvim.api.current.buffer) == 1
    nvim.press("D")
    nvim.choose("Delete the chat")
    nvim.see("There are no chats")


def test_a_fork_at_a_message_has_what_came_before_and_the_message_as_its_draft(model, nvim):
    model.play(say("Answer one."), say("Answer two."))
    nvim.turn("First.")
    nvim.turn("Second.")
    nvim.press("mine<Esc><Tab>gg/Second<CR>gF")
    nvim.wait(lambda: nvim.draft() == "Second." and nvim.mode == "i")
    nvim.press(" But shorter.<CR>")
    nvim.read("› Second. But shorter.")
    sent = model.wait_for_requests(3)[2].text
    assert ("Answer one." in sent, "Answer two." in sent) == (True, False)


def test_a_chat_that_another_window_has_leaves_the_panel_as_it_was(model, nvim, start):
    start().turn("Theirs.")
    nvim.turn("Mine.")
    nvim.command("set cmdheight=3")
    nvim.press("my draft")
    nvim.open_chat("Theirs.")
    nvim.said("another")
    nvim.read("› Mine.")
    assert nvim.draft() == "my draft"


def test_an_edit_of_a_queued_message_that_has_been_sent_goes_to_the_input(model, nvim):
    model.play(held := hold(say("One moment.")))
    nvim.command("set cmdheight=3")
    nvim.press("First.<CR>")
    nvim.read("One")
    nvim.press("Second<C-q>")
    nvim.read("Queued: Second")
    nvim.press("<Esc><Tab>G<CR>, too late")
    nvim.see("Second, too late")
    held.release()
    nvim.wait(lambda: nvim.turns_ended() == 2)
    nvim.press("<CR>")
    nvim.wait(lambda: nvim.draft() == "Second, too late")


def test_a_chat_is_deleted_while_it_works(model, nvim):
    model.play(stall())
    nvim.command("set cmdheight=3")
    nvim.press("First.<CR>")
    model.wait_for_requests(1)
    nvim.read("› First.")
    nvim.press("<Esc>:Perch delete-chat<CR>")
    nvim.choose("Delete the chat")
    nvim.read("Ask a question")
    nvim.has_pending("")
    nvim.turn("Second.")
    assert "First." not in model.requests[1].text
