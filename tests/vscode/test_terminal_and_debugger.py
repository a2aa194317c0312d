"""What Perch sees of the user's terminal and of the JavaScript debugger."""

import json
import re

from playwright.sync_api import expect

from tests.support.scripted import call, say
from tests.support.user import program
from tests.vscode import SHARED

pytestmark = SHARED

PROGRAM = """\
function total(prices) {
  let sum = 4000 + 217;
  debugger;
  sum += prices.length;
  sum *= 2;
  return sum + prices[3].net;
}
total([1, 2]);
"""


def test_a_failed_command_is_offered_for_fixing_and_can_be_mentioned(code, user, model):
    user.write("ask.sh", 'read -r number; echo "missing $((6 * number)) parts"; exit "$1"\n')
    offer = code.page.locator('[id="perch-lsp.perch.fix"]')

    def run(exit_code, number):
        # VS Code can lose the output of a command that ends at once, so this one waits for input.
        code.type(f"sh ask.sh {exit_code}\n")
        tab = code.page.locator(".terminal-tabs-entry, .single-terminal-tab")
        expect(tab).to_have_text("sh")
        code.type(f"{number}\n")
        expect(tab).not_to_have_text("sh")  # or the next run would seem to have started

    code.command("Terminal: Create New Terminal")
    # The mark beside the prompt shows that shell integration is active.
    code.page.locator(".terminal-command-decoration").first.wait_for(state="attached")
    run(3, 7)
    expect(offer).to_be_visible()
    code.picture("terminal")
    with code.focusing_composer():
        offer.click()
    sent = model.wait_for_requests(1)[0].text
    assert "sh ask.sh 3" in sent
    assert "missing 42 parts" in sent
    assert "\x1b" not in sent
    expect(offer).to_be_hidden()
    code.ended()

    code.page.locator(".terminal-wrapper.active .xterm").click()
    run(0, 5)
    code.page.locator(".terminal-command-decoration.codicon-terminal-decoration-success").wait_for()
    code.composer.fill("See @termi")  # at once: Tab ignores the options for a shorter text
    expect(code.panel.get_by_role("option", name="@terminal")).to_be_visible()
    code.press("Tab", "Enter")
    assert "missing 30 parts" in model.wait_for_requests(2)[1].text
    code.ended()
    code.command("Terminal: Kill All Terminals")
    expect(code.page.locator(".terminal-wrapper.active")).to_be_hidden()  # which moves the focus


def test_a_shell_commands_output_stays_in_sight(code):
    code.turn("!expr 4700 + 11")
    expect(code.log.get_by_role("img", name="Done")).to_be_visible()
    expect(code.log.get_by_role("group", name="Output")).to_have_text("4711")


def test_a_shell_command_does_not_answer_a_waiting_question(code, model):
    model.play(call("ask_user", question="Which one?"), say("Noted."))
    code.send("Look around")
    answer = code.panel.get_by_label("Your answer")
    expect(answer).to_be_visible()
    code.send("!echo $((9 * 9)) bottles")
    expect(answer).to_be_visible()
    code.composer.fill("!= is the one")
    code.button("Send").click()
    code.see("Noted.")
    assert "answered: != is the one" in model.requests[1].results[-1]


def test_the_model_sees_a_paused_programs_variables_and_steps(code, user, model):
    launch = {"type": "node", "request": "launch", "name": "Total", "program": "${file}"}
    launch |= {"runtimeExecutable": program("node"), "internalConsoleOptions": "neverOpen"}
    code.configure({"debug.showInStatusBar": "always"})
    settings = user.write(".vscode/launch.json", json.dumps({"configurations": [launch]}))
    model.play(
        call("debug_step", action="over"),
        call("debug_breakpoint", path="total.js", line=6),
        call("debug_step", action="continue"),
        call("debug_evaluate", expression="sum + 1"),
        call("debug_evaluate", expression="prices[3].net"),
        call("debug_breakpoint", path="total.js", line=6, remove=True),
        call("debug_step", action="continue"),
        say("There is no fourth price."),
    )
    code.choose("Permissions", "Take the Wheel")
    code.open("total.js", PROGRAM)
    expect(code.page.locator('[id="status.debug"]')).to_contain_text("Total")  # so it was read
    code.press("F5")
    expect(code.editor.locator(".debug-top-stack-frame-line")).to_be_visible()
    with code.focusing_composer():
        code.press("Control+Alt+p")
    code.turn("Why does it fail? @debug please")

    assert re.search(r"sum\b.*4217", model.requests[0].text)
    stepped, _, continued, value, failure, _, _ = model.requests[-1].results
    assert "total.js:4" in stepped
    assert "total.js:6" in continued
    assert "8439" in value
    assert "undefined" in failure
    expect(code.page.locator(".debug-toolbar")).to_be_hidden()
    settings.unlink()
