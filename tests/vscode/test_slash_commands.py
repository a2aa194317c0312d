"""The extension and the server agree on what is a slash command."""

import json
import subprocess
import sys
import unicodedata

import pytest
from playwright.sync_api import expect

from perch_lsp.app.commands import is_command
from perch_lsp.knowledge.skills import command_name
from tests.support.scripted import call, say, stall
from tests.support.user import REPO, program
from tests.vscode import SHARED

pytestmark = SHARED

# Each text, and the name of the command that it runs.
CASES = {
    "/help": "help",
    "/Continue": "continue",
    "/add-dir ../lib": "add-dir",
    "/team:review src/a.py": "team:review",
    "/2fa": "2fa",
    "/snake_case": "snake_case",
    "/résumé": "résumé",
    "/обзор кода": "обзор",
    "/日本語\u3000で": "日本語",
    "/𠮷": "𠮷",
    "  /help": "help",
    "\n\t/help\n": "help",
    "/review\nthe first line\nthe second": "review",
    "/review\r\nthis": "review",
    "/help\x85me": "help",
    "/tmp is full": "tmp",
    "": None,
    "/": None,
    "/ help": None,
    "//help": None,
    "// a comment": None,
    "/etc/hosts is odd": None,
    "/usr/": None,
    "/setup.py is wrong": None,
    "/.env is missing": None,
    "/... and so on": None,
    "/help.": None,
    "/help?": None,
    "/_private": None,
    "/-v": None,
    "/:id is the route": None,
    "/re\u0301sume\u0301": None,
    "/🙂": None,
    "\ufeff/help": None,
    "see /help": None,
    "first line\n/help": None,
}


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    """Calls a function of src/slashCommands.ts on each of the texts, in Node.js."""
    node, folder = program("node"), REPO / "editors/vscode"
    module = tmp_path_factory.mktemp("slash") / "slashCommands.cjs"
    options = {"entryPoints": ["src/slashCommands.ts"], "format": "cjs", "outfile": str(module)}
    build = f"require('esbuild').buildSync({json.dumps(options)})"
    subprocess.run([node, "-e", build], cwd=folder, check=True)

    def run(function, texts):
        script = f"""
            const texts = JSON.parse(require('fs').readFileSync(0, 'utf8'));
            console.log(JSON.stringify(texts.map(require({json.dumps(str(module))}).{function})));
        """
        output = subprocess.check_output([node, "-e", script], input=json.dumps(texts).encode())
        return dict(zip(texts, json.loads(output), strict=True))

    return run


def test_both_sides_tell_a_command_from_a_message_alike(extension):
    assert extension("commandName", list(CASES)) == CASES
    assert {text: is_command(text) for text in CASES} == {t: bool(n) for t, n in CASES.items()}


def test_both_sides_agree_on_every_character(extension):
    # Node.js and Python may have different versions of Unicode, so take one that both know.
    known = unicodedata.ucd_3_2_0.category
    characters = [c for c in map(chr, range(sys.maxunicode)) if known(c) not in ("Cn", "Co", "Cs")]
    texts = [text for c in characters for text in (f"/{c}", f"/a{c}b", f"{c}/a", f"!{c}")]
    names, shell = extension("commandName", texts), extension("isShellCommand", texts)
    assert [text for text in texts if bool(names[text] or shell[text]) != is_command(text)] == []


def test_a_shell_command_is_told_from_text_that_starts_with_an_exclamation_mark(extension):
    commands = ["!ls", " \n! git status", "!\nls", "!./run --all", "! [ -f a ]"]
    messages = ["!", "! ", "!!", "!= is wrong", "![a picture](a.png)", "no!"]
    expected = dict.fromkeys(commands, True) | dict.fromkeys(messages, False)
    assert extension("isShellCommand", list(expected)) == expected
    assert {text: is_command(text) for text in expected} == expected


def test_a_dotted_name_is_spelled_as_the_server_names_its_file(extension):
    stems = ["a.b", "Release.Notes", "team:v1.2", "_a.-b_", "é.ü", "𠮷." * 40 + "z"]
    expected = {f" /{stem} now": command_name(stem) for stem in stems}
    expected |= dict.fromkeys(["/help", "/.env", "/a.", "/a..b", "/a.b/c", "see /a.b"])
    assert extension("dottedCommandName", list(expected)) == expected


def test_a_path_answers_a_waiting_question_and_a_command_does_not(code, user, model):
    files = [
        user.write(".perch/commands/résumé.md", "Sum it up."),
        user.write(".perch/commands/release.notes.md", "List the changes."),
    ]
    model.play(call("ask_user", question="Which file?"), say("Noted."))
    code.send("Look around")
    answer = code.panel.get_by_label("Your answer")
    expect(answer).to_be_visible()

    code.send("/résumé")
    code.composer.fill("/release.notes")
    code.button("Send").click()
    code.see("/release-notes")
    expect(answer).to_be_visible()

    code.composer.fill("/setup.py is the one")
    code.button("Send").click()
    code.see("Noted.")
    assert "answered: /setup.py is the one" in model.requests[1].results[-1]
    assert "Sum it up." in model.requests[1].text
    assert "List the changes." in model.requests[1].text
    for file in files:
        file.unlink()


def test_a_turn_that_starts_with_a_path_can_be_continued_and_rewound(code, model):
    model.play(stall())
    code.send("/setup.py is wrong")
    model.wait_for_requests(1)
    code.button("Stop").click()
    expect(code.button("Continue")).to_be_visible()
    expect(code.button("Rewind to before “/setup.py is wrong”")).to_be_visible()
