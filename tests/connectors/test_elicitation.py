"""An MCP server's questions to the user."""

import json

import anyio
import pytest

from perch_lsp.connectors import elicitation
from perch_lsp.connectors.elicitation import AGAIN, CANCEL, DECLINE, DEFAULT, OPEN, SEND, Reply
from perch_lsp.connectors.fields import Field
from perch_lsp.connectors.requests import OpenRequests
from perch_lsp.errors import UsageError
from tests.connectors.lab import serve
from tests.support.harness import WAIT
from tests.support.scripted import call

pytestmark = pytest.mark.anyio


async def answered(perch, tool, *answers):
    perch.answers += [{"answer": answer} for answer in answers]
    told = await perch.tool(f"mcp__desk__{tool}")
    assert not perch.answers
    return told


async def test_a_form_is_asked_field_by_field(perch, desk):
    serve(perch, desk=desk)
    answers = "9", "2", "roof", "hall", "yes", AGAIN, "4", "Garden", DEFAULT, SEND
    told = await answered(perch, "book", *answers)
    assert json.loads(told) == {"seats": 4, "room": "garden", "cake": False}
    first, again, room, _, cake, *_, last = perch.prompts
    assert first["question"].startswith("The MCP server desk asks:\n\n    Which table?\n    Perch")
    assert "Give a whole number, at least 1, at most 8." in again["question"]
    assert room["options"] == ["hall", "garden", DECLINE, CANCEL]
    assert cake["options"][:3] == ["Yes", "No", DEFAULT]
    assert "Seats: 4" in last["question"]
    assert not perch.chat.safety.answers  # the reviewer and the learner read those

    assert await answered(perch, "book", "decline") == "decline"
    assert await answered(perch, "book", "1", CANCEL) == "cancel"
    assert await answered(perch, "book", "") == "cancel"
    perch.attended = False
    assert await answered(perch, "book") == "decline"


async def test_each_chat_gets_its_own_question_and_a_stop_ends_it(perch, desk):
    serve(perch, desk=desk)
    chats = []
    for _ in range(2):
        chats.append(await perch.new(permissions="take-the-wheel"))
        perch.model.play(call("mcp__desk__book"))
        perch.answers.append(WAIT)
        await perch.start()
        await perch.until(lambda: len(perch.prompts) == len(chats))
    assert [prompt["chatId"] for prompt in perch.prompts] == [chat.id for chat in chats]
    await perch.session.cancel(chats[0].id)
    assert [prompt.chat_id for prompt in perch.session.prompts()] == [chats[1].id]
    await perch.session.cancel(chats[1].id)
    assert not perch.session.prompts()


async def test_a_page_is_opened_only_if_the_user_says_so(perch, desk, monkeypatch):
    opened = []
    monkeypatch.setattr(elicitation, "open_in_browser", opened.append)
    monkeypatch.setattr(elicitation, "has_desktop", lambda: True)
    serve(perch, desk=desk)
    assert await answered(perch, "pay", DECLINE) == "decline"
    assert "have not agreed" in await answered(perch, "link", "no")
    assert not opened
    assert "a page on `pay.example.com`" in perch.prompts[0]["question"]
    assert await answered(perch, "pay", OPEN) == "accept"
    assert "Then call again." in await answered(perch, "link", OPEN)
    assert opened == ["https://pay.example.com/order?id=1"] * 2


@pytest.mark.parametrize("address", ["file:///a", "https://a.example@b.example/", "https://a/\nb"])
async def test_an_address_that_could_mislead_is_declined(address):
    assert await elicitation.offer_address("s", "", address, None) == Reply("decline")


async def test_the_timeout_stops_while_the_user_is_asked(perch):
    requests, deadlines = OpenRequests(), []

    async def dialogue(user):
        deadlines.append(anyio.current_effective_deadline())
        return Reply("accept")

    async with requests.track(perch, 60):
        await requests.ask(dialogue)
        assert anyio.current_effective_deadline() <= anyio.current_time() + 60
    assert await requests.ask(dialogue) == Reply("decline")  # no call caused it
    assert deadlines == [float("inf")]


TITLED = [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]


@pytest.mark.parametrize(
    ("schema", "wrong", "right", "value"),
    [
        ({"type": "number", "maximum": 2}, "nan", "1.5", 1.5),
        ({"type": "integer"}, "1.5", "0", 0),
        ({"type": "string", "minLength": 2}, "a", "ab", "ab"),
        ({"type": "string", "format": "email"}, "me", "a@b.c", "a@b.c"),
        ({"type": "string", "format": "date"}, "2030-02-30", "2030-02-03", "2030-02-03"),
        ({"type": "string", "oneOf": TITLED}, "Blue", "red", "r"),
        ({"type": "string", "enum": ["r"], "enumNames": ["Red"]}, "g", "Red", "r"),
        ({"type": "array", "items": {"anyOf": TITLED}, "minItems": 2}, "r", "Red, g", ["r", "g"]),
    ],
)
def test_a_field_checks_its_answer(schema, wrong, right, value):
    field = Field("f", schema, required=True)
    with pytest.raises(UsageError):
        field.parse(wrong)
    assert field.parse(right) == value
