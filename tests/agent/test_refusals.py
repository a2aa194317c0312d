"""A provider refuses requests by rules that it doesn't explain, and the chat goes on."""

import random

import pytest
from PIL import Image

from tests.connectors.lab import configure, plain
from tests.models.lab import every_api, vendors
from tests.support.harness import happened
from tests.support.pictures import opened, picture
from tests.support.scripted import APIS, call, cut, error, hold, raw, say, think

pytestmark = pytest.mark.anyio

NO = error(400, "Invalid request E1234.")


def read(path):
    return call("readLocalFile", path=path)


def notices(perch):
    return "\n".join(perch.texts("notice"))


def answers_probes(model):
    """Have the server answer Perch's test requests and summaries outside the script."""
    model.rules.append(lambda seen: say("OK.") if seen.text.endswith("Say OK.") else None)
    model.rules.append(lambda seen: None if seen.tools else say("Notes on the work."))


async def chat_with(perch, api, *rules):
    perch.user.configure(f"learning = false\n{perch.model.config(api)}images = true\n")
    perch.model.rules += rules
    answers_probes(perch.model)
    await perch.new(permissions="take-the-wheel")


@every_api
async def test_a_refused_image_is_dropped_and_the_others_stay(perch, user, model, api):
    user.write("good.png", picture(10, 10))
    user.write("bad.png", picture(13, 13))
    await chat_with(perch, api, lambda seen: 13 in widths(seen) and NO)
    turn = await perch.turn(read("good.png"), [think("Hm."), read("bad.png")], say("Seen one."))
    assert turn["stopReason"] == "done"
    assert widths(model.requests[-1]) == [10]
    assert "The image was removed" in perch.told[-1]
    assert "(Invalid request E1234), so the chat goes on without the latest" in notices(perch)
    refusals = len(model.refused)
    await perch.turn(text="And now?")
    assert len(model.refused) == refusals


def widths(seen):
    return [opened(image).width for image in seen.images]


@every_api
async def test_at_a_limit_on_images_the_newest_is_kept(perch, user, model, api):
    for width in range(1, 23):
        user.write(f"{width}.png", picture(width, 9))
    await chat_with(perch, api, lambda seen: len(seen.images) > 20 and NO)
    turn = await perch.turn(*(read(f"{width}.png") for width in range(1, 23)))
    assert (turn["stopReason"], widths(model.requests[-1])) == ("done", [21, 22])


@every_api
async def test_a_limit_on_bytes_costs_images_and_not_the_window(perch, user, model, api):
    user.write("photo.png", picture(1000, 1000, noise=True))
    await chat_with(perch, api, lambda seen: len(seen.raw) > 4_000_000 and error(413))
    turn = await perch.turn(*[[read("photo.png"), say(str(n))] for n in range(4)])
    turn = await perch.turn(*[[read("photo.png"), say(str(n))] for n in range(4)])
    assert (turn["stopReason"], bool(model.refused)) == ("done", True)
    assert model.requests[-1].images
    assert model.requests[-1].tools == model.requests[0].tools
    assert perch.chat.conversation.window is None


async def test_pictures_are_scaled_converted_and_checked(perch, user, model):
    files = {
        "wide.png": picture(2400, 1200),
        "moving.gif": picture(20, 10, "GIF"),
        "photo.png": picture(1500, 1500, noise=True),
        "cut.png": picture(300, 300, noise=True)[:-5000],
    }
    for name, data in files.items():
        user.write(name, data)
    await chat_with(perch, "gemini")
    await perch.turn([read(name) for name in files])
    sent = model.requests[-1].images
    assert [(image.format, image.size) for image in map(opened, sent)] == [
        ("PNG", (2000, 1000)),
        ("PNG", (20, 10)),
        ("JPEG", (1500, 1500)),
    ]
    assert max(map(len, sent)) <= 1_000_000 * 4 / 3
    assert "scaled to 2,000 x 1,000" in perch.told[0]
    assert "cut.png is damaged" in perch.told[3]


@pytest.mark.parametrize("api", ["anthropic", "openai-responses", "gemini"])
async def test_refused_signatures_are_dropped_once(perch, user, model, api):
    user.write("a.txt", "a\n")
    await chat_with(perch, api, lambda seen: any(e.signature for e in seen.entries) and NO)
    assert (await perch.turn([think("Hm."), read("a.txt")]))["stopReason"] == "done"
    await perch.turn(text="More.")
    assert len(model.refused) == 2  # the request, and the same once more
    assert "without the model's earlier thinking" in notices(perch)


async def test_a_refused_schema_costs_only_its_tool(perch, user, model, monkeypatch):
    monkeypatch.setattr("perch_lsp.agent.calls.mcp_tools._START_SECONDS", 60)  # for a busy machine
    configure(user, model, mcp_servers={"lab": plain()})
    model.rules.append(lambda seen: "mcp__lab__give" in seen.tools and NO)
    answers_probes(model)
    assert "echo" in await perch.tool("mcp__lab__echo", text="a")
    assert {"mcp__lab__echo", "mcp__lab__look"} <= set(model.requests[-1].tools)
    assert notices(perch).count("goes on without mcp__lab__give.") == 1


@every_api
async def test_an_overflow_in_unknown_words_compacts(perch, user, model, api):
    for number in range(8):
        user.write(f"{number}.txt", f"line {number} of some text\n" * 700)
    await chat_with(perch, api, lambda seen: len(seen.raw) > 100_000 and NO)
    turn = await perch.turn(*(read(f"{number}.txt") for number in range(8)))
    assert (turn["stopReason"], bool(model.refused)) == ("done", True)
    assert "The stored chat is whole" in notices(perch)
    assert "line 7" in perch.told[-1]


async def test_refused_output_is_left_out_and_the_window_stays(perch, user, model):
    user.write("a.txt", "forbidden\n")
    await chat_with(perch, "openai-chat", lambda seen: "forbidden" in seen.text and NO)
    assert (await perch.turn(read("a.txt")))["stopReason"] == "done"
    assert "refused a request with its output" in perch.told[0]
    assert perch.chat.conversation.window is None


async def test_what_cannot_be_mended_is_quoted_once_and_changes_nothing(perch, model):
    await chat_with(perch, "openai-chat", lambda seen: "forbidden" in seen.text and NO)
    await perch.turn()
    assert (await perch.turn(text="A forbidden word."))["stopReason"] == "error"
    assert notices(perch).count("E1234") == 1
    assert "/rewind chat" in notices(perch)
    await perch.turn(text="/rewind chat")
    assert (await perch.turn(text="Other words."))["stopReason"] == "done"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
async def test_under_hidden_rules_a_chat_goes_on_or_says_why(perch, user, model, seed):
    chance, api = random.Random(seed), APIS[seed % 4]
    size, images = chance.randrange(40_000, 120_000), chance.randrange(4)
    refusal = error(chance.choice([400, 413, 422]), f"Rule {seed} was broken.")

    def text_after_image(seen):  # an order of roles that Perch knows nothing of
        kinds = [entry.kind for entry in seen.entries]
        return "image" in kinds and "text" in kinds[kinds.index("image") :]

    rules = [
        lambda seen: len(seen.raw) > size and refusal,
        lambda seen: len(seen.images) > images and refusal,
        lambda seen: text_after_image(seen) and refusal,
    ]
    await chat_with(perch, api, *chance.sample(rules, chance.randint(1, 3)))
    for turn in range(4):
        steps = []
        for step in range(chance.randint(1, 4)):
            paths = [f"{turn}-{step}-{n}.{chance.choice(['txt', 'png'])}" for n in range(2)]
            for path in paths:
                lines = f"{path} has text\n" * chance.randrange(1, 900)
                user.write(path, lines if path.endswith("txt") else picture(9, 9))
            steps.append([think("Hm."), *map(read, paths)])
        ended = await perch.turn(*steps, say(f"Answer {turn}."), text=f"Question {turn}.")
        assert ended["stopReason"] == "done", notices(perch)
        assert perch.texts("message")[-1] == f"Answer {turn}."


async def test_a_model_with_no_quota_is_replaced_by_another_of_its_provider(perch, user, model):
    vendors(user, model, "gemini")
    words = "Quota exceeded for metric: free_tier_requests, limit: 0. Please retry in 3s."
    model.rules.append(lambda seen: "flash" not in seen.model and error(429, words))
    assert (await perch.turn())["stopReason"] == "done"
    assert (len(model.refused), model.requests[-1].model) == (1, "gemini-3.8-flash")
    assert "limit: 0" in notices(perch)


async def test_the_model_is_told_of_a_malformed_call(perch, model):
    await chat_with(perch, "gemini")
    ending = {"candidates": [{"content": {}, "finishReason": "MALFORMED_FUNCTION_CALL"}]}
    assert (await perch.turn(raw(ending)))["stopReason"] == "done"
    assert "Your tool call was malformed" in model.requests[1].user_texts[-1]


async def test_a_stopped_reply_is_counted_by_an_estimate(perch, model):
    model.play(held := hold(say("Half of it")))
    turn = await perch.start()
    await happened(held.reached)
    await perch.until(lambda: perch.texts("message"))
    await perch.session.cancel(perch.chat.id)
    await turn.ended.wait()
    await perch.turn(text="/cost")
    assert "This includes an estimate" in notices(perch)
    assert perch.chat.spending.total.input_tokens > 1000


async def test_an_unknown_model_is_taken_to_be_like_the_newest_of_its_family(perch, user, model):
    vendors(user, model, "anthropic", more='model = "anthropic/claude-opus-5-9"\neffort = "off"')
    await perch.turn()
    assert model.requests[0].body["thinking"]["type"] == "adaptive"
    assert "takes its size and price from anthropic/claude-opus-5-5" in notices(perch)
    assert perch.chat.conversation.window
    assert perch.chat.spending.total.cost_usd > 0


async def test_a_refusal_that_does_not_repeat_costs_nothing(perch, user, model):
    user.write("a.txt", "kept\n")
    await chat_with(perch, "openai-chat")
    assert (await perch.turn(read("a.txt"), NO))["stopReason"] == "done"
    assert "kept" in perch.told[0]


async def test_refused_output_near_a_hidden_limit_is_not_taken_for_an_overflow(perch, user, model):
    user.write("long.txt", "a line of harmless text\n" * 900)
    user.write("a.txt", "forbidden\n")
    await chat_with(perch, "openai-chat", lambda seen: "forbidden" in seen.text and NO)
    await perch.turn(read("long.txt"))
    limit = len(model.requests[-1].raw) * 1.1
    model.rules.insert(0, lambda seen: len(seen.raw) > limit and NO)
    assert (await perch.turn(read("a.txt")))["stopReason"] == "done"
    assert ("harmless" in perch.told[0], perch.chat.conversation.window) == (True, None)


async def test_a_file_whose_text_was_refused_counts_as_unread(perch, user, model):
    user.write("a.txt", "forbidden\n")
    await chat_with(perch, "openai-chat", lambda seen: "forbidden" in seen.text and NO)
    await perch.turn(read("a.txt"), cut(say("Half of it")), error(401))
    await perch.turn(call("writeLocalFile", path="a.txt", content="new\n"))
    assert user.read("a.txt") == b"forbidden\n"


async def test_sixteen_bits_of_grey_stay_grey_when_scaled(perch, user, model):
    Image.new("I;16", (2400, 100), 0x8000).save(user.project / "scan.png")
    await chat_with(perch, "openai-chat")
    await perch.turn(read("scan.png"))
    assert opened(model.requests[-1].images[0]).getpixel((5, 5)) == (128, 128, 128, 255)


async def test_a_server_that_takes_no_thinking_back_is_soon_sent_none(perch, user, model):
    await chat_with(perch, "openai-chat", lambda seen: seen.texts("thinking") and NO)
    turn = await perch.turn(*([think("Hm."), read(f"{n}.txt")] for n in range(5)))
    assert (turn["stopReason"], notices(perch).count("earlier thinking")) == ("done", 2)


@pytest.mark.parametrize("status", [404, 500])
async def test_an_image_that_is_refused_as_a_failure_is_dropped(perch, user, model, status):
    user.write("a.png", picture(9, 9))
    refusal = error(status, "This server has no support for image input.")
    await chat_with(perch, "openai-chat", lambda seen: seen.images and refusal)
    assert (await perch.turn(read("a.png")))["stopReason"] == "done"
    assert "without its images" in notices(perch)


async def test_the_remedy_says_how_many_messages_to_take_back(perch, model):
    await chat_with(perch, "openai-chat", lambda seen: "forbidden" in seen.text and NO)
    for text in "Hello.", "A forbidden word.", "Never mind.", "/rewind chat", "/rewind chat":
        await perch.turn(text=text)
    assert "Take your last 2 messages back" in notices(perch)
    assert (await perch.turn(text="Other words."))["stopReason"] == "done"
