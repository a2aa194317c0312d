"""docs/architecture.md names files that exist, and its examples work as they are written."""

import re
import subprocess
import sys

import pytest

from perch_lsp.agent.assembly import ConversationParts
from tests.support.scripted import call, say
from tests.support.user import REPO

PAGE = (REPO / "docs/architecture.md").read_text()
HOOK, HOOK_TEST, FRONT_END = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_every_path_exists():
    names = re.findall(r"`([\w/]+(?:/|\.(?:py|lua|tsx?|toml)))`", PAGE)
    assert len(names) > 50
    places = [REPO, REPO / "perch_lsp", *(REPO / "perch_lsp").rglob("*/")]
    missing = {name for name in names if not any((place / name).exists() for place in places)}
    assert missing == {"models.toml"}  # the user's own file


@pytest.mark.anyio
async def test_the_hook_passes_its_test(perch, model, monkeypatch):
    page, usual = {"call": call, "say": say, "__name__": __name__}, ConversationParts._hooks
    exec(HOOK + HOOK_TEST, page)

    def with_hook(parts, extra):
        return usual(parts, [*extra, page["UntestedEdits"](parts._conversation, parts._reporter)])

    monkeypatch.setattr(ConversationParts, "_hooks", with_hook)
    await page["test_an_untested_edit_sends_the_model_back"](perch, model)
    assert perch.texts("notice")[-1] == "Asking the model to test its edits."


def test_the_front_end_holds_a_turn(user, model):
    model.play(say("Nothing."))
    command = [sys.executable, "-c", FRONT_END]
    printed = subprocess.check_output(command, cwd=user.project, env=user.env, text=True)
    assert "Nothing." in printed
    assert "What does this project do?" in model.requests[0].text
