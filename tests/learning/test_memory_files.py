"""Memory files as people write and save them, and finding things in them."""

import codecs
import contextlib
import random

import pytest

from perch_lsp.errors import PerchError
from perch_lsp.knowledge import memory, memory_search
from perch_lsp.knowledge.memory_file import MemoryEntry, MemoryFile
from tests.learning.school import TABS, remember, texts

NEW = MemoryEntry("Aime le café, ชา & 茶", "/srv/a b-->%41", "2026-01-02")
SAMPLE = """# People

- Prefers crème brûlée,
  but not on Mondays. <!-- 2025-03-04, only in /shop -->
1. Reviews in the morning

Writes “plain” lines too
<!-- a note
to self -->
---
## Zoë
* owns billing
- Uses Vim <!-- 2025-05-06 -->
"""
READ = [
    ("Prefers crème brûlée, but not on Mondays.", "/shop", "2025-03-04"),
    ("Reviews in the morning", None, None),
    ("Writes “plain” lines too", None, None),
    ("Zoë: owns billing", None, None),
    ("Uses Vim", None, "2025-05-06"),
]
SAVED_AS = {
    "utf-8": (b"", "utf-8"),
    "utf-8 with a mark": (codecs.BOM_UTF8, "utf-8"),
    "utf-16": (codecs.BOM_UTF16_LE, "utf-16-le"),
    "utf-16, big end first": (codecs.BOM_UTF16_BE, "utf-16-be"),
    "utf-16 with no mark": (b"", "utf-16-le"),
    "windows": (b"", "cp1252"),
}
LINES = [
    *SAMPLE.splitlines(),
    *["", " ", "-", "\t- nested", "   indented", "```", "~~~", "<!--", "-->", "#", "### x ###"],
    *["- twin", "- twin", "===", "| a | b |", "> quoted", "\xa0", "a\x0cb", "- <!-- only in -->"],
]


def read(data):
    return [(e.statement, e.project, e.date) for e in MemoryFile(data, "USER.md").entries]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_reads_alike_and_keeps_its_bytes(form, ending):
    mark, codec = SAVED_AS[form]
    data = mark + SAMPLE.replace("\n", ending).encode(codec)
    assert read(data) == READ
    longer = MemoryFile(data, "USER.md").changed([NEW], [])
    assert longer.startswith(data)
    assert read(longer) == [*READ, (NEW.text, NEW.project, NEW.date)]
    assert MemoryFile(longer, "USER.md").changed([], [NEW]) == data


def test_pasted_spaces_keep_a_stamp_and_a_comment_hides_entries():
    assert read(SAMPLE.replace(" ", "\xa0").encode()) == READ
    assert read(b"<!--\n- a <!-- 2025-01-01 -->\n- b\n-->\n- c\n") == [("c", None, None)]


@pytest.mark.parametrize("opening", ["<!-- a\n", "```py\n", "a <!-- "])
def test_what_is_never_closed_hides_nothing(opening):
    entries = MemoryFile(f"{opening * 2000}\n- Uses Vim\n".encode(), "USER.md").entries
    assert entries[0].text.startswith(opening.strip())
    assert [entry.text for entry in entries[1:]] == ["Uses Vim"]


def test_a_legacy_file_stays_in_its_encoding_where_it_can():
    file = MemoryFile("- thé\n".encode("cp1252"), "USER.md")
    assert (
        file.changed([MemoryEntry("café", date="2026-01-02")], []).decode("cp1252").count("é") == 2
    )


def test_whatever_the_file_holds_a_change_touches_only_its_own_entry():
    rng = random.Random(8)
    for _ in range(200):
        (mark, codec), ending = rng.choice([*SAVED_AS.values()]), rng.choice(["\n", "\r\n", "\r"])
        text = ending.join(["# Me", *rng.choices(LINES, k=rng.randrange(12))])
        data = mark + (text + ending * (is_ended := rng.random() < 0.7)).encode(codec)
        file, before = MemoryFile(data, "USER.md"), read(data)
        longer = file.changed([NEW], [])
        assert longer.startswith(data), data
        assert read(longer) == [*before, (NEW.text, NEW.project, NEW.date)], data
        for number, entry in enumerate(file.entries):
            shorter = file.changed([], [entry])
            assert read(shorter) == before[:number] + before[number + 1 :], (data, entry)
            back = MemoryFile(shorter, "USER.md").changed([entry], [])
            assert sorted(read(back), key=str) == sorted(before, key=str), (data, entry)
            if is_ended and text.count(entry.source.strip()) == 1 and len(set(before)) < 2:
                assert back == data, (data, entry)


def test_a_damaged_file_is_refused_or_keeps_its_bytes():
    rng, kept = random.Random(8), 0
    for _ in range(300):
        mark, codec = rng.choice([*SAVED_AS.values()])
        data = bytearray(mark + SAMPLE.encode(codec))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        with contextlib.suppress(PerchError):
            longer = MemoryFile(bytes(data), "USER.md").changed([NEW], [])
            assert longer.startswith(data), data
            assert read(longer) == [*read(bytes(data)), (NEW.text, NEW.project, NEW.date)], data
            kept += 1
    assert kept > 100


@pytest.mark.anyio
async def test_a_file_that_is_no_text_is_reported_and_left_alone(school, perch):
    school.write("USER.md", junk := b"\x89PNG\0\0\0\1\2")
    school.write("people.md", "Bo owns billing.\n")
    assert "Bo owns billing." in await school.first_request(perch)
    assert "USER.md is not text" in perch.texts("notice")[0]
    await perch.turn(text=TABS)
    assert (await perch.turn(text="/learn"))["stopReason"] == "error"
    assert (school.tree()["USER.md"], school.learner.requests) == (junk, [])
    (school.folder / "USER.md").unlink()
    await school.learn(perch, remember())
    assert "tabs" in school.read("USER.md")


@pytest.mark.anyio
async def test_a_linked_file_stays_a_link(school, perch, user):
    (kept := user.home / "dotfiles.md").write_text("Likes tea.\n")
    school.folder.mkdir(parents=True)
    (school.folder / "user.md").symlink_to(kept)
    await school.teach(perch, remember())
    assert await texts(perch) == ["Indents with tabs.", "Likes tea."]
    assert "tabs" in kept.read_text()


def test_the_prompt_has_the_newest_of_each_file_within_its_cap():
    many = [
        memory.Memory(file, MemoryEntry(f"{file} fact {day} {'x' * 60}", date=f"2025-01-{day:02}"))
        for file in memory.ROOM
        for day in range(1, 29)
    ]
    text = memory.for_prompt(many, 1500)
    assert 1400 < len(text) < 1750
    assert all(f"{file} fact 28 " in text for file in memory.ROOM)
    assert " fact 1 " not in text
    assert text.endswith(f"finds {len(many) - text.count(' fact ')} more.")


def test_of_one_days_entries_the_last_written_is_the_newest():
    many = [memory.Memory("USER.md", MemoryEntry(f"Fact {n}", date="2025-01-01")) for n in range(9)]
    assert memory.fitting(many, 70) == many[-3:]


FACTS = [
    "José prefers CAFÉ au lait",
    "The user lives in the Straße near Łódź",
    "ผู้ใช้ชอบดื่มกาแฟตอนเช้า",
    "ผู้ใช้ไม่ชอบฝน",
    "用户喜欢绿茶",
    "The user indents with tabs in C++ 🙂",
]


@pytest.mark.parametrize(
    ("query", "hits"),
    [
        ("jose cafe", [0]),
        ("Cafe\u0301", [0]),
        ("STRASSE", [1]),
        ("lodz", [1]),
        ("กาแฟ", [2]),
        ("ฝน", [3]),
        ("เขาชอบกาแฟไหม", [2]),
        ("绿茶", [4]),
        ("茶", [4]),
        ("the user's tab indent", [5, 1]),
        ("🙂", [5]),
        ("python", []),
        (".*", []),
        ("", []),
    ],
)
def test_search(query, hits):
    assert memory_search.search(range(len(FACTS)), query, FACTS.__getitem__) == hits


@pytest.mark.anyio
async def test_the_tool_labels_hits_and_calls_no_model(school, perch, learner):
    school.write("USER.md", "- Likes tea. <!-- 2025-01-01 -->\n- Uses Vim.\n")
    school.write("people.md", "## Bo\n- Brews the TEA.\n")
    found = await perch.tool("memory_search", query="Tea")
    assert found == "USER.md: Likes tea. (2025-01-01)\npeople.md: Bo: Brews the TEA."
    assert (len(school.model.requests), learner.requests) == (2, [])
