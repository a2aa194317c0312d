import itertools
import random

import pytest

from perch_lsp.review.mark import Author
from perch_lsp.review.marks import Marks
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.words import same_but_for_layout, word_diff


def text(words):
    return "".join(f"{word.replace('_', '')}\n" for word in words.split())


def play(start, *steps):
    """Apply steps, each a whole new text: Perch's if it starts with `>`, else the user's."""
    marks = Marks()
    marks.follow(text(start))
    for step in steps:
        if step.startswith(">"):
            edit = hunks.between("".join(marks.lines), text(step[1:]))
            marks.record(edit, Author("chat", "1"))
        else:
            marks.follow(text(step))
            marks.revive()
    return marks


@pytest.mark.parametrize(
    ("history", "pending", "rejected"),
    [
        (["a b c", ">a B c", "top a B c"], ["B"], "top a b c"),
        (["a b c", ">a B c", "a up B down c"], ["B"], "a up b down c"),
        (["a b c", ">a B c", "A B C"], ["B"], "A b C"),
        (["a b c", ">a B c", "a b c"], [], "a b c"),
        (["a b c", ">a B c", "a b c", "a B c"], ["B"], "a b c"),
        (["a b c", ">a B c", "a b c", "a mine c"], [], "a mine c"),
        (["a b c", ">a B c", "a mine c"], ["mine"], "a mine c"),
        (["a b c", ">a B c", "a mine c", "a B c"], ["B"], "a b c"),
        (["a b c", ">a B c", "a up b c"], [], "a up b c"),
        (["a b c d", ">a B C d", "a B mine d"], ["B mine"], "a b mine d"),
        (["a c", ">a X Y c", "a X mine Y c"], ["X mine Y"], "a mine c"),
        (["a b c", ">a c", "a mine c"], [""], "a b mine c"),
        (["a b c", ">a c", "top a b c"], [], "top a b c"),
        (["a b c", ">a B c", ">a BB c"], ["BB"], "a b c"),
        (["a b c", ">a B c", ">a BB c", "a B c"], ["B"], "a b c"),
        (["a b c", ">a B c", ">a b c"], [], "a b c"),
        (["a b c", ">a B c", "a mine c", ">a X c"], ["X"], "a mine c"),
        (["a _ b", ">a _ X _ b", "a _ b"], [], "a _ b"),
        (["def(a) ret", ">def(a,b) x y", "def(a,b=0) x y"], ["def(a,b=0) x y"], "def(a,b=0) ret"),
        (["a x y b", ">a b", "a x b"], ["x"], "a x y b"),
        (["top a dbg b end", ">top a b end", "top end"], [], "top end"),
        (["top a dbg b end", ">top a b end", "top end", "top a b end"], [""], "top a dbg b end"),
        (["a b c d", ">a Z b c d", "a b c Z d"], ["Z"], "a b c d"),
        (["a b c d", ">a Z b c d", "a b c d", "a b c Z d"], ["Z"], "a b c d"),
        (["a b c d e", ">a B c d e", "a c d B e"], ["", "B"], "a b c d e"),
        (["a b c", ">a B c", "a b c", "a b! c", "a b c", "a B c"], ["B"], "a b c"),
        (["a", ">_ P", "_ _ P", "_ P"], ["_ P"], "a"),
        (["a", ">a _", "a _ _", "a _"], ["_"], "a"),
        (["a b", ">_ P", "_ _ P", "_ _ P end", "_ P end"], ["_ P"], "a b end"),
        (["a b", ">_", "_ _", "mine _"], ["_"], "mine a b"),
        (["x a b c", ">x _ P c", "x P c"], ["P"], "x a b c"),
        (["x a _ y", ">x y", "x _ y"], [""], "x a _ _ y"),
        (["a b c d e", ">A b c d E", "top A b d E end"], ["A", "E"], "top a b d e end"),
    ],
)
def test_what_stays_pending_and_what_a_reject_leaves(history, pending, rejected):
    marks = play(*history)
    assert ["".join(marks.now(mark)) for mark in marks.pending] == list(map(text, pending))
    assert marks.without(marks.pending) == text(rejected)


def test_a_last_line_without_a_newline_is_not_joined_to_what_was_typed_after_it():
    marks = Marks(["a"])
    marks.record(hunks.between("a", "b"), Author("chat", "1"))
    marks.follow("b\nmine")
    marks.adopt_formatting()
    assert marks.without(marks.pending) == "a\nmine"


@pytest.mark.parametrize("seed", range(20))
def test_among_like_lines_nothing_typed_is_lost_and_alone_perch_is_undone_exactly(seed):
    chance, numbers = random.Random(seed), itertools.count()
    for round_number in range(200):
        start = [chance.choice("ab_") for _ in range(chance.randint(0, 8))]
        words, steps, alone = list(start), [], round_number % 2
        for _ in range(chance.randint(1, 6)):
            by_perch = alone or chance.random() < 0.5
            at = chance.randint(0, len(words))
            fresh = [f"{'P' if by_perch else 'user'}{next(numbers)}", chance.choice("ab_")]
            words[at : at + chance.randint(0, 2)] = fresh[: chance.randint(0, 2)]
            steps.append((">" if by_perch else "") + " ".join(words))
        marks = play(" ".join(start), *steps)
        after = marks.without(marks.pending)
        assert {word for word in words if "user" in word} <= set(after.split()), (start, steps)
        if alone:
            assert after == text(" ".join(start)), (start, steps)


def test_typing_at_the_edges_of_hunks_and_undoing_it_leaves_a_reject_exact():
    chance, numbers = random.Random(0), itertools.count()

    def words(owner, least, most):
        size = chance.randint(least, most)
        return [chance.choice(["_", f"{owner}{next(numbers)}"]) for _ in range(size)]

    for _ in range(800):
        start = words("old", 1, 7)
        edited = list(start)
        for _ in range(chance.randint(1, 2)):
            at = chance.randint(0, len(edited))
            edited[at : at + chance.randint(0, 3)] = words("perch", 0, 3)
        steps = [" ".join(start), ">" + " ".join(edited)]
        made = play(*steps).marks
        if any(not "".join(m.old).strip() and len(m.old) > len(m.new) for m in made):
            continue  # a blank line typed where only those were removed is an undo
        # Each row: its current lines, what a reject should leave, and whether the user typed it.
        rows, history = [([word], [word], False) for word in edited], []
        for mark in reversed(made):
            old = [line.strip() or "_" for line in mark.old]
            rows[mark.start : mark.end] = [(edited[mark.start : mark.end], old, False)]
        for _ in range(chance.randint(1, 5)):
            blanks = [at for at, row in enumerate(rows) if row == (["_"], ["_"], True)]
            action = chance.choice(["insert", "insert", "fill", "undo"])
            if action == "undo" and history:
                rows = history.pop()
            elif action == "fill" and blanks:
                history.append(list(rows))
                word = f"user{next(numbers)}"
                rows[chance.choice(blanks)] = ([word], [word], True)
            else:
                history.append(list(rows))
                at = chance.randint(0, len(rows))
                rows[at:at] = [([word], [word], True) for word in words("user", 1, 2)]
            steps.append(" ".join(word for now, _, _ in rows for word in now))
        marks = play(*steps)
        after, wanted = marks.without(marks.pending), text(" ".join(" ".join(r[1]) for r in rows))
        assert sorted(after.split()) == sorted(wanted.split()), steps
        # The text can't show on which side of a removal or a blank hunk a line was typed.
        if not history or all("".join(mark.new).strip() for mark in made):
            assert after == wanted, steps


def test_words_that_differ():
    assert word_diff("x = old(1)\n", "x = new(1, 2)\n") == (
        ["x = ", "old", "(1)\n"],
        ["x = ", "new", "(1", ", 2", ")\n"],
    )


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("f(a,'b')\n", 'f(\n    a,\n    "b",\n)\n', True),
        ("x=1", "x = 1;\n", True),
        ("    commit()\n", "commit()\n", False),
        ("'Cannot find'", "'Can not find'", False),
        ("'a b'", "'a  b'", False),
        ("f\n", "f()\n", False),
        ("x = 1\n", "x = 2\n", False),
    ],
)
def test_formatting(one, other, same):
    assert same_but_for_layout(one, other) == same


def test_a_commit_accepts_a_hunk_whatever_was_typed_beside_it():
    marks = play("a b c d e", ">a B c e", "a B mine e")
    marks.drop_committed(text("a B c e"))
    assert marks.pending == []


def test_hunks_are_not_anchored_on_blank_lines():
    found = hunks.between(text("import _ _ def old _ _ print"), text("def new"))
    assert [hunk.new for hunk in found] == [(), ("new\n",)]
