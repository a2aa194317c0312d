"""The side panel's cards, its composer and its keys."""

import re
import socket

from playwright.sync_api import expect

from tests.support.scripted import call, hold, say, stall, think
from tests.vscode import SHARED

pytestmark = SHARED

PLAN = call("propose_plan", title="Tidy up", steps=["Sweep", "Dust"])


def test_a_reply_streams_with_code_and_links_and_its_text_stays_text(code, user, model):
    user.write("src/till.py", "a = 1\nb = 2\nc = 3\n")
    reply = hold(
        say(
            "Look at `src/till.py:3`, not at `os.path` or gone.py:1.\n\n"
            "```python\ndef f(): return '<b>'\n```\n\n"
            "1. Then:\n   ```\n   <b>make</b>\n   ```\n\n"
            f"<img src='{model.url}/a' onerror='document.title=1'> ![x]({model.url}/b)\n\n"
            "[run](command:workbench.action.files.newUntitledFile) [js](javascript:void(0))"
        )
    )
    model.play([think("A *private* thought."), call("glob", pattern="<i>*</i>")], reply)
    code.send("<u>Hello</u>")
    answer = code.log.get_by_role("article", name="Perch")
    expect(answer).to_have_text("Look")
    reply.release()
    code.ended()

    expect(answer.locator(".hljs-keyword").first).to_have_text("def")
    expect(answer.locator("li").get_by_label("Copy the code")).to_have_count(1)
    code.see("<b>make</b>")
    code.see("<img src=")
    code.see("<i>*</i>")
    assert code.log.locator("img, u, b, i:not(.codicon)").count() == 0
    expect(answer.get_by_role("link").first).to_have_text("src/till.py:3")
    targets = answer.locator("[href]").evaluate_all("links => links.map(link => link.href)")
    assert all(target.startswith(model.url) for target in targets)
    assert answer.locator("[role=link]").count() == 1
    violation = """url => new Promise(resolve => {
        document.addEventListener('securitypolicyviolation', e => resolve(e.violatedDirective));
        Object.assign(new Image(), {src: url});
    })"""
    assert answer.evaluate(f"(_, url) => ({violation})(url)", model.url) == "img-src"

    expect(code.log).not_to_contain_text("private")
    code.button("Thinking").click()
    code.see("A private thought.")
    answer.get_by_text("run", exact=True).click()
    answer.get_by_role("link", name="src/till.py:3").click()
    expect(code.page.locator('[id="status.editor.selection"]')).to_contain_text("Ln 3,")
    expect(code.page.locator(".tabs-container .tab")).to_have_text(["till.py"])


def test_names_task_lists_and_tables_are_readable_in_a_narrow_panel(code, user, model):
    user.write("shop/deep/trolley.py", "a = 1\nb = 2\n")
    user.write("Makefile", "all:\n\ttrue\n")
    row = "| one two three four | five six seven eight | nine ten eleven twelve |\n"
    text = "See trolley.py:2, Makefile:2 and __init__.py.\n\n- [ ] Open\n- [x] Shut\n\n"
    model.play(say(text + row + "|-|-|-|\n" + row))
    code.turn()
    answer = code.log.get_by_role("article", name="Perch")
    expect(answer.get_by_role("link")).to_have_text(["trolley.py:2", "Makefile:2"])
    expect(answer).to_contain_text("__init__.py")
    assert [box.is_checked() for box in answer.get_by_role("checkbox").all()] == [False, True]
    assert answer.get_by_role("cell").first.bounding_box()["height"] < 30  # one line
    code.picture("markdown")


def test_a_plan_and_a_question_are_answered_from_the_keyboard(code, model):
    def tab_to(target, key="Shift+Tab"):
        expect(target).to_be_enabled()
        for _ in range(20):
            code.press(key)
            if target.evaluate("element => element == document.activeElement"):
                return
        raise AssertionError(f"{key} doesn't reach it")

    question = call("ask_user", question="Which room?", options=["Hall", "Attic"])
    echo = call("bash", command="echo hall")
    model.play(PLAN, PLAN, question, question, echo, call("bash", command="echo\u202e true"))
    code.composer.focus()
    tab_to(code.button("Mode: Agents"), "Tab")
    code.press("Enter", "ArrowDown", "Enter")
    expect(code.button("Mode: Plan")).to_be_focused()
    code.press("Shift+Tab")
    code.type("Clean\n")

    tab_to(code.panel.get_by_label("Send it back"))
    code.type("Mop too\n")
    code.see("sent back")
    assert "Mop too" in model.wait_for_requests(2)[1].results[-1]

    tab_to(code.button("Edit the plan"))
    code.press("Enter", "Control+End")
    code.type("\n3. Mop")
    code.press("Alt+y")
    tab_to(code.button("Attic"))
    assert "Mop" in model.requests[2].results[-1]
    code.press("Enter")

    assert "Attic" in model.wait_for_requests(4)[3].results[-1]
    expect(code.log.locator(".tool", has_text="Attic")).to_be_visible()
    expect(code.button("Attic")).to_be_enabled()
    code.type("The cellar\n")  # in the composer
    tab_to(code.panel.get_by_label("Reject, and say"))
    assert "answered: The cellar" in model.requests[4].results[-1]
    code.type("Not the hall")
    code.press("Alt+n")

    code.see("echo‹U+202E› true")
    expect(code.button("Reject")).to_be_enabled()
    code.resize_panel(180)
    title = code.log.get_by_role("heading", name="Run this command?")
    code.wait(lambda: code.log.bounding_box()["width"] < 200)
    assert title.bounding_box()["height"] < 45  # two lines, and not a few letters to a line
    code.resize_panel(300)
    code.composer.click()
    assert "Not the hall" in model.requests[5].results[-1]
    expect(code.composer).to_have_value("")
    code.press("Alt+n")
    code.see("Stopped: rejected")
    expect(code.composer).to_be_focused()


def test_live_output_todos_and_tasks_show_and_can_be_stopped(code, model):
    todos = [{"text": "Start it", "status": "done"}, {"text": "Watch it", "status": "in_progress"}]
    model.play(
        call("update_todos", todos=todos),
        call("run_in_background", command="sleep 600"),
        call("bash", command=r"printf '\033[31mlive-%s\033[0m\n' 42; sleep 600"),
    )
    code.choose("Permissions", "Take the Wheel")
    code.send()
    expect(code.log.get_by_role("group", name="Output")).to_have_text("live-42")
    expect(code.panel.locator(".dock")).to_contain_text(re.compile("Watch it.*1 of 2.*sleep 600"))
    code.composer.press("Escape")
    expect(code.log.get_by_role("group", name="End of the turn")).to_contain_text("Stopped")
    code.button("Stop task 1").last.click()
    expect(code.panel.locator(".dock")).to_be_hidden()


def test_a_sandboxed_server_has_a_link_and_its_end_wakes_the_chat(code, model):
    serve = "from http.server import *; "
    serve += "HTTPServer(('', 0), SimpleHTTPRequestHandler).handle_request()"
    model.play(
        call("run_in_background", command=f'python3 -c "{serve}"', wake=True), say("It is up.")
    )
    code.choose("Permissions", "Auto Review")
    code.send()
    code.see("It is up.")
    address = code.log.get_by_role("link", name="http://127.0.0.1").get_attribute("href")
    code.picture("server")
    model.play(say("Somebody has looked."))
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as browser:
        browser.sendall(b"GET / HTTP/1.0\r\n\r\n")
        code.see("Somebody has looked.")
    expect(code.log.get_by_role("link", name=address)).to_be_hidden()


def test_mentions_complete_and_pasted_and_dropped_files_go_along(code, user, model):
    user.write("docs/prices.md", "A pear is 3.\n")
    dropped = user.write("dropped.txt", "A plum is 5.\n")
    code.command("File: New Untitled Text File")
    expect(code.editor).to_have_class(re.compile(r"\bfocused\b"))
    code.type("A date is 2.")
    code.press("Shift+Home", "Control+Alt+P")
    expect(code.composer).to_be_focused()
    code.editor.click()
    code.press("Control+a", "Delete")  # or closing it would ask
    code.open("open.txt", "A fig is 7.\nA lime is 9.\n")
    code.press("Shift+End", "Control+Alt+P")
    expect(code.composer).to_be_focused()
    code.editor.click()
    code.press("Control+Home")
    code.type("Fruit\n")
    expect(code.button("Remove open.txt:2")).to_be_visible()
    code.composer.click()
    code.type("/perm")
    expect(code.panel.get_by_role("option")).to_contain_text(["/permissions"])
    code.composer.fill("")
    code.composer.fill("See @pric")  # at once: Enter ignores the options for a shorter text
    expect(code.panel.get_by_role("option")).to_have_text(["@docs/prices.md file"])
    code.press("Enter")
    expect(code.composer).to_have_value("See @docs/prices.md ")

    bring = """(box, uri) => {
        const [pasted, dropped] = [new DataTransfer(), new DataTransfer()];
        pasted.items.add(new File(['A kiwi is 4.'], 'pasted.txt'));
        dropped.setData('text/uri-list', uri);
        box.dispatchEvent(new ClipboardEvent('paste', {clipboardData: pasted, bubbles: true}));
        box.dispatchEvent(new DragEvent('drop', {dataTransfer: dropped, bubbles: true}));
    }"""
    code.composer.evaluate(bring, f"vscode-remote://host{dropped}")
    for name in ("pasted.txt", "dropped.txt"):
        expect(code.button(f"Remove {name}")).to_be_visible()
    code.composer.press("Enter")
    code.see("Done.")
    request = model.requests[0].text
    for words in ("pear is 3", "kiwi is 4", "plum is 5", "fig is 7", "date is 2", "open.txt open"):
        assert words in request
    assert "lime" not in request
    expect(code.button("Remove pasted.txt")).to_be_hidden()


def test_a_hidden_panel_notifies_and_a_crashed_server_resumes_the_chat(code, model):
    question = hold(call("ask_user", question="[Tea](command:perch.chat.new)?"))
    ending = hold(say("Tea it is."))
    model.play(question, ending)
    code.send("Put the kettle on")
    code.press("Control+Shift+E")
    expect(code.composer).to_be_hidden()
    question.release()
    toast = code.toast("Waiting for you · Put the kettle on")
    expect(toast).to_contain_text("command:perch.chat.new")
    assert toast.locator(".notification-list-item-message a").count() == 0
    with code.focusing_composer():
        toast.get_by_role("button", name="Show").click()
    code.panel.get_by_label("Your answer").fill("Yes")
    code.button("Send this answer").click()

    code.new_chat()
    expect(code.log).not_to_contain_text("kettle")
    ending.release()
    expect(code.toast("Done · Put the kettle on")).to_be_visible()
    code.open_chat_list()
    code.pick("Put the kettle on")
    code.see("Tea it is.")

    milk = hold(call("ask_user", question="Milk?"))
    model.play(milk)
    code.send("Pour it")
    code.composer.fill("Two sugars")  # begun before the question, so no answer to it
    milk.release()
    code.panel.get_by_label("Your answer").fill("Oat milk")
    code.send("Two sugars")
    (server,) = code.servers()
    server.kill()
    expect(code.toast("server stopped unexpectedly")).to_be_visible()
    expect(code.composer).to_have_value("Oat milk")
    code.turn("Still there?")
    assert "Put the kettle on" in model.requests[-1].text


def test_a_long_turn_is_found_running_and_only_its_end_is_drawn(code, model):
    parts = [part for n in range(120) for part in (think(f"Hm {n}."), say(f"Line {n}."))]
    model.play([*parts, call("glob", pattern="*.none")], stall())
    code.send("Count on")
    model.wait_for_requests(2)
    code.new_chat()
    code.open_chat_list()
    code.pick("Count on")
    code.button("Stop").click()  # though the turn began more than a page ago
    code.see("Stopped")
    replies = code.log.locator("article.reply")
    expect(replies.last).to_have_text("Line 119.")
    expect(replies.last).to_be_in_viewport()
    drawn, top = replies.count(), replies.first.inner_text()
    assert drawn <= 100

    code.log.evaluate("log => log.scrollTop = 0")
    code.wait(lambda: replies.count() > drawn)
    expect(code.log.get_by_text(top, exact=True)).to_be_in_viewport()
    code.button("Go to the end").click()
    expect(replies).to_have_count(drawn)
    expect(replies.last).to_be_in_viewport()
