"""What holds for any command: generated ones, and those of the outside data where it is there."""

import json
import random
import re
from pathlib import Path

import pytest

from perch_lsp.permissions.rules import RuleSet, suggest_rules
from perch_lsp.permissions.shell import rate_command
from perch_lsp.workspace.roots import Root, Roots
from tests.permissions.test_risk import CASES

DATA = Path(__file__).parents[2].parent / "shared/data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the outside data is absent")

COMMANDS = [command for _, command in CASES]
SCRAPS = [
    *"\"'`$(){}[]<>|&;\\\n\t #*?~=!-\0é",
    "$(",
    "${",
    "<<E",
    "\nE\n",
    "((",
    "[[",
    " do ",
    "..",
]


def check(roots, command):
    """It gives a verdict, and the rules offered for it do cover it."""
    verdict = rate_command(command, roots)
    assert verdict.reason.isprintable()
    if verdict.risk == "low":
        assert not verdict.deletes
        assert all(not part.writes and not part.opaque for part in verdict.parts), command
    if rules := suggest_rules(verdict):
        assert RuleSet(allow=rules).match("bash", verdict, [], [], roots), (command, rules)
    return verdict


@pytest.mark.parametrize("seed", range(4))
def test_mangled_commands_get_a_verdict(project, seed):
    chance = random.Random(seed)
    for _ in range(500):
        command = chance.choice(COMMANDS)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(command) + 1)
            scrap = chance.choice(SCRAPS if chance.random() < 0.8 else COMMANDS)
            command = command[:at] + scrap + command[at + chance.randint(0, 2) :]
        check(project, command)


@pytest.mark.parametrize("seed", range(4))
def test_adding_a_part_never_lowers_the_risk(project, seed):
    chance = random.Random(seed)
    verdicts = {command: check(project, command) for command in COMMANDS}
    whole = [c for c, v in verdicts.items() if not any(part.opaque for part in v.parts)]
    one_line = [command for command in whole if "\n" not in command]
    for _ in range(300):
        first, second = chance.choices(one_line, k=2)
        # In subshells, since a `cd` rightly changes what the other's paths mean.
        command = f"( {first} ){chance.choice([' && ', ' || ', '; ', ' & ', chr(10)])}( {second} )"
        least = max(verdicts[first].risk.rank, verdicts[second].risk.rank)
        assert check(project, command).risk.rank >= least, command


@needs_data
def test_commands_that_people_wrote(tmp_path):
    roots = Roots([Root(tmp_path.resolve())])
    for command in (DATA / "commands.txt").read_text(encoding="utf-8").splitlines():
        if check(roots, command).risk == "low":
            assert not {"-delete", "-exec", "-ok", "sudo", "rm", "mv"} & set(command.split())


@needs_data
def test_agent_commands_need_review_only_for_a_reason(tmp_path):
    roots = Roots([Root(tmp_path.resolve())])
    reaches_out = re.compile(r"~/|git (add|commit|tag|push)|npm (install|run (publish|version))")
    for line in (DATA / "agent-commands.jsonl").read_text(encoding="utf-8").splitlines():
        command = json.loads(line)
        expected = ("high",) if reaches_out.search(command) else ("low", "medium")
        assert check(roots, command).risk in expected, command
