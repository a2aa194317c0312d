import base64
import itertools
import os
import stat
import zlib

import pytest

from perch_lsp.tools.lines import line_count, some_lines
from perch_lsp.workspace.text import split_lines
from tests.support.harness import ALLOW, Harness
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
BOM = b"\xef\xbb\xbf"
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
EDITS = {
    "crlf": (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
    "mixed endings": (b"a\r\nb\nc", "c", "C", b"a\r\nb\nC"),
    "bom": (BOM + b"a\n", "a", "b", BOM + b"b\n"),
    "latin-1": (b"x=1\n# \xe9\n", "1", "2", b"x=2\n# \xe9\n"),
    "stray byte": (b"\xc3\xa9 1 \xff\n", "1", "\xe9", b"\xc3\xa9 \xc3\xa9 \xff\n"),
    "utf-16": ("a\r\n".encode("utf-16"), "a", "b\nc", "b\r\nc\r\n".encode("utf-16")),
    "form feed": (b"a\x0cb\nc\n", "c", "d", b"a\x0cb\nd\n"),
    "tab": (b"\tx=1\n", "    x=1", "    x=2", b"\tx=2\n"),
    "final newline": (b"a\n", "a", "b", b"b\n"),
    "no final newline": (b"a", "a", "b", b"b"),
}
REWRITES = {
    "one bom": (BOM + b"a\n", "\ufeffb\n", BOM + b"b\n"),
    "bom kept": (BOM + b"a\n", "b\n", BOM + b"b\n"),
    "no stale tail": ('"😀";'.encode(), "x", b"x"),
    "shared lines kept": (b"a\r\nb\n\xe9\r\n", "a\nB\né\n", b"a\r\nB\n\xe9\r\n"),
}


@pytest.mark.parametrize("case", EDITS)
async def test_an_edit_keeps_every_other_byte(perch, user, case):
    before, old, new, after = EDITS[case]
    user.write("f", before)
    assert "Edited f" in await perch.tool("editLocalFile", path="f", old_text=old, new_text=new)
    assert user.read("f") == after


@pytest.mark.parametrize("case", REWRITES)
async def test_a_rewrite_keeps_the_files_conventions(perch, user, case):
    before, content, after = REWRITES[case]
    user.write("f", before)
    await perch.tool("readLocalFile", path="f")
    await perch.tool("writeLocalFile", path="f", content=content)
    assert user.read("f") == after


JAPANESE, CHINESE = "# 商品の合計を表示する\nx = 1\n", "# 计算商品的总价\nx = 1\n"
DECLARED = {  # the codec, the file's text, and another file that declares it
    "comment": ("shift_jis", f"#!/bin/python\n# -*- coding: Shift_JIS -*-\n{JAPANESE}", None),
    "only ASCII so far": ("gbk", "# coding=gbk\nx = 1\n", None),
    "xml": ("euc_jp", f'<?xml version="1.0" encoding="EUC-JP"?>\n{JAPANESE}', None),
    "html": ("gbk", f'<html>\n<head>\n\n<meta charset="GBK">\n{CHINESE}', None),
    "css": ("gbk", f'@charset "gbk";\n{CHINESE}', None),
    "git": ("cp932", JAPANESE, (".gitattributes", "*.py text working-tree-encoding=CP932\n")),
    "editorconfig": ("gbk", CHINESE, (".editorconfig", "[*.{py,c}]\ncharset = gbk\n")),
    "out of date": ("utf-8", f"# coding: gbk\n{CHINESE}", None),
}


@pytest.mark.parametrize("case", DECLARED)
async def test_a_file_is_read_and_written_in_the_encoding_that_is_declared(perch, user, case):
    codec, text, other = DECLARED[case]
    user.write("src/f.py", text.encode(codec))
    if other:
        user.write(*other)
    assert text.splitlines()[-2] in await perch.tool("readLocalFile", path="src/f.py")
    await perch.tool("editLocalFile", path="src/f.py", old_text="x = 1", new_text="x = '価格'")
    assert user.read("src/f.py") == text.replace("x = 1", "x = '価格'").encode(codec)


@pytest.mark.parametrize(
    ("data", "added", "cause"),
    [
        (JAPANESE.encode("shift_jis"), "価格", "declares no encoding"),
        (CHINESE.encode("gbk"), "価格", "declares no encoding"),
        ("# цена\nx = 1\n".encode("cp1251"), "é", "declares no encoding"),
        (b"# coding: rot13 \xe9\nx = 1\n", "😀", "declares no encoding"),
        (b"# coding: latin-1 \xe9\nx = 1\n", "😀", "iso8859-1, which can't hold"),
    ],
)
async def test_a_character_whose_bytes_are_not_known_is_refused(perch, user, data, added, cause):
    user.write("f", data)
    assert cause in await perch.tool("editLocalFile", path="f", old_text="x = 1", new_text=added)
    await perch.tool("editLocalFile", path="f", old_text="x = 1", new_text="x = 2")
    assert user.read("f") == data.replace(b"x = 1", b"x = 2")


async def test_a_rewrite_needs_the_whole_current_text_to_have_been_read(perch, user):
    user.write("f", "1\n2\n3\n")
    assert "not read all of it" in await perch.tool("writeLocalFile", path="f", content="x")
    await perch.tool("readLocalFile", path="f", limit=2)
    assert "not read all of it" in await perch.tool("writeLocalFile", path="f", content="x")
    await perch.tool("readLocalFile", path="f", offset=3)
    user.write("f", "1\n2\n3\nmine\n")
    assert "Read it again" in await perch.tool("writeLocalFile", path="f", content="x")
    await perch.tool("editLocalFile", path="f", old_text="1", new_text="one")
    assert "not read all of it" in await perch.tool("writeLocalFile", path="f", content="x")
    assert user.read("f") == b"one\n2\n3\nmine\n"
    await perch.tool("readLocalFile", path="f", limit=2)
    await perch.tool("readLocalFile", path="f", offset=3)
    await perch.tool("editLocalFile", path="f", old_text="2", new_text="two")
    await perch.tool("writeLocalFile", path="f", content="x")
    assert user.read("f") == b"x"


async def test_an_edit_keeps_mode_and_links(perch, user):
    script = user.write("run.sh", "a\n")
    script.chmod(0o751)
    (user.project / "soft").symlink_to("run.sh")
    await perch.tool("editLocalFile", path="soft", old_text="a", new_text="b")
    os.link(script, user.project / "hard")
    await perch.tool("editLocalFile", path="run.sh", old_text="b", new_text="c")
    assert (user.project / "soft").is_symlink()
    assert user.read("hard") == b"c\n"
    assert stat.S_IMODE(script.stat().st_mode) == 0o751
    assert sorted(os.listdir(user.project)) == ["hard", "run.sh", "soft"]


async def test_a_long_file_comes_in_pages(perch, user):
    user.write("f", "".join(f"line {n}\n" for n in range(1, 2501)))
    first = await perch.tool("readLocalFile", path="f")
    assert first.endswith("2000\tline 2000\n[Lines 1-2000 of 2500. Continue with offset=2001.]")
    assert (await perch.tool("readLocalFile", path="f", offset=2001)).endswith("2500\tline 2500")
    assert "only 2,500 lines" in await perch.tool("readLocalFile", path="f", offset=2501)


async def test_a_long_line_is_cut_and_can_be_read_alone(perch, user):
    user.write("f", "a\n" + "x" * 5000 + "END\n")
    assert "read with offset=2, limit=1" in await perch.tool("readLocalFile", path="f")
    assert "not read all" in await perch.tool("writeLocalFile", path="f", content="y")
    assert (await perch.tool("readLocalFile", path="f", offset=2, limit=1)).endswith("END")
    assert "Edited" in await perch.tool("writeLocalFile", path="f", content="y")


async def test_what_cannot_be_read_says_why(perch, user):
    user.write("src/main.py", "")
    user.write("blob", b"\0\1")
    os.mkfifo(user.project / "pipe")
    expected = {
        "src/mian.py": "Did you mean src/main.py?",
        "src/main.py": "The file is empty.",
        "src": "is a folder",
        "blob": "is not text",
        "pipe": "not a regular file",
        "blob/x": "does not exist",
        "a\0b": "is not a path",
    }
    for path, message in expected.items():
        assert message in await perch.tool("readLocalFile", path=path)


def test_a_page_has_the_lines_that_an_edit_counts(monkeypatch):
    monkeypatch.setattr("perch_lsp.tools.lines._STRIDE", 2)
    for pieces in itertools.product(["", "a", "\n", "\r", "\r\n", "\f"], repeat=4):
        lines = split_lines(text := "".join(pieces))
        assert line_count(text) == len(lines)
        assert [some_lines(text, n, 2) for n in range(5)] == [lines[n : n + 2] for n in range(5)]


async def test_an_image_goes_only_to_a_model_that_takes_it(perch, user, model):
    user.write("a.png", PNG)
    assert "not set up to take them" in await perch.tool("readLocalFile", path="a.png")
    assert not model.requests[-1].images
    user.configure(model.config() + "images = true\n")
    assert "image/png" in await perch.tool("readLocalFile", path="a.png")
    assert base64.b64encode(PNG) in model.requests[-1].raw


async def test_create_copy_move_stat_and_delete(perch, user):
    await perch.tool("writeLocalFile", path="a/b.txt", content="x\r\n")
    await perch.tool("createDirectory", path="empty/inner")
    await perch.tool("copyLocalFile", source="a", destination="c")
    await perch.tool("moveLocalFile", source="c/b.txt", destination="d/e.txt")
    assert "file, 3 bytes" in await perch.tool("statPath", path="d/e.txt")
    await perch.tool("deleteLocalFile", path="a")
    assert await perch.tool("statPath", path="a") == "a: does not exist."
    assert await perch.tool("statPath", path=".") == ".: folder of 3 items.\nc/\nd/\nempty/"
    assert user.read("d/e.txt") == b"x\r\n"


@pytest.mark.parametrize("tool", ["moveLocalFile", "copyLocalFile"])
async def test_nothing_is_overwritten(perch, user, tool):
    user.write("a", "a")
    user.write("b", "b")
    assert "never overwritten" in await perch.tool(tool, source="a", destination="b")
    assert (user.read("a"), user.read("b")) == (b"a", b"b")


async def test_the_journal_keeps_what_was_replaced_or_deleted(perch, user):
    user.write("d/blob", b"\0\xff").chmod(0o755)
    user.write("f", b"\xe9 1\r\n")
    await perch.tool("editLocalFile", path="f", old_text="1", new_text="2")
    await perch.tool("deleteLocalFile", path="d")
    rows = perch.rows(
        "SELECT kind, status, before_mode, data FROM changes "
        "JOIN blobs ON digest = before ORDER BY id"
    )
    assert [(*row[:3], zlib.decompress(row[3])) for row in rows] == [
        ("edit", "applied", 0o100644, b"\xe9 1\r\n"),
        ("delete", "applied", 0o100755, b"\0\xff"),
        ("delete", "applied", 0o40755, b""),
    ]


async def test_deleting_a_link_leaves_its_target(perch, user):
    (user.home / "keep").write_text("x")
    (user.project / "link").symlink_to(user.home)
    await perch.tool("deleteLocalFile", path="link")
    assert os.listdir(user.project) == []
    assert (user.home / "keep").exists()


def every_use_of(path):
    return [
        call("readLocalFile", path=path),
        call("statPath", path=path),
        call("grep", pattern=".", path=path),
        call("glob", pattern="*", path=path),
        call("writeLocalFile", path=path, content="x"),
        call("editLocalFile", path=path, old_text="top", new_text="x"),
        call("moveLocalFile", source=path, destination="taken"),
        call("copyLocalFile", source=path, destination="taken"),
        call("deleteLocalFile", path=path),
        call("moveLocalFile", source="mine", destination=f"{path}2"),
        call("copyLocalFile", source="mine", destination=f"{path}2"),
        call("createDirectory", path=f"{path}2"),
    ]


@pytest.mark.parametrize("way", ["../project-2/s", "link/s", "{sibling}/s", "~/../project-2/s"])
async def test_no_file_tool_leaves_the_roots(perch, user, way):
    sibling = user.folder / "project-2"
    sibling.mkdir()
    (sibling / "s").write_text("top secret")
    (user.project / "link").symlink_to(sibling)
    user.write("mine", "m")
    await perch.new(permissions="take-the-wheel")
    await perch.turn(every_use_of(way.format(sibling=sibling)))
    assert ["outside the workspace" in told for told in perch.told] == [True] * 12
    assert [(p.name, p.read_text()) for p in sibling.iterdir()] == [("s", "top secret")]


async def test_perchignore_hides_a_file_from_every_tool(perch, user):
    user.write(".perchignore", "/private/s*\n")
    user.write("private/s", "top secret")
    user.write("mine", "m")
    await perch.new(permissions="take-the-wheel")
    await perch.turn(every_use_of("private/s"))
    assert ["off limits" in told for told in perch.told] == [True] * 12
    assert "off limits" in await perch.tool("moveLocalFile", source="private", destination="p")
    assert "No matches" in await perch.tool("grep", pattern="top secret")
    assert "folder of 0 items" in await perch.tool("statPath", path="private")


async def test_perchs_own_home_is_hidden_when_a_root_holds_it(perch, user):
    await perch.new(permissions="take-the-wheel")
    await perch.turn(text=f"/add-dir {user.home}")
    assert "off limits" in await perch.tool("readLocalFile", path=f"{user.perch_home}/config.toml")
    assert "No matches" in await perch.tool("grep", pattern="base_url")


async def test_add_dir_approves_a_root_for_one_chat(perch, user):
    library = user.folder / "my library"
    library.mkdir()
    (library / "a.py").write_text("def f(): ...\n")
    await perch.new(permissions="take-the-wheel")
    await perch.turn(text="/add-dir '../my library' --read-only")
    assert "def f" in await perch.tool("grep", pattern="def", path=str(library))
    assert f"{library} (read-only)" in perch.model.requests[-1].text
    assert "reading only" in await perch.tool("writeLocalFile", path=f"{library}/b", content="")
    assert "reading only" in await perch.tool("deleteLocalFile", path=f"{library}/a.py")
    assert "Copied" in await perch.tool("copyLocalFile", source=f"{library}/a.py", destination="a")
    await perch.turn(text="/add-dir ../my library")
    assert "Created" in await perch.tool("writeLocalFile", path=f"{library}/b", content="")
    await perch.new()
    assert "outside" in await perch.tool("readLocalFile", path=f"{library}/a.py")


async def test_a_root_cannot_be_deleted(perch, user):
    assert "workspace folder" in await perch.tool("deleteLocalFile", path=".")
    assert user.project.exists()


async def test_a_folder_swapped_for_a_link_during_the_prompt_is_noticed(perch, user):
    def swap(_):
        (user.project / "out").symlink_to(user.home)
        return ALLOW

    await perch.turn(call("writeLocalFile", path="out/f", content="x"), answers=[swap])
    assert "outside the workspace" in perch.told[0]
    assert not (user.home / "f").exists()


async def test_a_file_added_to_a_folder_during_the_prompt_is_not_deleted(perch, user):
    user.write("d/a", "a")
    await perch.turn(
        call("deleteLocalFile", path="d"), answers=[lambda _: user.write("d/new", "") and ALLOW]
    )
    assert "nothing was deleted" in perch.told[0]
    assert sorted(os.listdir(user.project / "d")) == ["a", "new"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (call("readLocal", path="f"), "Did you mean readLocalFile?"),
        (
            call("readLocalFile"),
            "path is missing. Call it as readLocalFile(path, offset?, limit?).",
        ),
        (call("readLocalFile", path=3), "path must be a string"),
        (call("readLocalFile", path="f", limit=0), "limit must be at least 1"),
        (call("readLocalFile", path="f", lines=1), "no argument called 'lines'"),
        (call("readLocalFile", '{"path": '), "not valid JSON"),
        (call("readLocalFile", "[1]"), "one JSON object"),
        (call("writeLocalFile", path="g", content="\ud83d"), "not valid JSON"),
        (call("statPath", path="a/" * 1500), "is not a path"),
        (call("writeLocalFile", path="d/", content=""), "names a folder"),
        (call("grep", pattern="(?a)(?u)a"), "not a valid regular expression"),
        (call("glob", pattern="{a,b}" * 20), "too many alternatives"),
        (call("propose_plan", title="t", steps="do it"), "steps must be a list"),
        (call("readLocalFile", path="f", offset="2", limit=None), "2\tb"),
    ],
)
async def test_wrong_arguments_are_explained_to_the_model(perch, user, step, message):
    user.write("f", "a\nb\n")
    assert (await perch.turn(step))["stopReason"] == "done"
    assert message in perch.told[0]


async def test_a_read_in_the_same_reply_does_not_license_a_rewrite(perch, user):
    user.write("f", "a\n")
    await perch.tool("readLocalFile", path="f")
    user.write("f", "a\nmine\n")
    await perch.turn(
        [call("readLocalFile", path="f"), call("writeLocalFile", path="f", content="")]
    )
    assert user.read("f") == b"a\nmine\n"


async def test_a_file_saved_during_the_prompt_is_not_deleted(perch, user):
    user.write("f", "old")
    save = [lambda _: user.write("f", "new work") and ALLOW]
    await perch.turn(call("deleteLocalFile", path="f"), answers=save)
    assert user.read("f") == b"new work"


async def test_a_link_counts_under_its_own_name_too(perch, user):
    user.write(".perchignore", "hidden\n")
    user.write("plain", "text\n")
    for name in ("hidden", "AGENTS.md", ".env"):
        (user.project / name).symlink_to("plain")
    await perch.new(autoEdits=True)
    await perch.turn(call("readLocalFile", path="hidden"), call("readLocalFile", path=".env"))
    await perch.turn(call("editLocalFile", path="AGENTS.md", old_text="text", new_text="x"))
    assert "off limits" in perch.told[0]
    assert [prompt["risk"] for prompt in perch.prompts] == ["critical", "critical"]


async def test_the_repositorys_perchignore_holds_in_a_subfolder(user, model):
    user.write(".git/HEAD", "ref: refs/heads/main\n")
    user.write(".perchignore", "*.private\n")
    user.write("sub/a.private", "text")
    async with Harness(user, model).running([user.project / "sub"]) as perch:
        assert "off limits" in await perch.tool("readLocalFile", path="a.private")
