import re

import pytest

from perch_lsp.cli.terminal.markdown import finished
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.types.items import MessageItem, Update


@pytest.fixture
def screen(monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "40"}.items():
        monkeypatch.setenv(name, value)
    return Screen(live=True)


def show(screen, kind, **keys):
    screen.show(Update("chat", 1, {"id": kind, "kind": kind, **keys}))


def rows(text):
    return [row.rstrip() for row in re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()]


def test_a_streamed_answer_keeps_its_angle_brackets_and_its_codes_indentation(screen, capsys):
    show(screen, "message", text="")
    for character in "A List<T>.\n\n1. a\n\n2. b\n\n```py\nif x:\n\n    y\n```\n\n<div>":
        show(screen, "message", append=character)
    assert screen.unfinished() == ["<div>"]
    show(screen, "turn", status="running")
    assert screen.unfinished() == []
    printed = "|".join(rows(capsys.readouterr().out))
    assert printed == "A List<T>.|| 1 a|| 2 b||if x:||    y||<div>"


def test_a_running_command_shows_its_last_lines_harmlessly_until_it_ends(screen):
    show(screen, "toolCall", tool="bash", title="Run make", status="running", text="")
    show(screen, "toolCall", append="1\n2\n3\n4\n\x1b[2J5\n")
    assert screen.unfinished() == ["… Run make", "  2", "  3", "  4", "  \\x1b[2J5"]
    show(screen, "toolCall", status="done")
    assert screen.unfinished() == []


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
    screen.offer(["y  Allow", "n  Reject"])
    screen.offer(["y  Allow", "a  Always allow this in this workspace"])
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
