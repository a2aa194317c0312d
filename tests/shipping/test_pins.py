"""The pins cover pyproject.toml. When a test here fails, run scripts/pins."""

import json
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.user import REPO

PYPROJECT = tomllib.loads((REPO / "pyproject.toml").read_text())
DEPENDENCIES = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
BUILD = PYPROJECT["build-system"]["requires"]
SCRIPTS, EDITORS = "constraints.txt", "editors/pins/requirements.txt"
NEEDS = {
    SCRIPTS: [*DEPENDENCIES, *(one for extra in EXTRAS.values() for one in extra)],
    EDITORS: [*DEPENDENCIES, *EXTRAS["office"], *BUILD],
}


def pins(file):
    found = re.findall(r"^([\w.-]+)==(\S+)", (REPO / file).read_text(), re.MULTILINE)
    return {(canonicalize_name(name), version) for name, version in found}


@pytest.mark.parametrize("file", NEEDS)
def test_every_dependency_is_pinned_to_a_version_that_fits(file):
    pinned = pins(file)

    def is_pinned(need):
        name = canonicalize_name(need.name)
        versions = [version for other, version in pinned if other == name]
        return name == "perch-lsp" or any(version in need.specifier for version in versions)

    missing = [need for need in NEEDS[file] if not is_pinned(Requirement(need))]
    assert not missing, "Run scripts/pins."


def test_the_editors_install_the_versions_that_are_tested():
    assert pins(EDITORS) <= pins(SCRIPTS), "Run scripts/pins."


@pytest.mark.parametrize("file", NEEDS)
def test_the_pins_hold_no_address(file):
    assert "://" not in (REPO / file).read_text()


def test_the_workflow_pins_its_actions_and_uses_the_editors_uv():
    workflow = (REPO / ".github/workflows/ci.yml").read_text()
    uv = json.loads((REPO / "editors/pins/uv.json").read_text())["version"]
    assert set(re.findall(r' version: "(.+)"', workflow)) == {uv}
    assert all(
        re.fullmatch(r"\S+@[0-9a-f]{40}", use) for use in re.findall(r"uses: (\S+)", workflow)
    )
