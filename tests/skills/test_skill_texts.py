import re
import tomllib

import pytest
import yaml

from perch_lsp.tools import office
from tests.support.user import REPO

NAMES = (
    "workspace-navigation git-github documents spreadsheets presentations pdf diagrams research "
    "data-quality browser-control"
)


def test_the_ten_are_short_and_recommend_tools_that_exist():
    files = REPO.glob("perch_lsp/knowledge/builtin_skills/*/SKILL.md")
    skill_texts = {path.parent.name: path.read_text() for path in files}
    sources = "".join(path.read_text() for path in (REPO / "perch_lsp/tools").rglob("*.py"))
    tools = set(re.findall(r'^    name = "(\w+)"$', sources, re.MULTILINE))
    assert set(skill_texts) == set(NAMES.split())
    for name, text in skill_texts.items():
        front = yaml.safe_load(text.split("---\n")[1])
        assert front["name"] == name
        assert len(front["description"]) <= 110  # all ten are in every first request
        assert set(front["metadata"]["recommended-tools"].split(", ")) <= tools
        assert front["metadata"]["verification"].endswith(".")


def test_the_libraries_that_are_named_when_missing_are_the_extras():
    extras = tomllib.loads((REPO / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    names = {re.match(r"[\w-]+", requirement)[0].lower() for requirement in extras["office"]}
    assert names == set(office.LIBRARIES.values())


@pytest.mark.anyio
async def test_the_commit_recipe_leaves_what_the_user_staged(recipes, perch, user):
    user.commit()
    user.git("config", "user.name", "Tester")
    user.git("config", "user.email", "tester@example.com")
    user.write("theirs.txt", "unfinished\n")
    user.git("add", "theirs.txt")
    user.write("src/price.py", "HALF_UP = True\n")
    await perch.tool("bash", command=await recipes.text("git-github", "Commit"))
    assert user.git("show", "--name-only", "--format=%b").split("\n")[0].startswith("`round` goes")
    assert user.git("show", "--name-only", "--format=") == "src/price.py\n"
    assert user.git("status", "--short") == "A  theirs.txt\n"
