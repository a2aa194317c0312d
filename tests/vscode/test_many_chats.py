"""Several chats at once: worktrees, their drafts, the queue, and the list of chats."""

import re

from playwright.sync_api import expect

from tests.support.scripted import call, error, hold, say
from tests.vscode import SHARED

pytestmark = SHARED

STEPS = "".join(f"step_{n} = {n}\n" for n in range(1, 33))


def change(number, new):
    old = f"step_{number} = {number}\n"
    edit = call("editLocalFile", path="steps.py", old_text=old, new_text=f"step_{number} = {new}\n")
    return [call("readLocalFile", path="steps.py"), edit]


def test_two_chats_in_worktrees_change_a_file_while_the_user_types(code, user, model, repository):
    def start_in_worktree(text, reply):
        model.play(reply)
        with code.focusing_composer():
            code.page.get_by_role("button", name="New Chat in a Worktree").click()
        code.see("A chat in a worktree")
        code.choose("Permissions", "Take the Wheel")
        code.send(text)
        code.wait(reply.reached.is_set)

    def type_in_file(line, text):
        code.editor.click()
        code.go_to_line(line)
        code.press("End")
        code.type(text)

    first, second = hold(change(4, "'four'")), hold(change(28, "'late'"))
    code.open("steps.py", STEPS)
    type_in_file(1, "  # before")
    start_in_worktree("Name the fourth", first)
    code.composer.press_sequentially("For the first")
    start_in_worktree("Name a late one", second)
    expect(code.composer).to_have_value("")
    expect(code.button("Name the fourth: Working")).to_be_visible()
    expect(code.button("Apply")).to_be_disabled()

    model.play(say("The fourth has a name."))
    first.release()
    code.composer.press_sequentially("For the second")
    expect(code.toast("Done · Name the fourth")).to_be_visible()
    model.play(say("See `steps.py:28`."))
    second.release()
    type_in_file(16, "  # meanwhile")
    code.see("See steps.py:28.")
    code.ended()
    mine = STEPS.replace("= 1\n", "= 1  # before\n").replace("= 16\n", "= 16  # meanwhile\n")
    code.shows(mine)
    code.picture("worktree")

    code.button("Apply").click()
    type_in_file(10, "  # applying")
    code.see("Applied 1 file")
    expect(code.composer).to_have_value("For the second")
    code.log.get_by_role("link", name="steps.py:28").click()
    expect(code.editor).to_have_attribute("data-uri", re.compile(re.escape(str(user.perch_home))))
    expect(code.editor).to_contain_text("'late'")
    code.open("steps.py")

    code.button("Name the fourth: Done, unread").click()
    expect(code.composer).to_have_value("For the first")
    code.button("Apply").click()
    code.composer.press("End")
    code.type(" only")
    expect(code.status).to_contain_text("2 hunks in 1 file")
    code.open_chat_list()
    row = code.chat_row("Name a late one")
    expect(row).to_contain_text("worktree · pending changes in 1 file")
    code.picture("chats")
    code.press("Escape")
    code.click_lens("Reject", 1, of=2)
    code.click_lens("Accept", 0, of=1)
    expect(code.lenses("Accept")).to_have_count(0)
    code.editor.click()
    code.press("Control+s")
    mine = mine.replace("= 10\n", "= 10  # applying\n").replace("= 4\n", "= 'four'\n")
    code.wait(lambda: user.read("steps.py").decode() == mine)

    model.play(say("Heard."))
    code.button("Send").click()
    code.see("Heard.")
    code.ended()
    assert "For the first only" in model.requests[-1].text
    assert "Name the fourth" in model.requests[-1].text
    assert not any("For the second" in request.text for request in model.requests)
    code.button("Discard").click()
    expect(code.panel.get_by_role("group", name="Worktree")).to_be_hidden()
    code.ended()  # before the repository is removed
    expect(code.log.get_by_role("article", name="You")).to_have_count(2)


def test_outside_a_repository_a_worktree_is_refused_and_the_chat_stays(code):
    code.turn("Stay here")
    code.page.get_by_role("button", name="New Chat in a Worktree").click()
    expect(code.toast("git repository")).to_be_visible()
    code.see("Stay here")


def test_an_edited_plan_stays_with_its_chat_and_goes_back_with_the_words(code, user, model):
    steps = [f"Sweep room {n}" for n in range(1, 41)]
    model.play(call("propose_plan", title="Clean the house", steps=steps))
    code.choose("Mode", "Plan")
    code.send("Plan the cleaning")
    expect(code.log.get_by_role("heading", name="Clean the house")).to_be_in_viewport()
    code.picture("long-plan")
    code.button("Edit the plan").click()
    edited, note = code.panel.get_by_label("The plan's steps"), code.panel.get_by_label("Send it")
    edited.fill("1. Sweep the hall")
    note.fill("Only the hall")
    code.open("broom.txt", "bristles\n")
    with code.focusing_composer():
        code.press("Shift+End", "Control+Alt+P")
    expect(code.button("Remove broom.txt:1")).to_be_visible()

    code.composer.fill("/new")
    with code.focusing_composer():
        code.button("Send").click()
    expect(code.panel.locator(".welcome")).to_be_visible()
    expect(code.composer).to_have_value("")
    expect(code.button("Remove broom.txt:1")).to_be_hidden()
    code.composer.fill("Not sent yet")
    code.button("Plan the cleaning: Waiting for you").click()
    expect(edited).to_have_value("1. Sweep the hall")

    code.page.reload()
    expect(edited).to_have_value("1. Sweep the hall")
    expect(note).to_have_value("Only the hall")
    expect(code.composer).to_have_value("")
    code.button("Remove broom.txt:1").click()
    code.button("Send this answer").click()
    code.see("You said: Only the hall")
    assert "Sweep the hall" in model.wait_for_requests(2)[1].text
    code.ended()
    expect(code.composer).to_have_value("")
    code.new_chat()
    expect(code.composer).to_have_value("Not sent yet")


def test_messages_are_queued_edited_removed_and_sent(code, model):
    question = hold(call("ask_user", question="Which pot?"))
    model.play(question, say("Brewed."), say("Poured."))
    code.send("Brew the tea")
    for text in ("Pour it", "Spill it", "Warm the pot"):
        code.composer.fill(text)
        expect(code.panel.get_by_text("Enter: Steer", exact=True)).to_be_visible()
        code.composer.press("Alt+Enter")
        expect(code.button(f"Edit “{text}”")).to_be_visible()
    code.button("Remove “Spill it”").click()
    expect(code.button("Edit “Spill it”")).to_be_hidden()
    code.button("Edit “Pour it”").click()
    expect(code.panel.get_by_label("Queued message")).to_be_focused()
    code.type(" slowly\n")
    expect(code.button("Edit “Pour it slowly”")).to_be_visible()

    code.composer.fill("The blue one")
    question.release()
    expect(code.panel.get_by_text("Enter: Steer, after you answer above")).to_be_visible()
    code.picture("queue")
    code.button("Steer with “Warm the pot” now").click()
    code.see("Warm the pot")
    code.button("Make this the answer").click()
    expect(code.panel.get_by_text("Enter: Answer the question")).to_be_visible()
    code.press("Enter")
    code.see("Poured.")
    _, steered, queued = model.requests
    assert "answered: The blue one" in steered.results[-1]
    assert "Warm the pot" in steered.text
    assert "Pour it" not in steered.text
    assert "Pour it slowly" in queued.text
    assert "Spill it" not in queued.text
    expect(code.panel.get_by_role("group", name="Queue")).to_be_hidden()
    code.ended()


def test_a_chat_is_searched_for_renamed_forked_exported_and_deleted(code, model):
    def use(title, button):
        code.open_chat_list()
        code.chat_row(title).hover()
        code.chat_row(title).get_by_role("button", name=button).click()

    model.play(say("A **kingfisher**."), say("A wren."))
    code.turn("Name a bird")
    code.turn("And another")
    code.command("Perch: Copy the Last Answer")
    code.wait(lambda: code.page.evaluate("navigator.clipboard.readText()") == "A wren.")
    use("Name a bird", "Rename")
    code.enter("Rename the chat", "Birds")
    code.new_chat()
    code.composer.fill("/resume kingfish")
    code.button("Send").click()
    expect(code.chat_row("Birds")).to_contain_text("kingfisher")
    code.pick("Birds")

    code.button("Fork from before “And another”").click()
    expect(code.composer).to_have_value("And another")
    code.see("A kingfisher.")
    expect(code.log).not_to_contain_text("wren")
    code.command("Perch: Export the Chat")
    code.pick("Markdown")
    expect(code.editor).to_contain_text("**kingfisher**")
    code.command("Revert and Close Editor")
    code.command("Perch: Delete the Chat")
    code.picture("delete")
    code.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(code.panel.locator(".welcome")).to_be_visible()
    expect(code.composer).to_have_value("")
    code.open_chat_list()
    expect(code.chat_row("Birds")).to_have_count(1)
    code.pick("Birds")
    code.see("A wren.")


def test_a_refused_key_has_a_button_and_continue_is_not_a_message(code, model):
    model.play(error(401), error(401), say("Healthy."))
    code.turn("/health returns 500, why?")
    code.button("Enter a key").click()
    expect(code.page.locator(".quick-input-list .monaco-list-row").first).to_have_text("lab")
    code.press("Escape")
    code.button("Continue").click()
    expect(code.log.get_by_role("group", name="End of the turn")).to_have_count(2)
    expect(code.button("Enter a key")).to_have_count(1)
    code.button("Continue").click()
    code.see("Healthy.")
    expect(code.log.get_by_role("article", name="You")).to_have_count(1)
    code.ended()
