"""Plans, permissions and questions, answered by keys."""

import pytest

from perch_lsp.home import Home
from perch_lsp.store.ownership import try_lock
from tests.support.scripted import call, hold, say

PLAN = call("propose_plan", title="Tidy up", steps=["Rename it", "Test it"])
TOUCH = call("bash", command="touch ran")


def create(name):
    return call("writeLocalFile", path=name, content="x\n")


@pytest.fixture
def nvim(start):
    return start()


def test_a_plan_can_be_sent_back_and_then_rejected(model, nvim):
    model.play(PLAN, call("propose_plan", title="Smaller", steps=["Rename it"]))
    nvim.send("Go.")
    nvim.answer("f")
    nvim.press("Skip the tests<CR>")
    nvim.read("? Plan: Smaller")
    assert "Skip the tests" in model.requests[1].results[-1]
    assert "Plan: Tidy up · sent back" in nvim.transcript()
    nvim.answer("e")
    nvim.see(":w approves this plan")
    nvim.press("GoMy own step<Esc>")
    nvim.answer("n")
    nvim.read("Stopped: rejected")
    nvim.press("<C-w>b:wq<CR>")
    nvim.see("no longer waits")
    assert nvim.api.current.line == "My own step"


@pytest.mark.parametrize("write", [":w<CR>", ":wq<CR>"])
def test_a_plan_can_be_edited_in_a_buffer(user, model, nvim, write):
    model.play(PLAN)
    nvim.send("Go.")
    nvim.answer("e")
    nvim.see(":w approves this plan")
    nvim.press("GccDocument it<Esc>:write copy<CR><C-w>t:wall<CR>")
    nvim.answer("e")
    assert user.read("copy") == b"# Tidy up\n\n1. Rename it\nDocument it\n"
    nvim.wait(lambda: nvim.api.current.line == "Document it")
    nvim.press("o  in the README<Esc>" + write)
    nvim.read("── Done")
    assert "Document it" in model.requests[-1].results[-1]
    assert "1. Rename it\n  2. Document it\n     in the README" in nvim.transcript()
    assert len(nvim.api.windows) == 3


def test_an_edited_plan_stays_with_its_chat_and_is_sent_back_with_words(model, nvim):
    model.play(PLAN, say("Hello."), PLAN)
    nvim.send("Go.")
    nvim.answer("e")
    nvim.press("Gdd")
    nvim.read("? Plan: Tidy up · edited\n  1. Rename it\n\n")
    nvim.press(":Perch new<CR>Hi.<CR>")
    nvim.read("Hello.")
    nvim.press("<Esc>:Perch next<CR>")
    nvim.read("? Plan: Tidy up · edited\n  1. Rename it\n\n")
    nvim.answer("f")
    nvim.press("No tests<CR>")
    nvim.read("Plan: Tidy up · sent back\n  1. Rename it\n› No tests")
    result = model.wait_for_requests(3)[2].results[-1]
    assert "No tests Their version:\nTidy up\n1. Rename it\nPropose" in result

    nvim.answer("e")
    nvim.press("Gkdd")
    nvim.answer("y")
    nvim.read("── Done")
    assert model.requests[-1].results[-1].endswith("Tidy up\n1. Test it")
    assert len(nvim.api.windows) == 3


def test_a_plan_waits_again_after_a_restart(model, nvim):
    model.play(PLAN)
    nvim.send("Go.")
    nvim.see("Waiting for you: ")
    nvim.command("Perch restart")
    nvim.read("Plan: Tidy up · stopped")
    nvim.answer("y")
    nvim.read("── Done")
    assert "rejected" not in nvim.transcript()


def test_approving_with_edits_asks_only_for_commands(user, model, nvim):
    model.play(PLAN, create("a"), create("b"), TOUCH)
    nvim.send("Go.")
    nvim.answer("Y")
    nvim.read("$ touch ran")
    assert user.read("a") == user.read("b") == b"x\n"
    nvim.see("Edits: Applied without asking")


def test_a_rejection_with_feedback_lets_the_turn_go_on(user, model, nvim):
    model.play(TOUCH)
    nvim.send("Go.")
    nvim.answer("f")
    nvim.press("<Esc>")  # thinks better of it, and the prompt still waits
    nvim.answer("f")
    nvim.press("Use make<CR>")
    nvim.read("── Done")
    assert "Use make" in model.requests[-1].results[-1]
    assert not (user.project / "ran").exists()


def test_a_question_takes_an_option_or_words(model, nvim):
    question = call("ask_user", question="Which store?", options=["SQLite", "Postgres"])
    model.play(question, call("ask_user", question="Which name?"))
    nvim.send("Go.")
    nvim.answer("2")
    nvim.read("  Which name?")
    nvim.answer("f")
    nvim.press("orders<CR>")
    nvim.read("── Done")
    first, second = model.requests[-1].results
    assert "Postgres" in first
    assert "orders" in second


def test_a_question_is_shown_once(model, nvim):
    model.play(call("ask_user", question="Which store?"))
    nvim.send("Go.")
    nvim.see("Waiting for you: ")
    assert nvim.transcript().count("Which store?") == 1


def test_typing_never_answers_a_prompt(user, model, nvim):
    model.play(TOUCH)
    nvim.press(":Perch<CR>")
    nvim.press("Go.<CR>")
    nvim.see("Waiting for you: <Esc> to answer")
    nvim.press("yes")
    nvim.see("It is read after you answer the card.")
    nvim.press("<Esc>yyp")
    nvim.see("Waiting for you: <Tab> to answer")
    assert nvim.draft() == "yes\nyes"
    nvim.press("<Tab>n")
    nvim.read("Stopped: rejected")
    assert not (user.project / "ran").exists()


def test_a_key_pressed_as_the_card_appears_is_not_an_answer(user, model, nvim):
    model.play(TOUCH)
    nvim.press(":Perch<CR>")
    nvim.press("<Esc>")
    nvim.lua("""
        vim.api.nvim_buf_attach(vim.fn.bufnr("perch://transcript"), false, {
          on_lines = function(_, buf)
            local text = table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true))
            return text:find("$ touch ran", 1, true) and vim.api.nvim_input("y") > 0
          end,
        })
    """)
    nvim.send("Go.")
    nvim.answer("n")
    nvim.read("Stopped: rejected")
    assert not (user.project / "ran").exists()


def test_a_command_is_shown_with_its_hidden_characters(model, nvim):
    model.play(call("bash", command="echo `a` \u202eb\x1b[2K\rc\n  y  allow"))
    nvim.send("Go.")
    nvim.see("$ echo `a` <U+202E>b^[[2K^Mc")
    nvim.see(">   y  allow")
    nvim.see("2 lines")


def test_a_prompt_in_another_chat_is_announced_and_reached(user, model, nvim):
    slow = hold([say("One moment."), TOUCH])
    model.play(slow, say("Second chat."))
    nvim.send("First.")
    nvim.read("One")
    nvim.command("Perch new")
    nvim.press("Second.<CR><Esc>")
    nvim.read("Second chat.")
    slow.release()
    nvim.see("“First.” waits: :Perch next")
    nvim.said("“First.”: Waiting for you (:Perch next)")
    nvim.press(":Perch next<CR>")
    nvim.answer("y")
    nvim.read("── Done")
    assert (user.project / "ran").exists()
    assert "Second" not in nvim.transcript()


def test_a_chat_that_ends_out_of_sight_is_free_for_another_window(user, model, nvim):
    slow = hold(say("One moment."))
    model.play(slow)
    nvim.send("First.")
    nvim.read("One")
    first = nvim.lua('return require("perch.session").chat.id')
    nvim.command("Perch new")
    home = Home(user.perch_home, user.perch_home)
    assert try_lock(home, first) is None
    slow.release()
    nvim.wait(lambda: try_lock(home, first))
    nvim.lua('require("perch.session").resume(...)', first)
    nvim.read("One moment.")


def test_a_notification_waits_until_insert_mode_stops_hiding_it(model, nvim):
    slow = hold(say("One moment."))
    model.play(slow)
    nvim.send("Go.")
    nvim.read("One")
    nvim.command("Perch close")
    nvim.lua("""
        vim.api.nvim_create_autocmd("User", {
          pattern = "PerchUpdate",
          callback = function(update) vim.g.event = vim.g.event or update.data.event end,
        })
    """)
    nvim.press("itext")
    slow.release()
    nvim.wait(lambda: nvim.api.vars.get("event") == "ended")
    nvim.press("<Esc>")
    nvim.see("Perch: “Go.”: Done.")


def test_a_closed_panel_notifies_without_a_hit_enter_prompt(model, nvim):
    slow = hold([say("One moment."), call("bash", command="echo " + "long " * 60)])
    model.play(slow)
    nvim.send("Go.")
    nvim.read("One")
    nvim.command("Perch close")
    slow.release()
    nvim.see("Perch: “Go.”: Waiting for you (:Perch)")
    nvim.command("Perch cancel")
    nvim.see("Perch: “Go.”: Stopped.")
    assert len(nvim.api.windows) == 1
