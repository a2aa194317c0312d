"""What each release stored opens whole in this one."""

import json

import pytest

from tests.learning.school import texts
from tests.releases.keep import HERE, restore
from tests.support.harness import Harness

pytestmark = pytest.mark.anyio
RELEASES = [folder.name for folder in HERE.iterdir() if (folder / "home").is_dir()]


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES)
async def test_its_settings_chat_hunks_rules_lessons_jobs_and_traces(user, model, release):
    restore(HERE / release, user)
    user.configure(
        (user.perch_home / "config.toml").read_text().replace("http://model.invalid", model.url)
    )
    async with Harness(user, model).running() as perch:
        loaded = await perch.session.preferences.load()
        assert (loaded.warnings, loaded.settings.effort) == ([], "medium")
        (head,) = await perch.session.recent(10)
        perch.chat, perch.chat_id = await perch.open(head.chat_id), head.chat_id
        kinds = {item.kind for item in perch.chat.transcript.page(None, 200)[0]}
        assert kinds >= {"thinking", "plan", "todos", "toolCall", "helper", "usage", "notice"}
        assert [file.path for file in await perch.session.review.listing()] == ["a.py"]
        assert await perch.chat.preferences.saved_rules()
        assert len(await texts(perch)) == 2

        assert (await perch.turn(text="Again."))["stopReason"] == "done"
        told = model.requests[-1].text
        kept = ["x went from 1 to 2.", "You are welcome.", "Indents with tabs.", "cut-a-release"]
        assert [text for text in kept if text not in told] == []
        await perch.turn(text="/rewind 3 files")
        assert user.read("a.py") == b"x = 1\n"
    traces = json.loads(user.perch("traces", "--json").stdout)
    assert {"turn", "subagent", "reflection"} <= {trace["kind"] for trace in traces}
    assert "0 3 * * *" in user.perch("jobs").stdout
