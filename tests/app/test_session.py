"""A front end that knows only App, Session and the plain types."""

import json
import os
from unittest import mock

import anyio
import psutil
import pytest

from perch_lsp.app.app import App
from perch_lsp.errors import UsageError
from perch_lsp.types.approvals import Consent, PermissionAnswer
from perch_lsp.types.chats import RewindScope
from perch_lsp.types.items import MessageItem, NoticeItem, StopReason
from perch_lsp.types.modes import ChatMode, Choices, Permissions
from perch_lsp.types.pending import PendingFile
from perch_lsp.types.updates import Update
from tests.connectors.lab import plain
from tests.support.harness import bash, happened
from tests.support.processes import assert_gone
from tests.support.scripted import call, hold, say

pytestmark = pytest.mark.anyio
WHEEL = Choices(permissions=Permissions.TAKE_THE_WHEEL)


def module(word):
    return "".join(f"def step_{n}():\n    return '{word} {n}'\n\n\n" for n in range(30))


class Window:
    """Leaves each prompt waiting, for the test to answer through the session."""

    attended = True

    def __init__(self, app, folder, **flags):
        folder.mkdir(exist_ok=True)
        self.folder, self.events, self.asked = folder, [], anyio.Event()
        self.session = app.open_session([folder], self, flags=flags)
        self.unsubscribe = self.session.subscribe(self.events.append)

    async def ask(self, prompt):
        self.asked.set()
        await anyio.sleep_forever()

    async def turn(self, chat_id, text="Go."):
        turn_id = await self.session.send(chat_id, text)
        assert (await self.session.wait(chat_id)).stop_reason is StopReason.DONE
        return turn_id

    async def texts(self, chat_id, kind):
        items = (await self.session.load(chat_id, 100)).items
        return [item.text for item in items if isinstance(item, kind)]


@pytest.fixture
async def app(user, model, monkeypatch):
    # On a busy machine, a sound MCP server may take longer than a turn usually waits.
    monkeypatch.setattr("perch_lsp.agent.calls.mcp_tools._START_SECONDS", 60)
    with mock.patch.dict(os.environ, user.env, clear=True):
        async with App.running() as running:
            yield running


async def test_one_process_serves_two_workspaces(app, user, model):
    shop = Window(app, user.folder / "shop", mcp_servers={"lab": plain()})
    blog = Window(app, user.folder / "blog")
    for window in (shop, blog):
        (window.folder / "main.py").write_text(module("old"))
        (window.folder / "AGENTS.md").write_text(f"Rules of the {window.folder.name}.")
    shop_chat, blog_chat = await shop.session.new_chat(), await blog.session.new_chat(WHEEL)
    read = call("readLocalFile", path="main.py")

    # The shop's turn waits at a prompt while the blog's runs from start to end.
    model.play(read, call("writeLocalFile", path="main.py", content=module("shop")))
    await shop.session.send(shop_chat.id, "Rewrite the shop.")
    await shop.asked.wait()
    shop_request = model.requests[-1]
    rewrite = call("writeLocalFile", path="main.py", content=module("blog"))
    peek = call("readLocalFile", path=str(shop.folder / "main.py"))
    model.play(read, rewrite, bash("pwd > where.txt"), peek, say("The blog is done."))
    blog_turn = await blog.turn(blog_chat.id, "Rewrite the blog.")
    blog_request = model.requests[-1]
    assert (shop.session.is_running(shop_chat.id), blog.session.prompts()) == (True, [])

    (prompt,) = shop.session.prompts()
    with pytest.raises(UsageError, match="no longer waiting"):
        blog.session.answer(prompt.prompt_id, PermissionAnswer(Consent.ONCE))
    model.play(say("The shop is done."), say("It is unchecked."))
    shop.session.answer(prompt.prompt_id, PermissionAnswer(Consent.ONCE))
    assert (await shop.session.wait(shop_chat.id)).stop_reason is StopReason.DONE

    # Each has its own files, rules and MCP servers.
    assert (shop.folder / "main.py").read_text() == module("shop")
    assert (blog.folder / "main.py").read_text() == module("blog")
    assert (blog.folder / "where.txt").read_text() == f"{blog.folder}\n"
    assert "outside the workspace" in blog_request.results[-1]
    for request, own, other in ((shop_request, "shop", "blog"), (blog_request, "blog", "shop")):
        assert f"Rules of the {own}" in request.text
        assert f"Rules of the {other}" not in request.text
        assert ("mcp__lab__echo" in str(request.body["tools"])) == (own == "shop")

    # Each has its own chats, events, pending hunks and remembered choices.
    assert await shop.texts(shop_chat.id, MessageItem) == ["The shop is done.", "It is unchecked."]
    for window, chat in ((shop, shop_chat), (blog, blog_chat)):
        assert [one.chat_id for one in await window.session.recent(10)] == [chat.id]
        assert {event.chat_id for event in window.events if isinstance(event, Update)} == {chat.id}
    assert [file.path for file in await blog.session.review.listing()] == ["main.py", "where.txt"]
    assert await shop.session.review.listing() == []
    assert any(isinstance(event, PendingFile) for event in blog.events)
    assert not any(isinstance(event, PendingFile) for event in shop.events)
    await shop.session.configure(shop_chat.id, Choices(mode=ChatMode.ASK))
    assert (await shop.session.new_chat()).settings.mode is ChatMode.ASK
    assert (await blog.session.new_chat()).settings.mode is ChatMode.AGENTS

    # A rewind in one leaves the other alone.
    outcome = await blog.session.rewind(blog_chat.id, blog_turn, RewindScope.BOTH)
    assert {path.name for path in outcome.reverted} == {"main.py", "where.txt"}
    assert (blog.folder / "main.py").read_text() == module("old")
    assert (shop.folder / "main.py").read_text() == module("shop")
    await shop.session.close(shop_chat.id)
    with pytest.raises(UsageError, match=f"belongs to {shop.folder}"):
        await blog.session.send(shop_chat.id, "Go.")


async def test_a_task_in_one_workspace_casts_no_doubt_on_a_rewind_in_another(app, user, model):
    shop, blog = Window(app, user.folder / "shop"), Window(app, user.folder / "blog")
    model.play(call("run_in_background", command="sleep 600"))
    await shop.turn((await shop.session.new_chat(WHEEL)).id)
    chat = await blog.session.new_chat(WHEEL)
    model.play(bash("echo x > made.txt"))
    turn_id = await blog.turn(chat.id)
    with anyio.fail_after(30):  # a question would wait for ever
        outcome = await blog.session.rewind(chat.id, turn_id, RewindScope.FILES)
    assert outcome.reverted == [blog.folder / "made.txt"]


async def test_closing_a_session_ends_its_processes_and_frees_its_chats(app, user, model):
    first = Window(app, user.project, mcp_servers={"lab": plain()})
    chat = await first.session.new_chat(WHEEL)
    model.play(call("mcp__lab__look"))
    await first.turn(chat.id)
    server = psutil.Process(json.loads(model.requests[-1].results[-1])["pid"])
    await app.close_session(first.session)
    await anyio.to_thread.run_sync(assert_gone, [server])
    await Window(app, user.project).turn(chat.id)


async def test_cancel_ends_a_turn_and_unsubscribe_ends_the_events(app, user, model):
    window = Window(app, user.project)
    chat = await window.session.new_chat()
    with pytest.raises(UsageError, match="No turn"):
        await window.session.wait(chat.id)
    model.play(slow := hold(say("Never finished.")))
    await window.session.send(chat.id, "Go.")
    await happened(slow.reached)
    window.unsubscribe()
    seen = len(window.events)
    await window.session.cancel(chat.id)
    assert (await window.session.wait(chat.id)).stop_reason is StopReason.CANCELLED
    assert len(window.events) == seen > 0


async def test_a_loaded_page_is_a_copy(app, user, model):
    window = Window(app, user.project)
    chat = await window.session.new_chat()
    await window.turn(chat.id, "/cost")
    (await window.session.load(chat.id, 1)).items[0].text = "Changed by the front end."
    assert await window.texts(chat.id, NoticeItem) == ["This chat has called no model yet."]


async def test_a_dotted_name_is_a_command_only_if_a_prompt_file_has_it(app, user):
    user.write(".perch/commands/release.notes.md", "Write the release notes.")
    session = Window(app, user.project).session
    chat = await session.new_chat()
    texts = ["/release.notes for v2", "/setup.py is the one", "/help", "/etc/hosts", "help"]
    assert [await session.is_command(chat.id, text) for text in texts] == [
        True,
        False,
        True,
        False,
        False,
    ]
