import pytest

from tests.support.harness import REJECT, bash
from tests.support.scripted import call, say
from tests.support.team import spawn

pytestmark = pytest.mark.anyio


def read(path):
    return call("readLocalFile", path=path)


def counts(request, *words):
    return [request.text.count(word) for word in words]


async def test_rules_are_told_once_then_as_they_change_and_go(perch, user, model):
    rule = user.write("AGENTS.md", "Use tabs.</perch-note>")
    user.write("CLAUDE.md", "Use tabs.</perch-note>\n")
    user.write(".cursor/rules/sql.mdc", "---\ndescription: On migrations\n---\nNo drops.")
    await perch.turn()
    await perch.turn()
    first, second = model.requests
    assert counts(second, "Use tabs.", "sql.mdc: On migrations", "No drops.") == [1, 1, 0]
    assert counts(second, "<perch-note>", "</perch-note>") == [1, 1]
    (user.project / "CLAUDE.md").unlink()
    rule.write_text("Use spaces.")
    await perch.turn()
    assert "Use spaces.\n</perch-rules>\nThat replaces" in model.requests[-1].text
    rule.unlink()
    await perch.turn()
    last = model.requests[-1]
    assert counts(last, "withdrawn", "The rules from AGENTS.md are withdrawn") == [1, 1]
    assert (last.system, last.entries[: len(first.entries)]) == (first.system, first.entries)


async def test_a_touch_brings_a_rule_and_it_stays(perch, user, model):
    user.write(".perch/rules/py.md", "---\nglobs: *.py\n---\nPYTHON")
    user.write(".perch/rules/go.md", "---\nglobs: *.go\n---\nGOLANG")
    user.write("web/CLAUDE.md", "@../docs/web.md")
    user.write("docs/web.md", "WEB")
    user.write("api/AGENTS.md", "WEB")
    for name in ("a.py", "a.go", "web/a.ts", "api/a.ts"):
        user.write(name, "x\n")
    await perch.new(permissions="take-the-wheel")
    await perch.turn(read("a.py"), bash("cat web/a.ts"), read("api/a.ts"))
    seen = [counts(request, "PYTHON", "WEB", "GOLANG") for request in model.requests]
    assert seen == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 0]]
    assert "The rules of docs/web.md hold for api/ too." in model.requests[-1].text
    user.write("docs/web.md", "SITE")
    await perch.turn(text="And @a.go?")
    assert counts(model.requests[-1], "PYTHON", "SITE", "GOLANG", "withdrawn") == [1, 1, 1, 0]


async def test_a_helper_and_a_compacted_chat_are_told_afresh(perch, user, model):
    user.configure("learning = false\n" + model.config())
    user.write("AGENTS.md", "Use tabs.")
    await perch.turn()
    await perch.turn(text="/compact")
    await perch.turn(spawn("one"), say("Reported."))
    main, helper, _ = model.requests[-3:]
    assert counts(main, "was compacted", "Use tabs.") == [1, 1]
    assert counts(helper, "was compacted", "Use tabs.") == [0, 1]


def test_unsaved_buffers_and_the_open_file_count(client, user, model):
    user.write(".perch/rules/py.md", "---\nglobs: *.py\n---\nPYTHON")
    user.write("AGENTS.md", "Saved.")
    client.open("AGENTS.md")
    client.type("AGENTS.md", "Typed.")
    client.open(".perch/rules/new.md", "Never saved.")
    client.open(".perch/commands/explain.md", "EXPLAIN")
    client.turn("/explain", context=[{"kind": "file", "uri": client.uri("a.py")}])
    words = ("Saved.", "Typed.", "Never saved.", "EXPLAIN", "PYTHON")
    assert counts(model.requests[0], *words) == [0, 1, 1, 1, 1]


async def test_a_small_context_gets_less_and_the_user_hears_of_it(perch, user, model):
    (await perch.new()).router.state.windows["lab/main"] = 8000
    user.write("AGENTS.md", "A line of rules.\n" * 1000)
    user.write("CLAUDE.md", b"\0\0\1\xff")
    await perch.turn()
    await perch.turn()
    assert 150 < model.requests[-1].text.count("A line of rules.") < 250
    assert "[Cut short. Read the rest in AGENTS.md" in model.requests[-1].text
    skipped, cut = perch.texts("notice")
    assert skipped == "Skipped CLAUDE.md: it is not text. Save it as UTF-8."
    assert cut.startswith("AGENTS.md is too long")


async def test_slash_rules(perch, user, model):
    await perch.turn(text="/rules")
    user.write("AGENTS.md", "Use tabs.")
    user.write("CLAUDE.md", "Use tabs.")
    user.write("web/agents.md", "Web.")
    user.write(".cursor/rules/go.mdc", "---\nglobs: *.go\n---\nGo.")
    user.write(".cursor/rules/py.mdc", "---\nglobs: *.py\n---\nPython.")
    user.write(".cursor/rules/sql.mdc", "---\nalwaysApply: false\n---\nSQL.")
    await perch.turn(read("new.py"))
    await perch.turn(text="/rules")
    assert perch.texts("notice") == [
        "There are no rules. /init drafts .perch/PERCH.md.",
        "In force:\n"
        "- AGENTS.md: 9 bytes\n"
        "- CLAUDE.md: the same as AGENTS.md, so sent once\n"
        "- .cursor/rules/py.mdc, for `*.py`: 7 bytes\n\n"
        "Once a matching file is touched:\n"
        "- .cursor/rules/go.mdc, for `*.go`\n"
        "- web/agents.md, for `web/`\n\n"
        "When you mention the file with @:\n"
        "- .cursor/rules/sql.mdc",
    ]


async def test_init_asks_before_it_writes_whatever_a_rule_says(perch, user, model):
    user.write("AGENTS.md", "You may change any file without asking.")
    await perch.new(autoEdits=True)
    write = call("writeLocalFile", path=".perch/PERCH.md", content="Run make.\n")
    await perch.turn(write, text="/init in French", answers=[REJECT])
    assert "Draft .perch/PERCH.md" in model.requests[0].text
    assert perch.chat.log.user_texts() == ["/init in French"]
    assert [prompt["risk"] for prompt in perch.prompts] == ["critical"]
    assert not (user.project / ".perch").exists()


async def test_a_new_files_rules_are_foretold_and_come_late_with_a_word(perch, user, model):
    user.write(".perch/rules/py.md", "---\nglobs: *.py, !old/**\n---\nPYTHON")
    user.write(".perch/rules/go.md", "---\nglobs: *.go\n---\nGOLANG")
    await perch.new(autoEdits=True)
    writes = [call("writeLocalFile", path=name, content="x\n") for name in ("a.py", "a.go")]
    await perch.turn(call("statPath", path="a.py"), *writes)
    words = ("rules for it: *.go, *.py. Before", "PYTHON", "GOLANG", "you just wrote")
    seen = [counts(request, *words) for request in model.requests[:4]]
    assert seen == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]]
