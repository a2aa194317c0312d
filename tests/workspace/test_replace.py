import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perch_lsp.errors import PerchError
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.replace import replace, rewrite
from perch_lsp.workspace.text import NotText, decode, encode, view

seeded = settings(derandomize=True, deadline=None, max_examples=300)
lines = st.lists(
    st.sampled_from(["a\n", "b\r\n", "\tc\n", "\n", "é😀\x0c\n", "d\r\n"]), max_size=12
)
texts = st.builds(lambda body, last: "".join(body) + last, lines, st.sampled_from(["", "z"]))


def edit(text, old, new, everywhere=False):
    return replace(text, old, new, everywhere=everywhere, name="f")


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"),
        ("a\nb\n", "a\r\nb", "a\r\nx\r\nb", "a\nx\nb\n"),
        ("a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"),
        ("a\r\nb\nc\r\n", "b", "b\nb2", "a\r\nb\nb2\nc\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a", "a\n", "b\n", "b"),
        ("\tx=1\n", "    x=1", "    x=2", "\tx=2\n"),
        ("\tx=1\n", "  x=1\n", "  if y:\n    x=1\n", "\tif y:\n\t\tx=1\n"),
        ("\t\tx=1\n", "    x=1", "    if y:\n        x=1", "\t\tif y:\n\t\t\tx=1\n"),
        ("    x=1\n", "\tx=1", "\tif y:\n\t\tx=1", "    if y:\n        x=1\n"),
        (
            "  if a:\n    b\n  c\n",
            "if a:\n  b\n",
            "if a:\n  b\n  d\n",
            "  if a:\n    b\n    d\n  c\n",
        ),
        ("        x=1\n", "    x=1", "    x=1\n    y=2", "        x=1\n        y=2\n"),
        ("é\udcff x\n", "é\ufffd x", "é\ufffd y", "é\udcff y\n"),
    ],
)
def test_an_edit_is_written_in_the_files_own_style(text, old, new, expected):
    assert edit(text, old, new) == expected


@pytest.mark.parametrize(
    ("text", "old", "message"),
    [
        ("x\ny\nx\n", "x", r"matches 2 places in f \(from line 1, 3\)"),
        ("aaa", "aa", "matches 2 places"),
        ("\tx\n\t\tx\n", "  x", "matches 2 places"),
        ("if a:\n    b\nc\n", "if a:\n    b\n    c\n", "nearest lines are:\n1\tif a:"),
        ("one\ntotal = price * 2\ntwo\n", "total = price * 3", "2\ttotal = price \\* 2"),
        ("one\n", "nothing like it", "Nothing in it is close"),
    ],
)
def test_it_never_guesses(text, old, message):
    with pytest.raises(PerchError, match=message):
        edit(text, old, "new")


def test_replace_all_keeps_each_lines_ending():
    assert edit("x\r\nx\nx", "x", "y\nz", everywhere=True) == "y\r\nz\r\ny\nz\ny\nz"


@seeded
@given(texts, texts, texts)
def test_an_edit_changes_nothing_outside_itself(before, after, new):
    result = edit(f"{before}<here>{after}", "<here>", new)
    assert result.startswith(before)
    assert result.endswith(after)
    assert view(result) == view(before + new + after)


def check_a_sloppy_edit(chance):
    def indented(bodies):
        indents = ["", "", " ", "  ", "    ", "\t", "\t\t", "\t "]
        return "".join(chance.choice(indents) + body + chance.choice(endings) for body in bodies)

    def bare(text):
        return "".join(text.split())

    endings = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    bodies = chance.choices(["a", "b", "", "(c)", "é😀", "\\1", "a b"], k=chance.randint(1, 6))
    text, first = indented(bodies), chance.randrange(len(bodies))
    text = text.rstrip("\r\n") if chance.random() < 0.3 else text
    old = indented(bodies[first : first + chance.randint(1, 3)])
    new = indented(chance.choices(["X", "Y", ""], k=chance.randint(0, 3)))
    try:
        result = edit(text, old, new)
    except PerchError:
        return False
    was, gone = bare(text), bare(old)
    places = [at for at in range(len(was) + 1) if was.startswith(gone, at)]
    assert bare(result) in [was[:at] + bare(new) + was[at + len(gone) :] for at in places]
    assert "\r" not in result.replace("\r\n", "")
    assert "\r" in text or "\r" not in result
    return True


def test_with_wrong_indents_an_edit_is_refused_or_changes_only_what_it_names():
    chance = random.Random(0)
    assert 500 < sum(check_a_sloppy_edit(chance) for _ in range(2000)) < 1900


@seeded
@given(texts, texts)
def test_a_rewrite_gives_what_was_asked_and_its_own_text_changes_nothing(text, content):
    assert view(rewrite(text, content)) == view(content)
    assert rewrite(text, view(text)) == text


@seeded
@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]), st.binary(max_size=12))
def test_whatever_decodes_encodes_to_the_same_bytes(bom, body):
    try:
        text, encoding = decode(bom + body)
    except NotText:
        return
    assert encode(text, encoding) == bom + body


@seeded
@given(texts, texts)
def test_hunks_turn_one_text_into_the_other(before, after):
    assert hunks.apply(before, hunks.between(before, after)) == after


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("a\nB\nc\n", "new\na\nb\nc\n", "new\na\nB\nc\n"),
        ("a\nB\nc\n", "A\nb\nC\n", "A\nB\nC\n"),
        ("a\nB\nc\n", "a\nb2\nc\n", None),
        ("a\nc\n", "a\nb2\nc\n", None),
        ("a\nx\nb\nc\n", "a\ny\nb\nc\n", None),
        ("a\nb\nC", "a\nb\nc\nd\n", None),
    ],
)
def test_rebasing_merges_only_what_does_not_collide(ours, theirs, merged):
    moved = hunks.rebase(hunks.between("a\nb\nc\n", ours), "a\nb\nc\n", theirs)
    assert (moved and hunks.apply(theirs, moved)) == merged


def test_a_unified_diff_numbers_both_sides():
    before = "".join(f"{n}\n" for n in range(1, 13))
    after = before.replace("1\n2\n", "1\n1.5\n2\n", 1).replace("12\n", "twelve")
    assert hunks.unified(before, hunks.between(before, after)).split("\n") == [
        *["@@ -1,3 +1,4 @@", " 1", "+1.5", " 2", " 3"],
        *["@@ -10,3 +11,3 @@", " 10", " 11", "-12", "+twelve", "\\ No newline at end of file"],
    ]


@pytest.mark.parametrize("size", [1000, 30_000])
def test_hunks_stay_small_in_a_long_repetitive_file(size):
    before = "{\n}\n" * (size // 2)
    assert [hunk.new for hunk in hunks.between(before, f"a\n{before}b\n")] == [("a\n",), ("b\n",)]
