"""The model and effort controls, subagents, and the Learning and Traces views."""

import contextlib
import re

from playwright.sync_api import TimeoutError as Timeout
from playwright.sync_api import expect

from tests.learning.school import skill
from tests.support.scripted import call, hold, say
from tests.support.team import Cast, spawn
from tests.vscode import SHARED

pytestmark = SHARED


def test_the_model_and_its_effort_are_chosen_and_a_subagent_works_under_its_card(code, user, model):
    user.configure(model.config("anthropic"))
    report = hold(say("There is one nest."))
    cast = Cast(model, main=[spawn("scout")], scout=[call("bash", command="echo nest"), report])
    code.button("Model: lab/main").click()
    code.pick("Another model")
    code.enter("The model", "lab/claude-opus-5-5")
    expect(code.button("Model: lab/claude-opus-5-5")).to_be_visible()
    code.button("Effort: High").click()
    stops = ["Low", "Medium", "High", "Xhigh", "Max"]
    expect(code.panel.get_by_role("menuitemradio")).to_contain_text(stops)
    expect(code.panel.get_by_role("menuitemradio")).to_have_count(len(stops))
    code.panel.get_by_role("menuitemradio", name="Low").click()
    expect(code.button("Effort: Low")).to_be_visible()

    code.button("Model: lab/claude-opus-5-5").click()
    code.pick("Subagent model")
    expect(code.page.locator(".quick-input-widget")).to_contain_text("The chat's own model")
    code.pick("Another model")
    code.enter("The model", "lab/claude-haiku-4-5")
    expect(code.button("Subagent model: lab/claude-haiku-4-5")).to_be_visible()

    code.send()
    asker = code.log.get_by_role("heading", name=re.compile(r".+: Run this command\?"))
    expect(asker).to_be_visible()
    code.button("Allow").click()
    expect(code.panel.locator(".dock")).to_contain_text("1 subagent working")
    report.release()
    code.ended()
    assert cast.requests["main"][0].body["output_config"]["effort"] == "low"
    assert cast.requests["scout"][0].model == "claude-haiku-4-5"
    assert code.log.get_by_role("button", name="Run echo nest").count() == 0
    code.log.get_by_role("button", name="Do #scout.").last.click()
    expect(code.log.get_by_role("button", name="Run echo nest")).to_be_visible()
    code.see("There is one nest.")
    expect(
        code.panel.get_by_role("button", name=re.compile(r"Context: .* chat: \$"))
    ).to_be_visible()

    code.choose("Effort", "Flock")
    expect(code.button("Flock: On")).to_be_visible()


def settle(code, row, button):
    """Click a row's button until the row goes. VS Code drops a click while it refreshes a tree."""

    def has_gone():
        with contextlib.suppress(Timeout):
            row.hover(timeout=2000)
            row.get_by_role("button", name=button).click(timeout=2000)
            row.wait_for(state="hidden", timeout=5000)
        return row.is_hidden()

    code.wait(has_gone)


def open_row(code, row):
    """Click a row until its file opens, for the same reason."""

    def has_opened():
        with contextlib.suppress(Timeout):
            row.click()
            code.editor.wait_for(timeout=5000)
            return True

    code.wait(has_opened)


def test_an_agents_lessons_are_approved_consolidated_and_undone_and_runs_replay(code, user, model):
    user.configure(model.config() + "[agents.tutor]\n")
    with code.focusing_composer():
        code.command("Perch: New Chat with an Agent")
        code.pick("tutor")
    expect(code.panel.get_by_role("group", name="Settings")).to_contain_text("Agent: tutor")
    said, fact, merged = "I always indent with tabs", "The user indents with tabs.", "Likes tabs."
    model.pages["/guide"] = {}
    model.play(call("web_fetch", url=f"{model.url}/guide"))
    code.choose("Permissions", "Take the Wheel")
    code.turn(said)
    code.send("/learn")
    code.see("Stopped by an error")  # since learning is off
    expect(code.button("Continue")).to_be_hidden()
    code.configure({"perch.settings": {"learning": True}})
    model.play([call("save_memory", file="USER.md", text=fact, quote=said), skill()])
    code.wait(lambda: code.turn("/learn") or fact in code.log.inner_text())

    learning = code.page.locator(".pane-header .title", has_text="Learning")
    learning.click()
    waiting = code.page.get_by_role("treeitem", name=re.compile("^skill: .* waiting for you"))
    expect(waiting.locator(".codicon-bell-dot")).to_be_visible()
    settle(code, waiting, "Approve")
    code.wait((user.perch_home / "agents/tutor/skills/cut-a-release/SKILL.md").exists)
    open_row(code, code.page.get_by_role("treeitem", name=f"memory: {fact}"))
    expect(code.editor).to_contain_text(re.compile(r"indents\swith\stabs"))
    nightly = code.page.locator(".monaco-list-row", has_text="Nightly").locator(".monaco-checkbox")
    nightly.click()
    expect(code.page.get_by_text("at 03:00 every day", exact=True)).to_be_visible()
    expect(code.page.get_by_role("treeitem", name="consolidate tutor")).to_be_visible()

    model.play(call("save_memory", file="USER.md", text=merged, replaces=[fact]))
    code.page.get_by_role("button", name="Consolidate Now").click()
    lesson = code.page.get_by_role("treeitem", name=f"memory: {merged}")
    expect(lesson).to_be_visible()
    settle(code, lesson, "Undo")
    code.wait(lambda: fact in (user.perch_home / "agents/tutor/USER.md").read_text())
    code.page.get_by_role("button", name="Show What Another Agent Learned…").click()
    code.pick("assistant")
    expect(code.page.get_by_text("Nothing learned yet")).to_be_visible()
    learning.click()

    traces = code.page.locator(".pane-header .title", has_text="Traces")
    traces.click()
    code.page.get_by_role("treeitem", name=said).first.click()
    code.page.get_by_role("treeitem", level=2).first.click()
    expect(code.editor).to_contain_text(re.compile(r"Step\s1\sof"))
    code.press("ArrowDown", "Enter")
    expect(code.editor).to_contain_text(re.compile(r"Step\s2\sof"))
    traces.click()
