import re

import pytest

from perch_lsp.agent.transcript import Transcript
from perch_lsp.cli.terminal.blocks import finished
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.types.items import MessageItem, ToolCallItem, TurnItem
from tests.support.scripted import call, say


@pytest.fixture
def screen(monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "40"}.items():
        monkeypatch.setenv(name, value)
    return Screen(live=True)


@pytest.fixture
def chat(screen):
    return Transcript("chat", screen.show, [], 0)


def rows(text):
    return [row.rstrip() for row in re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()]


def test_a_streamed_answer_keeps_its_angle_brackets_and_its_codes_indentation(screen, chat, capsys):
    message = chat.add(MessageItem())
    for character in "A List<T>.\n\n1. a\n\n2. b\n\n```py\nif x:\n\n    y\n```\n\n<div>":
        chat.append(message, character)
    assert screen.unfinished() == ["<div>"]
    chat.add(TurnItem())
    assert screen.unfinished() == []
    printed = "|".join(rows(capsys.readouterr().out))
    assert printed == "A List<T>.|| 1 a|| 2 b||if x:||    y||<div>"


def test_a_running_command_shows_its_last_lines_harmlessly_until_it_ends(screen, chat):
    call = chat.add(ToolCallItem(tool="bash", title="Run make"))
    chat.append(call, "1\n2\n3\n4\n\x1b[2J5\n")
    assert screen.unfinished() == ["… Run make", "  2", "  3", "  4", "  \\x1b[2J5"]
    chat.update(call, status="done")
    assert screen.unfinished() == []


def test_the_answer_after_new_is_printed_whole(user, model):
    model.play(say("The first answer."), say("The second answer, which is longer."))
    done = user.perch("chat", stdin="One.\n/new\nTwo.\n")
    assert done.stdout == "The first answer.\nThe second answer, which is longer.\n"


def test_a_replys_changes_are_numbered_shown_once_and_can_be_taken_in_part(user, model):
    user.write("a.py", "".join(f"x{number} = 0\n" for number in range(12)))
    user.write("b.py", "y = 0\n")
    edits = [
        call("editLocalFile", path="a.py", old_text=f"x{number} = 0", new_text=f"x{number} = 1")
        for number in (2, 4, 11)
    ]
    model.play([*edits, call("moveLocalFile", source="b.py", destination="c.py")])
    done = user.perch("chat", stdin="Go.\ny 1-5\nskip 2, 4\n")
    printed = rows(done.stderr)
    assert [row for row in printed if "[" in row] == [
        "  [1] -x2 = 0",
        "  [2] -x4 = 0",
        "  [3] -x11 = 0",
        "  [4] Move b.py to c.py",
    ]
    assert done.stderr.count("+x11 = 1") == 1
    assert "There is no change 1-5. Give numbers from 1 to 4." in printed
    changed = [line for line in user.read("a.py").split(b"\n") if line.endswith(b"1")]
    assert (changed, sorted(user.tree())) == ([b"x2 = 1", b"x11 = 1"], ["a.py", "b.py"])


def test_two_chats_share_no_state_though_their_items_have_the_same_ids(screen, capsys):
    chats = [Transcript(name, screen.show, [], 0) for name in ("one", "two")]
    calls = [chat.add(ToolCallItem(tool="bash", title=f"Run {n}")) for n, chat in enumerate(chats)]
    chats[0].append(calls[0], "out")
    assert screen.unfinished() == ["… Run 0", "  out", "… Run 1"]
    chats[1].update(calls[1], status="done")
    assert screen.unfinished() == ["… Run 0", "  out"]
    for chat in chats:
        chat.add(MessageItem(text="Hello."))
    chats[1].add(TurnItem())
    assert rows(capsys.readouterr().out) == ["Hello.", "Hello."]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<ab:%1bc%c2%9b>", "ab:\\x1bc\\x9b (ab:%1bc%c2%9b)"),
        ("*a&#x202e;&rlm;*", "a\\u202e\\u200f"),
    ],
)
def test_what_markdown_decodes_cannot_drive_the_terminal(screen, capsys, text, shown):
    screen.recap([MessageItem(text=text)])
    assert rows(capsys.readouterr().out) == [shown]


def test_choices_that_do_not_fit_on_a_row_get_one_each(screen, capsys):
    screen.print_choices(["y  Allow", "n  Reject"])
    screen.print_choices(["y  Allow", "a  Always allow this in this workspace"])
    assert rows(capsys.readouterr().err) == [
        "y  Allow · n  Reject",
        "y  Allow",
        "a  Always allow this in this workspace",
    ]


@pytest.mark.parametrize(
    ("whole", "rest"),
    [
        ("a\n\n", "```\nb\n\nc"),
        ("", "````md\n```\n\nb"),
        ("", "```\n~~~\n\nb"),
        ("```a``` b\n\n", "c"),
        ("", "- a\n\n  b"),
    ],
)
def test_a_block_is_never_cut(whole, rest):
    assert finished(whole + rest) == len(whole)
