"""From a correction to a lesson, and the Learning view."""

import pytest

from tests.learning.school import School, remember
from tests.support.scripted import ScriptedModel, call, hold, say

REASON = "I never use eval"
LESSON = "Dislikes eval."
SKILL = "---\nname: rhyme\ndescription: Finds a rhyme.\n---\nSay it aloud.\n"


@pytest.fixture
def school(user, model):
    with ScriptedModel() as learner:
        yield School(user, model, learner)


def view(nvim):
    return "\n".join(nvim.api.funcs.getbufline("perch://learning", 1, "$"))


def new_chats_request(nvim, model):
    nvim.command("Perch new")
    nvim.press("<Esc>")
    nvim.read("Ask a question")
    nvim.turn("Hello.")
    return model.requests[-1].text


def test_a_rejected_hunk_becomes_a_lesson_that_undo_removes(user, model, school, start):
    def learn(request):
        is_new = REASON in request.text and not request.results
        return remember(LESSON, REASON) if is_new else say("Nothing to keep.")

    school.configure("learning_idle_s = 0.3")
    school.learner.play(*[learn] * 20)
    user.write("calc.py", "value = text\n")
    model.play(call("editLocalFile", path="calc.py", old_text="text", new_text="eval(text)"))
    nvim = start("calc.py").allow_everything()
    nvim.turn("Make it a number.")
    nvim.has_pending("1 hunk")
    nvim.command("Perch learning")
    nvim.see("Nothing has been learned yet.")

    nvim.press("<C-w>t:Perch reject-why<CR>")
    nvim.wait(lambda: nvim.mode == "c" and "Why" in nvim.screen())
    nvim.press(f"{REASON}<CR>")
    nvim.wait(lambda: f"📝 {LESSON}" in view(nvim))
    nvim.see("  <CR> Undo")
    assert nvim.lines("calc.py") == ["value = text"]
    assert any("eval(text)" in request.text for request in school.learner.requests)
    assert LESSON in new_chats_request(nvim, model)

    nvim.press(":Perch traces<CR>")
    nvim.see("  reflection ")
    nvim.press(":Perch learning<CR>")
    nvim.see(f"\n📝 {LESSON}")
    assert "reflection" not in nvim.screen()
    nvim.press("/Dislikes<CR><CR>")
    nvim.wait(lambda: nvim.api.current.buffer.name == str(school.folder / "USER.md"))
    assert LESSON in nvim.api.current.line
    nvim.press("<C-w>pu")
    nvim.see("Nothing has been learned yet.")
    assert nvim.api.current.line == "ga  Agent: assistant"
    assert LESSON not in school.read("USER.md")
    assert LESSON not in new_chats_request(nvim, model)


def test_an_agent_is_picked_and_its_lessons_are_looked_after(user, model, school, start):
    school.configure(tables="[agents.poet]")
    waiting = user.perch_home / "waiting" / "poet" / "rhyme" / "SKILL.md"
    waiting.parent.mkdir(parents=True)
    waiting.write_text(SKILL)
    nvim = start()
    nvim.press(":Perch learning nobody<CR>")
    nvim.see("\n! ")
    nvim.press("r")
    nvim.see("Agent: assistant")
    nvim.press("ga")
    nvim.choose("poet")
    nvim.see("Not used until you approve it")
    nvim.press("GA")
    nvim.wait(lambda: "🧠" in view(nvim) and "Not used" not in view(nvim))
    assert (user.perch_home / "agents/poet/skills/rhyme/SKILL.md").exists()

    nvim.press("gn")
    nvim.see("Nightly: On, every day at 03:00")
    nvim.see("Job: consolidate for poet · Next: ")
    assert " 03:00" in view(nvim)
    nvim.press("gg/Nightly: <CR><CR>")
    nvim.see("Nightly: Off")
    assert "Job:" not in view(nvim)
    school.learner.play(slow := hold(say("All is well.")))
    nvim.press("gc")
    nvim.see("Consolidating…")
    slow.release()
    nvim.see("1 kept")

    nvim.press("<C-w>oq:Perch agent<CR>")  # as the last window, it must not end Neovim
    nvim.choose("poet")
    agent = "return vim.tbl_get(require('perch.session'), 'chat', 'settings', 'agent')"
    nvim.wait(lambda: nvim.lua(agent) == "poet")
    model.play(say("Noted."))
    nvim.turn(REASON)
    nvim.see("Agent: poet")
    school.learner.play(remember(LESSON, REASON), say("Kept."))
    nvim.turn("/learn")
    memory = user.perch_home / "agents" / "poet" / "USER.md"
    assert LESSON in memory.read_text()
    nvim.press(":Perch<CR><Esc><Tab>?> Undo<CR><CR>")
    nvim.read("Removed")
    assert not memory.exists() or LESSON not in memory.read_text()
