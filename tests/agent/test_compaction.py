"""Long chats: CASES rows 27, 28 and 30, and what a compaction must keep."""

import json
import random

import pytest

from perch_lsp.agent import tokens
from perch_lsp.agent.compaction import trimming
from perch_lsp.types.messages import Note, Reply, Text, ToolCall, ToolResult, UserMessage
from tests.support.harness import APPROVE, Harness, happened
from tests.support.scripted import APIS, call, error, hold, say, think
from tests.support.team import Cast, spawn, together

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _no_reflection(user, model):
    """It would take steps from the script."""
    user.configure("learning = false\n" + model.config())


def is_summary(request):
    return "<transcript>" in request.text


def reply_budget(request):
    body = request.body
    return body.get("max_tokens") or body.get("max_completion_tokens") or 0


class Small:
    """A model that takes only so many tokens, for summaries too."""

    def __init__(self, model, tokens, *, states_limit=True, bytes_a_token=4):
        self.tokens, self.states_limit, self.bytes_a_token = tokens, states_limit, bytes_a_token
        self.script, self.refused, self.served = [], [], []
        model.play(*[self] * 500)

    def __call__(self, request):
        size = len(json.dumps(request.body, ensure_ascii=False).encode()) // self.bytes_a_token
        if size + reply_budget(request) > self.tokens:
            self.refused.append(request)
            limit = f" is {self.tokens} tokens" * self.states_limit
            return error(400, f"This model's maximum context length{limit}.")
        self.served.append(request)
        if is_summary(request):
            return say(f"NOTES {len(self.served)}")
        return self.script.pop(0) if self.script else say("Done.")


@pytest.mark.parametrize("bytes_a_token", [4, 2])
@pytest.mark.parametrize("states_limit", [True, False])
async def test_a_result_of_100_kb_for_a_model_of_8000_tokens(
    perch, user, model, states_limit, bytes_a_token
):
    user.write("big.txt", "".join(f"line {n} 😀 {'x' * 90}\n" for n in range(1000)))
    small = Small(model, 8000, states_limit=states_limit, bytes_a_token=bytes_a_token)
    small.script = [call("readLocalFile", path="big.txt"), say("Read it.")]
    assert (await perch.turn(text="Read the big file."))["stopReason"] == "done"
    assert "line 0 😀" in small.served[-1].results[0]
    refused = len(small.refused)
    assert (await perch.turn(text="And now?"))["stopReason"] == "done"
    assert len(small.refused) == refused
    assert "Read the big file." in small.served[-1].text


@pytest.mark.parametrize("states_limit", [True, False])
async def test_the_prompt_fits_but_not_with_the_budget(perch, user, model, states_limit):
    user.configure("learning = false\n" + model.config() + "max_output_tokens = 16000\n")
    small = Small(model, 18_000, states_limit=states_limit)
    assert (await perch.turn(text="Hello."))["stopReason"] == "done"
    assert reply_budget(small.refused[0]) == 16_000
    assert 1000 < reply_budget(small.served[0]) < 16_000
    assert small.served[0].text == small.refused[0].text


async def test_a_small_context_gets_a_shorter_prompt_and_fewer_tools(perch, user, model):
    small = Small(model, 2600)
    await perch.turn()
    usual, short = small.refused[0], small.served[0]
    assert len(short.system) < len(usual.system) / 2
    assert {"readLocalFile", "editLocalFile", "bash"} <= set(short.tools) < set(usual.tools)
    assert len(short.tools) <= 8


async def test_old_output_goes_first_and_before_the_window_fills(perch, user, model):
    for n in range(12):
        user.write(f"{n}.txt", f"file {n}\n" + "some words here\n" * 700)
    small = Small(model, 23_000)  # it counts more tokens to a line than Perch expects
    await perch.new()
    perch.chat.router.state.windows["lab/main"] = 20_000
    small.script = [call("readLocalFile", path=f"{n}.txt") for n in range(12)]
    assert (await perch.turn())["stopReason"] == "done"
    assert not small.refused
    assert not any(map(is_summary, small.served))
    assert "dropped" in perch.told[0]
    assert "file 11" in perch.told[-1]
    usage = perch.items("usage")[0]
    assert 3000 < usage["contextTokens"] < usage["contextLimit"] == 20_000
    # What it no longer has, it may not write over.
    perch.chat.router.state.windows.clear()
    small.script = [call("writeLocalFile", path="0.txt", content="gone")]
    await perch.turn()
    assert user.read("0.txt").startswith(b"file 0")
    assert not perch.prompts


async def test_talk_that_outgrows_the_window_is_summarised_in_mid_turn(perch, user, model):
    user.write("a", "a\n")
    small = Small(model, 6000)
    small.script = [
        [say(f"Thought {n}. " + "words " * 500), call("readLocalFile", path="a", limit=n + 1)]
        for n in range(20)
    ]
    assert (await perch.turn(text="Never touch the database."))["stopReason"] == "done"
    last = small.served[-1].text
    assert all(kept in last for kept in ("NOTES", "Never touch the database.", "Thought 19."))
    assert "Thought 0." not in last
    assert "Workspace folders" in last


@pytest.mark.parametrize("api", APIS)
async def test_compact_keeps_requests_plan_todos_and_files(perch, user, model, api):
    user.configure("learning = false\n" + model.config(api))
    await perch.new(mode="plan", autoEdits=True)
    await perch.turn(
        [think("Hm."), call("propose_plan", title="Birds", steps=["Add a finch"])],
        call("update_todos", todos=[{"text": "Feed it", "status": "in_progress"}]),
        [think("So."), call("writeLocalFile", path="finch.py", content="SEED = 41\n")],
        text="I want a finch.",
        answers=[APPROVE],
    )
    stored = perch.rows("SELECT body FROM messages")
    await perch.turn(say("The finch is half done."), text="/compact the seed")
    assert "SEED = 41" in model.requests[-1].text
    assert "the seed" in model.requests[-1].text
    await perch.turn(text="Next.")
    now = model.requests[-1].text
    kept = ["I want a finch.", "1. Add a finch", "[in_progress] Feed it", "finch.py (create)"]
    assert all(text in now for text in [*kept, "The finch is half done.", "Planning:"])
    assert "SEED" not in now
    assert perch.rows("SELECT body FROM messages")[: len(stored)] == stored


async def test_signatures_are_dropped_with_what_came_before_them(perch, user, model):
    user.configure("learning = false\n" + model.config("anthropic"))
    user.write("a", "some words here\n" * 1500)
    await perch.new()
    perch.chat.router.state.windows["lab/main"] = 20_000
    reads = [[think(f"T{n}"), call("readLocalFile", path="a", offset=n + 1)] for n in range(4)]
    assert (await perch.turn(*reads))["stopReason"] == "done"
    assert "dropped" in perch.told[0]
    assert "T0" not in model.requests[-1].texts("thinking")


async def test_a_history_too_long_for_one_summary(perch, user, model):
    for n in range(10):
        await perch.turn(say(f"Answer {n}. " + "é words " * 900), text=f"Question {n}.")
    small = Small(model, 4000)
    assert (await perch.turn(text="/compact"))["stopReason"] == "done"
    assert len(small.served) > 5
    assert all(any(f"Answer {n}." in r.text for r in small.served) for n in range(10))
    assert "NOTES 1" in small.served[1].text
    assert (await perch.turn(text="Next."))["stopReason"] == "done"
    assert all(f"Question {n}." in small.served[-1].text for n in range(10))


async def test_a_compaction_survives_a_restart_and_a_rewind_undoes_it(user, model):
    async with Harness(user, model).running() as first:
        await first.turn(say("A long answer."), text="One.")
        await first.turn(say("Short."), text="/compact")
        await first.turn(text="Two.")
    before = model.requests[-1].text
    async with Harness(user, model).running() as second:
        second.chat = await second.open(first.chat_id)
        await second.turn(text="Three.")
        assert model.requests[-1].text.startswith(before)
        assert "A long answer." not in before
        await second.turn(text="/rewind 3 chat")
        await second.turn(text="Afresh.")
        assert "Short." not in model.requests[-1].text


async def test_a_failed_summary_changes_nothing(perch, model):
    await perch.turn(say("A long answer."))
    assert (await perch.turn(error(400, "No."), text="/compact"))["stopReason"] == "error"
    await perch.turn()
    assert "A long answer." in model.requests[-1].text


async def test_a_message_that_can_never_fit_gets_a_remedy_that_works(perch, model):
    Small(model, 5000)
    assert (await perch.turn(text="words " * 9000))["stopReason"] == "error"
    assert "/rewind chat" in perch.texts("notice")[-1]
    await perch.turn(text="/rewind chat")
    assert (await perch.turn(text="Shorter."))["stopReason"] == "done"


async def test_there_is_nothing_to_compact_in_a_new_chat(perch, model):
    assert (await perch.turn(text="/compact"))["stopReason"] == "error"
    assert not model.requests


@pytest.mark.parametrize("seed", range(4))
def test_pairs_and_characters_stay_whole_wherever_the_cut_falls(seed):
    chance, history = random.Random(seed), [Note("Hi."), UserMessage("Go.", "😀" * 900)]
    for step in range(12):
        arguments = json.dumps({"content": "😀" * chance.randrange(600)})
        calls = [ToolCall(f"{step}.{n}", "t", arguments) for n in range(chance.randint(1, 3))]
        history.append(Reply([Text("😀" * chance.randrange(99)), *calls], "m"))
        history += [ToolResult(c.id, "t", "a😀" * chance.randrange(900)) for c in calls]
    for room in range(0, tokens.of_history(history), 997):
        kept = trimming.shortened(history[trimming.recent_start(history, room) :], room)
        kept = [*map(trimming.without_output, kept)] if room % 2 else kept
        calls = [c for message in kept if isinstance(message, Reply) for c in message.calls]
        results = [message for message in kept if isinstance(message, ToolResult)]
        assert calls
        assert [c.id for c in calls] == [result.call_id for result in results]
        assert all(json.loads(c.arguments)["content"].encode() is not None for c in calls)
        assert all(result.text.encode().decode() == result.text for result in results)


@pytest.mark.parametrize("states_limit", [True, False])
async def test_a_message_that_can_never_fit_does_not_shrink_the_window(perch, model, states_limit):
    small = Small(model, 30_000, states_limit=states_limit)
    assert (await perch.turn(text="words " * 30_000))["stopReason"] == "error"
    assert len(small.refused) <= 2
    await perch.turn(text="/rewind chat")
    await perch.turn(text="Shorter.")
    assert small.served[-1].tools == small.refused[0].tools


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
async def test_a_retry_is_smaller_if_the_stated_limit_explains_nothing(perch, user, model, api):
    user.configure("learning = false\n" + model.config(api))
    user.write("a", "some words here\n" * 1500)
    refusal = error(400, "prompt is too long: 210000 tokens > 200000 maximum")
    assert (await perch.turn(call("readLocalFile", path="a"), refusal))["stopReason"] == "done"
    assert len(model.requests[2].text) < len(model.requests[1].text)


async def test_helpers_that_overflow_together_learn_the_window_once(perch, model):
    meet = together(4)
    refusal = error(400, "This model's maximum context length is 12000 tokens.")
    words = ["one", "two", "three", "four"]
    Cast(
        model,
        main=[[spawn(w) for w in words]],
        **{w: [meet(refusal)] for w in words},
        Go=[],
    )
    await perch.turn(text="#Go")
    assert perch.items("usage")[0]["contextLimit"] == 12_000


async def test_one_step_with_more_calls_than_fit(perch, user, model):
    user.write("a", "some words here\n" * 200)
    small = Small(model, 4000)
    small.script = [[call("readLocalFile", path="a", offset=n + 1) for n in range(40)]]
    assert (await perch.turn(text="Read on."))["stopReason"] == "done"
    assert "Read on." in small.served[-1].text


async def test_short_requests_are_all_kept_and_so_is_a_gist_without_a_summary(perch, model):
    chat = await perch.new()
    chat.router.state.windows["lab/main"] = 8000
    await perch.turn(say("The seed is 41."))
    for n in range(30):
        chat.conversation.record(UserMessage(f"Rule {n}."))
    await perch.turn(call("glob", pattern="*"), text="/compact")
    await perch.turn()
    facts, gist = model.requests[-1].text.split("Your notes")
    assert all(f"Rule {n}." in facts for n in range(30))
    assert "The seed is 41." in gist


async def test_compact_runs_once_at_a_time_and_the_context_is_seen_to_fall(perch, model):
    await perch.turn(say("A long answer. " * 500))
    slow = hold(say("Short."))
    model.play(slow)
    turn = await perch.start("/compact")
    await happened(slow.reached)
    await perch.start("/compact")
    slow.release()
    await turn.ended.wait()
    assert len(model.requests) == 2
    before, after = (usage["contextTokens"] for usage in perch.items("usage"))
    assert after < before - 1500
