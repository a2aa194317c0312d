"""What commands need beyond the sandbox, and whose code they run. They are only rated as text."""

import pytest

from perch_lsp.agent.calls.containment import Containment
from perch_lsp.permissions.shell import Need, Runs, rate_command

# Each kind of need, and then commands that have just that.
NEEDS = {
    Need.NOTHING: """
        frobnicate --all|python -c "import subprocess"|sqlite3 x.db .tables|patch -p1 < README.md
        g++ a.cpp -o /tmp/made-up && /tmp/made-up|rm local.db|git apply a.diff|env|echo $UNHEARD_OF
        python -m http.server|npm run dev & sleep 1; kill %1|cat /etc/hostname|frobnicate /api/users
        """,
    Need.LOOPBACK: """
        curl -s localhost:8000/a|curl -X POST -H 'a: b' -d '{}' http://127.0.0.1:3000 -w '%{url}'
        wget -qO- http://localhost:$PORT/
        """,
    Need.NETWORK: """
        curl example.com|curl localhost example.com|curl localhost.example.com|curl $URL
        curl http://localhost:80@example.com/
        """,
    Need.NETWORK | Need.PACKAGES: """
        npm ci|pip install -e .|uv sync|cargo fetch|go mod download|mvn dependency:resolve
        npx cowsay
        """,
    Need.GIT: "git add -A && git commit -m x|git stash; frobnicate; git stash pop|git merge main",
    Need.GIT | Need.GIT_SETTINGS: "git switch -c x|git init",
    Need.UNCOVERED: "rm -rf dist|rm huge.bin",
    Need.READS: "cat ../sibling/m|../sibling/m",
    Need.EVERYTHING: """
        git push|gh pr list|docker ps|npm i -g x|pip install --user x|cargo install x|kill 1
        cd ../sibling && make|git -C ../sibling commit|echo > ../sibling/m|cat vault/plans.txt
        make deploy|pnpm install|git stash -u|curl --unix-socket s localhost
        """,
}
CASES = [
    (command.strip(), needs)
    for needs, text in NEEDS.items()
    for line in text.strip().splitlines()
    for command in line.split("|")
]


@pytest.mark.parametrize(("command", "needs"), CASES)
def test_needs(project, command, needs):
    verdict = rate_command(command, project)
    found = Need.EVERYTHING if Need.EVERYTHING in verdict.needs else verdict.needs
    assert (verdict.risk, found) == ("high", needs), verdict.reason


def needs_review_with_the_network(project, command):
    verdict = rate_command(command, project)
    runs = frozenset(part.runs for part in verdict.parts) - {Runs.NOTHING}
    return Containment(verdict.needs, runs, True).needs_review(verdict.risk)


@pytest.mark.parametrize(
    "command",
    [
        "composer test",
        "bundle exec rails test",
        "yarn workspace web test",
        "pnpm tsc --noEmit",
        "cargo +nightly fmt",
        "flutter test",
        "bazel test //...",
        "terraform fmt",
        "./gradlew clean build",
        "bin/rails test test/models/reset_test.rb",
        "python manage.py test",
        "pytest -k reset | tee out.txt",
        "npm test",
    ],
)
def test_the_usual_checks_are_medium_and_routine(project, command):
    assert rate_command(command, project).risk == "medium"
    assert not needs_review_with_the_network(project, command)


@pytest.mark.parametrize(
    ("command", "risk"),
    [
        ("bin/rails db:drop", "high"),
        ("php artisan migrate:fresh", "high"),
        ("./gradlew flywayClean", "high"),
        ("python manage.py flush", "high"),
        ("./gradlew test dropAll", "high"),
        ("python manage.py migrate", "medium"),
        ("npm run gen", "medium"),
        ("cargo run", "medium"),
        ("python -c 'print(1)'", "medium"),
    ],
)
def test_other_code_is_reviewed_once_the_workspace_has_the_network(project, command, risk):
    assert rate_command(command, project).risk == risk
    assert needs_review_with_the_network(project, command)
