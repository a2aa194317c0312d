"""What saved rules match, and which are offered."""

import pytest

from perch_lsp.errors import UsageError
from perch_lsp.permissions.rules import RuleSet, Ruling, parse_rule, suggest_rules
from perch_lsp.permissions.shell import rate_command


def check(roots, command, effect, **rules):
    ruling = RuleSet(**rules).match("bash", rate_command(command, roots), [], [], roots)
    assert (ruling and ruling.effect) == effect


@pytest.mark.parametrize(
    ("rule", "command"),
    [
        ("bash(git status)", "git status"),
        ("bash(git status)", "cd src && git 'status' 2>&1 | tail -20"),
        ("bash(npm test *)", "timeout 60 npm test -- a.test.ts >/dev/null"),
        ("bash(npm test *)", "CI=1 npm test"),
        ("bash(pytest tests/*)", "pytest tests/test_a.py"),
        ("bash(sed -i *)", "sed -i s/a/b/ src/a.py"),
        ("bash(uv run *)", "uv run pytest"),
        ("bash(git push *)", "git push origin main"),
        ("bash(git commit *)", "git commit -m \"$(cat <<'EOF'\nIt's (a)\n\nb\nEOF\n)\""),
        ("bash(curl *)", "curl https://example.com"),
        ("bash(cat ../sibling/m)", "cat ../sibling/m"),
        ("bash", "anything $at all"),
    ],
)
def test_allowed(project, rule, command):
    check(project, command, "allow", allow=[rule])


@pytest.mark.parametrize(
    ("rule", "command"),
    [
        *(
            ("bash(git status)", f"git status{j}touch m")
            for j in (" && ", "; ", " | ", "\n", " & ")
        ),
        ("bash(git status *)", "git status $(touch m)"),
        ("bash(git status *)", "git status `touch m`"),
        ("bash(git status)", "git status --short"),
        ("bash(git status)", "./git status"),
        ("bash(git status)", "PATH=. git status"),
        ("bash(git status)", "env A=1 git status"),
        ("bash(git status)", "sudo git status"),
        ("bash(git status)", "cd ../sibling && git status"),
        ("bash(git status)", "git status | cat README.md"),
        ("bash(git status)", "git status | sort -o m"),
        ("bash(echo *)", "echo x > ../sibling/m"),
        ("bash(echo *)", "echo x > m"),
        ("bash(git diff *)", "git diff --output=x"),
        ("bash(git diff *)", "git -c core.pager=x diff"),
        ("bash(git *)", "git push"),
        ("bash(git push *)", "git push --force"),
        ("bash(cat *)", "cat ../sibling/m"),
        ("bash(cat *)", "cat $(ls)"),
        ("bash(grep *)", "grep -r KEY config"),
        ("bash(sed *)", "sed -i s/a/b/ src/a.py"),
        ("bash(find *)", "find src -name a.py -delete"),
        ("bash(rm *)", "rm local.db"),
        ("bash(python *)", "python -c 'print(1)'"),
        ("bash(uv run *)", "uv run curl example.com"),
        ("bash(npx *)", "npx cowsay"),
        ("bash(make test *)", "make test deploy"),
        ("bash(timeout *)", "timeout 5 touch m"),
        ("edit(**)", "touch m"),
    ],
)
def test_not_covered(project, rule, command):
    check(project, command, None, allow=[rule])


@pytest.mark.parametrize(
    ("rule", "command"),
    [
        *(
            ("bash(git push *)", command)
            for command in (
                "git push",
                "cd sub && git push",
                "A=1 git push origin",
                "env A=1 nice /usr/bin/git -C sub -c a=b push",
                "ls | xargs git push",
                "sh -c 'ls; git push'",
                "echo $(git push)",
                "uv run git push",
            )
        ),
        ("bash(git push)", "git push origin main"),
        ("bash(git push --force *)", "git push origin --force"),
        ("bash(rm -rf *)", "rm -f -r src"),
        ("bash(kubectl delete *)", "kubectl -n prod delete pod"),
        ("bash(pip install *)", "python -m pip install x"),
        ("bash(npm publish *)", "NPM.cmd publish"),
        ("bash(npm.cmd publish *)", "npm publish"),
        ("bash(deploy.* *)", "./deploy.cmd"),
        ("bash(*.exe *)", "notepad.exe"),
        ("read(.env)", "cat innocent"),
        ("read(src/**)", "cd src && head *.py"),
        ("read(src/**)", "grep -r x src"),
        ("read(README.md)", "wc < README.md"),
        ("read(README.md)", "frobnicate README.md"),
        ("read(~/notes/**)", "cat ~/notes/a"),
        ("edit(src/**)", "echo x > src/new.py"),
        ("edit(src/a.py)", "rm -r src"),
        ("bash", "ls"),
    ],
)
def test_deny_wins_then_ask(project, rule, command):
    check(project, command, "deny", allow=["bash"], ask=[rule], deny=[rule])
    check(project, command, "ask", allow=["bash"], ask=[rule])


@pytest.mark.parametrize("command", ["git stash push", "git log --grep push", "echo git push"])
def test_deny_leaves_other_commands_alone(project, command):
    check(project, command, None, deny=["bash(git push *)", "bash(*.exe *)"])


def test_a_command_that_cannot_be_read_asks_if_any_is_denied(project):
    check(project, "$(echo git) push", "ask", allow=["bash"], deny=["bash(git push *)"])


def test_file_tools(project):
    rules = RuleSet(allow=["edit(src/**)", "read(.env)", "web_*"], deny=["read(vault/**)"])

    def judge(tool, reads=(), writes=()):
        reads, writes = ([project.first / name for name in names] for names in (reads, writes))
        return rules.match(tool, None, reads, writes, project)

    assert judge("editLocalFile", writes=["src/a.py"]) == Ruling("allow", "edit(src/**)")
    assert judge("moveLocalFile", writes=["src/a.py", "a.py"]) is None
    assert judge("copyLocalFile", ["config/prod.env"], ["src/a"]) is None
    assert judge("readLocalFile", [".env"]) == Ruling("allow", "read(.env)")
    assert judge("readLocalFile", ["Vault/a"]) == Ruling("deny", "read(vault/**)")
    assert judge("web_fetch") == Ruling("allow", "web_*")
    assert judge("ask_user") is None
    assert rules.hides(project.first / "vault/a", project)
    assert not rules.hides(project.first / "src/a.py", project)


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("git status", ["bash(git status *)"]),
        ("cd sub && npm test -- a.ts 2>&1 | tail", ["bash(npm test *)"]),
        ("npm run gen && pytest -x a.py", ["bash(npm run gen *)", "bash(pytest *)"]),
        ("uv run pytest a.py", ["bash(uv run pytest *)"]),
        ("python -m pytest a.py", ["bash(python -m pytest *)"]),
        ("python repro.py 1", ["bash(python repro.py *)"]),
        ("make docs", ["bash(make docs *)"]),
        ("DEBUG=1 pytest > 'a b.log'", ["edit(./a\\ b.log)", "bash(DEBUG=1)", "bash(pytest *)"]),
        ("git commit -m 'A b'", ["bash(git commit *)"]),
        ("git push origin main", ["bash(git push origin main)"]),
        ("touch m", ["bash(touch *)"]),
        ("rm src/a.py", ["bash(rm src/a.py)"]),
        ("cat ../sibling/m", ["bash(cat ../sibling/m)"]),
        ("git push -f", []),
        ("sh -c ls", []),
        ("node -e 1", []),
        ("cat $(ls)", []),
        ("echo x > ../sibling/m", []),
    ],
)
def test_suggestions(project, command, rules):
    assert suggest_rules(rate_command(command, project)) == rules
    check(project, command, "allow" if rules else None, allow=rules)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "bash(",
        "bash()",
        "grep(x)",
        "bash(a && b)",
        "bash('a)",
        "edit(../x)",
        "bash(npm test:*)",
    ],
)
def test_a_bad_rule_is_explained(text):
    with pytest.raises(UsageError, match="rule"):
        parse_rule(text)
