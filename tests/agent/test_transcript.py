"""What the transcript derives for clients: a status in words, and the kind of a tool."""

import pytest

from perch_lsp import wire
from perch_lsp.agent.transcript import Transcript
from tests.support.harness import REJECT, bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio


async def test_a_status_comes_with_its_words_and_a_tool_with_its_kind(perch):
    await perch.turn(call("glob", pattern="*"), bash("touch f"), answers=[REJECT])
    changes = [update["item"] for update in perch.updates]
    turn = [change.get("statusText") for change in changes if change["kind"] == "turn"]
    assert turn == ["Working", "Waiting for you", "Working", "Stopped: rejected"]
    calls = [(item["toolKind"], item["statusText"]) for item in perch.items("toolCall")]
    assert calls == [("search", "done"), ("shell", "rejected")]
    assert perch.prompts[0]["toolKind"] == "shell"


@pytest.mark.parametrize(
    ("stored", "derived"),
    [
        ({"kind": "turn", "status": "ended", "stopReason": "limit"}, ("Stopped at a limit", None)),
        ({"kind": "turn", "status": "waiting"}, ("Stopped", None)),
        ({"kind": "plan", "title": "", "steps": [], "status": "revised"}, ("sent back", None)),
        ({"kind": "plan", "title": "", "steps": [], "status": "proposed"}, ("stopped", None)),
        ({"kind": "helper", "name": "Ada", "task": "", "status": "queued"}, ("stopped", None)),
        ({"kind": "task", "taskId": "1", "command": "", "status": "running"}, ("stopped", None)),
        ({"kind": "toolCall", "tool": "bash", "title": "", "status": "done"}, ("done", "shell")),
        ({"kind": "toolCall", "tool": "run_sandbox_code", "title": ""}, ("stopped", "code")),
        ({"kind": "message", "text": "Hello."}, (None, None)),
    ],
)
def test_an_item_stored_without_them_gets_them_when_loaded(stored, derived):
    transcript = Transcript("chat", print, [{"id": "1", "turnId": "1", **stored}], 1)
    (item,) = wire.dump(transcript.page(None, 1)[0])
    assert (item.get("statusText"), item.get("toolKind")) == derived


def test_an_item_of_a_later_version_is_shown_as_a_notice_and_never_overwritten():
    transcript = Transcript("chat", print, [{"id": "1", "turnId": "1", "kind": "hologram"}], 1)
    (item,) = transcript.page(None, 1)[0]
    assert (item.id, item.text) == ("1", "A newer Perch is needed to show this item.")
    assert transcript.take_unstored() == {}
