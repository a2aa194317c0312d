"""A `Read` deny rule against commands that reach the file without naming it."""

import pytest

from perch_lsp.permissions.denied_changes import printed_by
from perch_lsp.permissions.rating import rate
from perch_lsp.types.changes import Intent
from perch_lsp.workspace.roots import Root, Roots
from tests.support.harness import ALLOW, REJECT, bash
from tests.support.setups import own_settings, team_settings
from tests.support.user import program


@pytest.fixture
def denied_files(user):
    program("bwrap")
    own_settings(user, permissions={"allow": ["Bash(grep:*)", "Bash(git:*)", "Bash(cp:*)"]})
    user.write("private/plan.txt", "word: old\n")
    user.write("src/a.txt", "word: old\n")
    team_settings(user, permissions={"deny": ["Read(./private/**)", "Read(./.env)"]})
    user.commit()
    user.write("private/plan.txt", "word: swordfish\n")
    user.write("src/a.txt", "word: public\n")
    user.write(".env", "word=swordfish\n")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["plan", "default", "auto-review", "take-the-wheel"])
async def test_a_search_leaves_out_a_denied_file(denied_files, perch, model, mode):
    await perch.new(permissions=mode)
    await perch.turn(bash("grep -r word ."), bash("git grep word"))
    assert ["word: public" in text for text in perch.told] == [True, True]
    assert ("deny rules hide" in perch.told[0], "sandbox=false" in perch.told[0]) == (True, False)
    assert ("swordfish" in model.requests[-1].text, perch.prompts) == (False, [])


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["default", "take-the-wheel"])
async def test_reading_a_denied_file_outside_the_sandbox_asks(denied_files, perch, user, mode):
    await perch.new(permissions=mode)
    for command in "grep -r --include='*.txt' word . && cp src/a.txt b", "grep -rh word . > b":
        await perch.turn(bash(command), answers=[REJECT])
        prompt = perch.prompts.pop()
        assert "files that a deny rule hides" in prompt["reason"]
        assert not prompt.get("always")
    await perch.turn(bash("cp -r src copy"))
    assert (perch.prompts, user.read("copy/a.txt")) == ([], b"word: public\n")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["default", "take-the-wheel"])
async def test_a_search_of_files_that_are_not_known_leaves_it_out_too(
    denied_files, perch, model, mode
):
    commands = [
        "find . -name '*.txt' | xargs grep word",
        "git ls-files | xargs grep word",
        "grep -r word . ; echo $(date)",
        "grep -rl sword private/.. --include='*.txt' | wc -l | grep -x 0 && cat src/a.txt",
        "for f in $(git ls-files); do cat $f; done",
    ]
    await perch.new(permissions=mode)
    for command in commands:
        await perch.turn(bash(command), answers=[ALLOW])
        assert "word: public" in perch.told[-1]
    assert "swordfish" not in model.requests[-1].text


@pytest.mark.anyio
async def test_a_deny_rule_leaves_other_commands_outside_the_sandbox(denied_files, perch):
    await perch.new(permissions="take-the-wheel")
    await perch.turn(
        bash("test -w src/a.txt && echo is writable"),
        bash("git log --oneline && git diff --stat && git status --short"),
        bash("grep -rh --exclude-dir=private --exclude=.env word . > b; cat b"),
    )
    writable, status, search = perch.told
    assert ("is writable" in writable, " M private/plan.txt" in status) == (True, True)
    assert ("word: public" in search, "swordfish" in search, perch.prompts) == (True, False, [])


@pytest.mark.parametrize(
    ("command", "is_found"),
    [
        ("grep -r word .", True),
        ("grep -r --exclude-dir=private word .", False),
        ("grep -r --exclude=private word .", True),
        ("grep -r --exclude='*.pem' word .", False),
        ("grep -r --exclude='*.pem' --include='a*' word .", True),
        ("rg -g '!private' word", False),
        ("rg -g '!private/' word", False),
        ("rg -g '!private/**' word", False),
        ("rg -g '!**/private/**' word", False),
        ("rg -g '!src/private/**' word", True),
        ("grep -r --exclude='[^a]*' word .", True),
        ("git grep -l word -- '*.py'", False),
        ("grep -rl word .", False),
        ("rg -g '!private' -g '*' word", True),
        ("cp -r private copy", True),
    ],
)
@pytest.mark.parametrize("hindrance", [".perchignore", "node_modules"])
def test_a_denied_file_is_found_unless_the_search_excludes_it(
    user, monkeypatch, command, is_found, hindrance
):
    monkeypatch.setattr("perch_lsp.permissions.shell.disk.MAX_ENTRIES", 50)
    denied = user.write("private/a.pem", "word\n")
    if hindrance == ".perchignore":
        user.write(".perchignore", "notes.txt\n")
        user.write("notes.txt", "word\n")
    else:
        for number in range(60):
            user.write(f"node_modules/{number}.js", "")
    roots = Roots([Root(user.project)], denied=lambda path: path.suffix == ".pem")
    assert rate(Intent(command=command), roots).verdict.denied == (denied if is_found else None)


def test_a_denied_file_that_the_sandbox_shows_is_still_rated_as_hidden(user):
    user.write(".perchignore", "")
    user.write("node_modules/a/notes.txt", "word\n")
    roots = Roots([Root(user.project)], denied=lambda path: path.suffix == ".txt")
    verdict = rate(Intent(command="grep -r word ."), roots).verdict
    assert (verdict.risk, verdict.only_reads, verdict.denied) == ("high", False, None)


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["default", "auto-review", "take-the-wheel"])
async def test_git_does_not_print_a_denied_files_changes(denied_files, perch, user, model, mode):
    user.write(".gitignore", ".env\n")
    await perch.new(permissions=mode)
    blocked = [
        "git diff",
        "git diff HEAD -- '*.txt'",
        "git -C src diff",
        "git diff --stat -p",
        "git diff --stat --patch-with-stat",
        "git diff HEAD -- . deleted.txt",
        "git status -vv src",
        "git diff | tee saved.diff",
        "git add -A && git diff --cached",
    ]
    for command in blocked:
        await perch.turn(bash(command))
        assert perch.told[-1].endswith("leave these out: -- ':!/private/plan.txt'"), command
    for command in "git diff -- ':!/private/plan.txt'", "git diff src", "git -C src diff .":
        await perch.turn(bash(command))
        assert "+word: public" in perch.told[-1], command
    for command in "git diff --cached", "git diff HEAD HEAD", "git diff -- deleted.txt":
        await perch.turn(bash(command))
        assert perch.told[-1].startswith("(no output)"), command
    assert ("swordfish" in model.requests[-1].text, perch.prompts) == (False, [])


@pytest.mark.anyio
async def test_a_search_asks_in_a_sandbox_that_is_opened_for_git(denied_files, perch):
    await perch.new(permissions="auto-review")
    await perch.turn(bash("git add src && git grep word"), answers=[REJECT])
    assert "files that a deny rule hides" in perch.prompts[0]["reason"]


def test_checking_many_deny_rules_does_not_use_up_the_ratings_time(user, monkeypatch):
    clock, checked = [0], []

    def is_denied(path):
        clock[0] += 1
        checked.append(path)

    monkeypatch.setattr("time.thread_time", lambda: clock[0])
    files = [user.write(f"src/{number}.py", "") for number in range(30)]
    roots = Roots([Root(user.project)], denied=is_denied)
    monkeypatch.setattr(Roots, "hidden_filter", lambda _: lambda *_: False)
    assert rate(Intent(command="grep -r a src; grep -r b src"), roots).risk == "low"
    assert sorted(checked) == sorted(files)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("git diff", ["private/edited"]),
        ("git diff --cached", ["private/[staged]"]),
        ("git diff HEAD", ["private/[staged]", "private/edited"]),
        ("git diff HEAD -- ':!/private/[staged]'", ["private/edited"]),
        ("git status -v -- ':!private'", ["private/[staged]"]),
        ("git reset && git diff", ["private/[staged]", "private/edited"]),
        ("git add src && git diff --cached", ["private/[staged]"]),
        ("git add . && git diff --cached", ["private/[staged]", "private/edited", "private/new"]),
        ("git diff $(git merge-base main HEAD) HEAD", []),
        ("git diff HEAD^!", []),
        ("git -C src diff --relative", []),
    ],
)
async def test_which_denied_changes_a_diff_prints(user, command, names):
    for name in "src/a", "private/[staged]", "private/edited":
        user.write(name, "old\n")
    user.commit()
    user.write("private/[staged]", "new\n")
    user.git("add", "-A")
    for name in "src/a", "private/edited", "private/new":
        user.write(name, "new\n")
    verdict = rate(Intent(command=command), Roots([Root(user.project)])).verdict
    assert await printed_by(verdict, lambda path: path.parent.name == "private") == names
