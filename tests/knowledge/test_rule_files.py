"""Which files are rules, and when each applies."""

import os
from unittest import mock

import pytest

from perch_lsp.knowledge.fitting import fit
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rule_files import When
from perch_lsp.knowledge.rules import RuleBook, project_rules
from perch_lsp.permissions.protected import protected
from perch_lsp.permissions.rating import rate
from perch_lsp.types.changes import Intent
from perch_lsp.workspace.roots import Root, Roots

KINDS = [
    "PERCH.md",
    ".perch/PERCH.md",
    ".perch/rules/deep/a.md",
    "AGENTS.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    ".claude/rules/a.md",
    ".cursorrules",
    ".cursor/rules/a.mdc",
    ".clinerules/a.txt",
    ".github/copilot-instructions.md",
    ".github/instructions/a.instructions.md",
]
RULE = "---\nglobs: *.py\n---\nSay “café”.\nTwice.\n"


@pytest.fixture
def roots(user, monkeypatch):
    monkeypatch.setenv("HOME", str(user.home))
    return Roots([Root(user.project)], private=[user.perch_home])


def names(rules, roots):
    return [roots.show(rule.path) for rule in rules]


def texts(book):
    return [rule.text for rule in book.in_force()]


def test_every_kind_loads_after_the_users_own_and_is_critical_to_change(user, roots):
    own = user.write("../home/Documents/Perch/perch.md", "Mine.").resolve()
    for name in [*KINDS, ".clinerules/workflows/a.md", ".github/instructions/README.md"]:
        user.write(name, name)
    assert texts(RuleBook(Reader(roots))) == ["Mine.", *KINDS]
    others = [".agents/skills/a/run.py", ".claude/commands/a.md", "a/AGENTS.override.md"]
    paths = [own, own.parent / "skills/a/SKILL.md", user.perch_home / "commands/a.md"]
    paths += [user.project / name for name in KINDS + others]
    assert [path for path in paths if not protected(path, roots)] == []
    for name in ["docs/instructions/a.md", ".github/workflows/ci.yml", "skills/a.md"]:
        assert protected(user.project / name, roots) is None


def test_an_import_is_critical_to_change_or_else_kept_from_the_reviewer(user, roots):
    user.write("CLAUDE.md", "@docs/style.md @docs/later.md @README.md @package.json")
    user.write("docs/style.md", "@inner.txt")
    user.write("README.md", "Read @docs/linked.md")
    user.write("web/AGENTS.md", "@notes.md")
    rules = ["docs/style.md", "docs/inner.txt", "docs/Later.md", "web/notes.md"]
    others = ["README.md", "package.json", "docs/linked.md", "docs/other.md"]
    for name in ["docs/inner.txt", *others[1:]]:
        user.write(name, name.upper())
    risks = [rate(Intent(command=f"echo x > {name}"), roots).risk for name in rules + others]
    assert risks == ["critical"] * 4 + ["medium"] * 4
    assert {"PACKAGE.JSON", "DOCS/LINKED.MD"} < set(texts(RuleBook(Reader(roots))))
    titles = [line for line in project_rules(roots).split("\n") if line.startswith("## ")]
    assert titles == ["## CLAUDE.md", "## docs/inner.txt"]


def test_a_text_is_sent_once_whatever_stands_above_it(user, roots):
    guidance = "This file provides guidance to Claude Code (claude.ai/code) when working here."
    user.write("AGENTS.md", "# AGENTS.md\n\nUse tabs.")
    user.write("CLAUDE.md", f"# CLAUDE.md\n\n{guidance}\n\nUse tabs.")
    user.write("CLAUDE.local.md", "@.cursor/rules/a.mdc")
    user.write(".cursor/rules/a.mdc", "---\nalwaysApply: true\n---\nBe brief.")
    sent = [one.text for one in fit(RuleBook(Reader(roots)).rules, 1000) if one.text]
    assert sent == ["# AGENTS.md\n\nUse tabs.", "Be brief."]


def test_what_a_rule_or_a_skill_links_to_is_critical_to_change(user, roots):
    guide, skill = user.write("docs/guide.md", "Guide."), user.write("shared/a/SKILL.md", "Do.")
    (user.project / ".claude/skills").mkdir(parents=True)
    (user.project / ".claude/skills/a").symlink_to(skill.parent)
    (user.project / "CLAUDE.md").symlink_to(guide)
    (user.project / "README.md").symlink_to(user.write("docs/index.md", ""))
    assert protected(guide, roots)
    assert protected(skill, roots)
    assert protected(user.project / "docs/index.md", roots) is None


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (".perch/rules/a.md", RULE.encode("utf-8-sig")),
        (".perch/rules/a.md", RULE.replace("\n", "\r\n").encode("utf-16")),
        (".perch/rules/a.md", RULE.encode("utf-16-be")),
        (".perch/rules/a.md", RULE.replace("\n", "\r").encode("cp1252")),
        (".Perch/Rules/A.MD", RULE.encode()),
        ("agents.MD", RULE.encode()),
    ],
    ids=["bom", "utf-16", "utf-16 without a mark", "windows", "case", "case at the top"],
)
def test_files_as_people_save_them(user, roots, name, data):
    user.write(name, data)
    (rule,) = RuleBook(Reader(roots)).rules
    assert (rule.globs, rule.text) == (("*.py",), "Say “café”.\nTwice.")


@pytest.mark.parametrize(
    ("name", "head", "when", "globs"),
    [
        ("a.mdc", 'globs: ["**/*"]\nalwaysApply: false', When.MATCHED, ("**/*",)),
        ("a.mdc", "globs: **/*\nalwaysApply: false", When.MATCHED, ("**/*",)),
        ("a.mdc", "globs: **/*.{ts,tsx,css}", When.MATCHED, ("**/*.{ts,tsx,css}",)),
        ("a.mdc", 'globs: ["**/*.py", "need*.txt"]', When.MATCHED, ("**/*.py", "need*.txt")),
        ("a.mdc", "globs: *.py\nalwaysApply: true", When.ALWAYS, ("*.py",)),
        ("a.mdc", "description: Of [SQL](https://example.com)\nglobs:", When.ASKED, ()),
        ("a.mdc", "description:\nglobs: null\nalwaysApply: false", When.MENTIONED, ()),
        ("a.md", "description: Style", When.ALWAYS, ()),
        ("a.md", "paths:\n  - src/**", When.MATCHED, ("src/**",)),
        ("a.instructions.md", "applyTo: '**/*.ts,**/*.js'", When.MATCHED, ("**/*.ts", "**/*.js")),
        ("a.instructions.md", "applyTo: **", When.ALWAYS, ("**",)),
    ],
)
def test_front_matter_says_when(user, roots, name, head, when, globs):
    user.write(f".cursor/rules/{name}", f"---\n{head}\n---\nText.")
    (rule,) = RuleBook(Reader(roots)).rules
    assert (rule.when, rule.globs, rule.text) == (when, globs, "Text.")


def test_a_first_section_between_rulers_is_kept(user, roots):
    text = "---\nImportant: never push to main\n---\nMore."
    user.write("AGENTS.md", text)
    assert texts(RuleBook(Reader(roots))) == [text]


def test_imports(user, roots):
    user.write("CLAUDE.md", "See @docs/a.md, ask @ann.\n`@no.md`\n```\n@no.md\n```\n@gone.md")
    user.write("docs/a.md", "A, then @My\\ notes.md and @../CLAUDE.md")
    user.write("docs/my notes.md", "Notes.")
    user.write("no.md", "No.")
    book = RuleBook(Reader(roots))
    assert names(book.in_force(), roots) == ["CLAUDE.md", "docs/a.md", "docs/my notes.md"]
    assert book.reader.problems == ["Skipped gone.md: CLAUDE.md imports it, but it isn't there."]


def test_a_repository_brings_in_nothing_that_a_tool_could_not_read(user, roots):
    outside = user.write("../home/diary.md", "Private.").resolve()
    user.write(".env", "Private.")
    user.write("hidden.md", "Private.")
    user.write(".perchignore", "hidden.md")
    user.write("CLAUDE.md", "Read @.env @hidden.md @~/diary.md @../home/diary.md")
    (user.project / "AGENTS.md").symlink_to(outside)
    (user.project / ".clinerules").symlink_to(user.home)
    book = RuleBook(Reader(roots))
    assert names(book.rules, roots) == ["CLAUDE.md"]
    assert [problem.split(",")[0] for problem in book.reader.problems] == [
        "Skipped AGENTS.md: it leads outside the workspace",
        "Skipped .env: it may hold secrets.",
        f"Skipped {outside}: it leads outside the workspace",
        "Skipped .clinerules: it leads outside the workspace",
    ]


def test_what_cannot_be_read_is_named_with_its_cause(user, roots):
    folder = user.write(".perch/rules/a.md", b"PK\3\4\0\0\xff\xfe\x80").parent
    user.write(".perch/rules/b.md", "---\nglobs: {1..9999}.py\n---\nB.")
    (folder / "c.md").symlink_to("gone.md")
    os.mkfifo(folder / "d.md")
    (folder / "loop").symlink_to(".")
    user.write(".perch/rules/e.md", "Fine.")
    book = RuleBook(Reader(roots))
    assert texts(book) == ["Fine."]
    assert book.reader.problems == [
        "Skipped .perch/rules/a.md: it is not text. Save it as UTF-8.",
        "Skipped .perch/rules/b.md: its globs are not valid, or have too many alternatives.",
        "Skipped .perch/rules/c.md: it is a link to nothing.",
        "Skipped .perch/rules/d.md: it is not a regular file.",
    ]


def test_a_subfolders_rules_are_for_it_alone(user, roots):
    user.write("web/AGENTS.md", "Web.")
    user.write("web/.cursor/rules/a.mdc", "---\nglobs: src/*.ts\n---\nTypes.")
    user.write("api/AGENTS.md", "Replaced.")
    user.write("api/AGENTS.override.md", "API.")
    user.write("node_modules/x/AGENTS.md", "A stranger's.")
    book = RuleBook(Reader(roots))
    for name, expected in [
        ("src/a.ts", []),
        ("node_modules/x/a.js", []),
        ("web/a.ts", ["Web."]),
        ("web/src/new.ts", ["Web.", "Types."]),
        ("api", ["Web.", "Types.", "API."]),
    ]:
        book.activate_for(user.project / name)
        assert texts(book) == expected


def test_a_package_of_a_monorepo_has_the_repositorys_rules(user, roots):
    user.write("../AGENTS.md", "Outside.")
    user.write(".git/HEAD", "ref: refs/heads/main")
    user.write("AGENTS.md", "Repository.")
    package = user.write("packages/a/AGENTS.md", "Package.").parent
    assert texts(RuleBook(Reader(Roots([Root(package)])))) == ["Repository.", "Package."]


def test_huge_files_share_what_the_others_leave(user, roots):
    user.write(".perch/PERCH.md", "é line\n" * 200_000)
    user.write("AGENTS.md", "word " * 2000)
    user.write("CLAUDE.md", "Short.")
    first, second, short = fit(RuleBook(Reader(roots)).rules, 4000)
    assert (first.is_cut, second.is_cut, short.text) == (True, True, "Short.")
    assert all(1800 < len(one.text.encode()) < 2000 for one in (first, second))


def test_the_reviewer_has_each_text_once_with_its_scope(user, roots):
    user.write(".perch/rules/sql.md", "---\nglobs: *.sql\n---\nNo drops.")
    user.write("AGENTS.md", "Never push.")
    user.write("CLAUDE.md", "@AGENTS.md\n")
    user.write(".clinerules", "Never  push.\r\n")
    expected = "## AGENTS.md\nNever push.\n\n## .perch/rules/sql.md (for *.sql)\nNo drops."
    assert project_rules(roots) == expected


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md", "../home/Documents/Perch/PERCH.md"])
def test_a_reader_knows_when_it_is_out_of_date(user, roots, monkeypatch, name):
    user.write("AGENTS.md", "Old.")
    latest = max(path.stat().st_ctime for path in user.folder.rglob("*"))
    monkeypatch.setattr("perch_lsp.knowledge.reader._TICK_SECONDS", 0)
    with mock.patch("time.time", return_value=latest):
        reader = RuleBook(Reader(roots)).reader
    assert reader.is_current()
    while user.write("../tick", "").stat().st_ctime <= latest:
        continue
    user.write(name, "New.")
    assert not reader.is_current()
