"""Each test runs with ripgrep and with the walk, which must agree."""

import pytest

from tests.support.harness import Harness
from tests.support.user import program

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True, params=["ripgrep", "walk"])
def engine(request, user, model):
    ripgrep = program("rg") if request.param == "ripgrep" else "/no/such/rg"
    user.configure(f'ripgrep = "{ripgrep}"\n{model.config()}')


@pytest.mark.parametrize("in_git", [True, False])
async def test_it_leaves_out_what_git_would(perch, user, in_git):
    rules = "*.log\n!keep.log\n/build/\ndocs/**\n!docs/index.md\ncache/\n!cache/x\nbad\\\n"
    user.write(".gitignore", rules)
    user.write("sub/.gitignore", "\ufefflocal\r\n!again.log\r\n")
    user.write(".ignore", "a.py\n")
    names = "a.py .hidden x.log keep.log build/o sub/build/o docs/a.md docs/index.md cache/x"
    for name in [*names.split(), "sub/local", "sub/again.log", "local", "cache.py"]:
        user.write(name, "needle\n")
    user.git("init", "-q")
    wanted = sorted(user.git("ls-files", "--others", "--exclude-standard").split())
    if not in_git:
        (user.project / ".git").rename(user.folder / "away")
        (user.folder / ".gitignore").write_text("*\n")  # above the root, so none of our business
    assert (await perch.tool("glob", pattern="*")).split("\n")[1:] == wanted
    found = (await perch.tool("grep", pattern="needle")).split("\n")[1:]
    assert found == [f"{name}:1:needle" for name in wanted if "ignore" not in name]
    assert "x.log" not in await perch.tool("grep", pattern="needle", glob="*.log")
    assert "sub/again.log" in await perch.tool("grep", pattern="needle", path="sub")
    assert "build/o:1" in await perch.tool("grep", pattern="needle", path="build")
    assert "x.log:1" in await perch.tool("grep", pattern="needle", path="x.log")


async def test_grep_states_the_total_and_its_pages_add_up(perch, user):
    for n in range(25):
        user.write(f"m{n:02}.py", "call()\n" * 10)
    pages = [await perch.tool("grep", pattern=r"call\(", offset=n) for n in (0, 100, 200)]
    assert {page.split("\n")[0] for page in pages} == {"250 matching lines in 25 files:"}
    assert pages[0].endswith("[Shown: 1-100. Continue with offset=100, or narrow it.]")
    rows = [row for page in pages for row in page.split("\n") if row.startswith("m")]
    assert rows == [f"m{n:02}.py:{line}:call()" for n in range(25) for line in range(1, 11)]


async def test_grep_reads_files_as_they_are_saved(perch, user):
    user.write("crlf", b"x\r\nend\r\n")
    user.write("bom", b"\xef\xbb\xbfend\n")
    user.write("wide", "end\n".encode("utf-16"))
    user.write("binary", b"end\n\0")
    user.write("-odd: name", "end")
    (user.project / "link").symlink_to("crlf")
    assert (await perch.tool("grep", pattern="^end$")).split("\n") == [
        "4 matching lines in 4 files:",
        *["-odd: name:1:end", "bom:1:end", "crlf:2:end", "wide:1:end"],
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("(?i)FOO", "f:1:foo bar"),
        ("foo(?= bar)", "f:1:foo bar"),
        ("--flag", "f:2:--flag"),
        ("[[:upper:]]", "f:3:É Z"),
        (r"\<bar\>", "f:1:foo bar"),
        ("café", "latin:1:café"),
        ("foo(", "not a valid regular expression"),
        ("absent", "No matches"),
    ],
)
async def test_patterns(perch, user, pattern, expected):
    user.write("f", "foo bar\n--flag\nÉ Z\n")
    user.write("latin", b"caf\xe9\n")
    assert expected in await perch.tool("grep", pattern=pattern)


async def test_a_long_line_is_cut_around_its_match(perch, user):
    user.write("min.js", "a" * 9000 + "needle" + "b" * 9000)
    told = await perch.tool("grep", pattern="needle")
    assert "aneedleb" in told
    assert len(told) < 400


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", ["a.py", "src/b.py", "src/deep/c.py"]),
        ("src/*.py", ["src/b.py"]),
        ("./src/**/*.{py,ts}", ["src/b.py", "src/d.ts", "src/deep/c.py"]),
        ("!*.py", ["[id]/e.ts", "src/d.ts"]),
        ("[id]/*.ts", ["[id]/e.ts"]),
        ("d*", ["src/d.ts"]),
    ],
)
async def test_globs(perch, user, pattern, expected):
    for name in ["a.py", "src/b.py", "src/deep/c.py", "src/d.ts", "[id]/e.ts"]:
        user.write(name, "")
    assert (await perch.tool("glob", pattern=pattern)).split("\n")[1:] == expected


async def test_every_workspace_folder_is_searched_once(user, model):
    other = user.folder / "other"
    other.mkdir()
    (other / "b").write_text("needle\n")
    user.write("inner/a", "needle\n")
    async with Harness(user, model).running([user.project, other, user.project / "inner"]) as perch:
        told = await perch.tool("grep", pattern="needle")
    assert told == f"2 matching lines in 2 files:\ninner/a:1:needle\n{other}/b:1:needle"


SOURCE = "".join(f"line {n}\n" for n in range(1, 41)).replace("line 10", "def Foo(\r\n  bar)")


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        ({"pattern": "foo", "ignore_case": True}, ["a.ts:10:def Foo("]),
        ({"pattern": "line 4", "files_only": True}, ["a.ts (2)", "b.tsx (1)", "c.py (1)"]),
        (
            {"pattern": "Foo|line (11|40)", "context": 1},
            [
                "a.ts-9-line 9",
                "a.ts:10:def Foo(",
                "a.ts-11-  bar)",
                "a.ts:12:line 11",
                "a.ts-13-line 12",
                "--",
                "a.ts-40-line 39",
                "a.ts:41:line 40",
            ],
        ),
        ({"pattern": r"Foo(\|bar"}, ["a.ts:10:def Foo(", "a.ts:11:  bar)"]),
        ({"pattern": r"nothing\|\(Foo\)"}, ["a.ts:10:def Foo("]),
        ({"pattern": r"a\|b"}, ["c.py:2:a|b"]),
        ({"pattern": r"Foo\(\n\s+bar"}, ["a.ts:10:def Foo(", "a.ts:11:  bar)"]),
        ({"pattern": r"Foo[^\n]*"}, ["a.ts:10:def Foo("]),
        ({"pattern": "line 4$", "glob": "*.ts,*.tsx"}, ["a.ts:4:line 4", "b.tsx:1:line 4"]),
        ({"pattern": "line 4$", "glob": "*.{py,tsx}"}, ["b.tsx:1:line 4", "c.py:1:line 4"]),
    ],
)
async def test_greps_arguments_and_other_spellings(perch, user, arguments, rows):
    user.write("a.ts", SOURCE), user.write("b.tsx", "line 4\n"), user.write("c.py", "line 4\na|b\n")
    assert (await perch.tool("grep", **arguments)).split("\n")[1:] == rows


async def test_a_folder_whose_contents_are_ignored_is_searched_if_named(perch, user):
    (
        user.write(".gitignore", "scripts/*\n!scripts/keep.sh\n"),
        user.write("scripts/a.sh", "needle\n"),
    )
    user.git("init", "-q")
    assert "scripts/a.sh:1" in await perch.tool("grep", pattern="needle", path="scripts")
    assert "scripts/a.sh" in await perch.tool("glob", pattern="*.sh", path="scripts")
    assert "no file matches the glob" in await perch.tool("grep", pattern="needle", glob="*.sh")
