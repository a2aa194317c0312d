import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol.types import Position, Range

from perch_lsp.server.initialize import ENCODINGS
from perch_lsp.server.positions import Positions
from perch_lsp.workspace.diff import hunks

pieces = st.sampled_from(["a", "b", "ö", "😀", "\n", "\r\n", "\x0c", "\u2028", "\x85"])
texts = st.lists(pieces, max_size=14).map("".join)


@pytest.mark.parametrize(
    ("encoding", "text", "where", "expected"),
    [
        ("utf-8", "öx\n", (0, 2, 0, 3), "ö|\n"),
        ("utf-16", "😀x\n", (0, 2, 0, 3), "😀|\n"),
        ("utf-32", "😀x\n", (0, 1, 0, 2), "😀|\n"),
        ("utf-16", '"😀";', (0, 0, 0, 5), "|"),
        ("utf-16", "a\x0cb\u2028\nc\n", (1, 0, 1, 0), "a\x0cb\u2028\n|c\n"),
        ("utf-16", "a\rb\n", (1, 0, 1, 0), "a\r|b\n"),
        ("utf-16", "a\r\nb", (0, 99, 0, 99), "a|\r\nb"),
        ("utf-16", "a\n", (1, 0, 9, 0), "a\n|"),
    ],
)
def test_a_change_lands_where_the_editor_meant(encoding, text, where, expected):
    span = Range(Position(*where[:2]), Position(*where[2:]))
    assert Positions(encoding).apply(text, span, "|") == expected


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.sampled_from(ENCODINGS), texts, texts)
def test_the_edits_for_a_change_make_that_change(encoding, before, after):
    positions, text = Positions(encoding), before
    for edit in reversed(positions.edits(before, hunks.between(before, after))):
        text = positions.apply(text, edit.range, edit.new_text)
    assert text == after


@pytest.mark.parametrize("line", [0, 1, 511, 512, 513, 1024, 2999, 3000])
def test_a_change_far_into_a_long_text(line):
    rows = ["abc\n"] * 3000 + ["end"]
    changed = Positions().apply("".join(rows), Range(Position(line, 1), Position(line, 2)), "|")
    rows[line] = rows[line][0] + "|" + rows[line][2:]
    assert changed == "".join(rows)
