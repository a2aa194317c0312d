"""pydantic-ai runs beside the event loop that answers the editor."""

import threading

import anyio
import pytest

from perch_lsp.models import Retrying, TextDelta, ThinkingDelta
from perch_lsp.models.adapters.history import Histories
from perch_lsp.models.provider_loop import ProviderLoop
from tests.models.lab import texts

pytestmark = pytest.mark.anyio


@pytest.fixture
def provider_loop():
    opened = ProviderLoop()
    yield opened
    opened.close()


async def test_a_request_can_be_cancelled_while_it_is_still_being_built(lab, monkeypatch):
    began, may_end, convert = threading.Event(), threading.Event(), Histories.convert
    released = []

    def slowly(*arguments):
        began.set()
        released.append(may_end.wait(30))
        return convert(*arguments)

    monkeypatch.setattr(Histories, "convert", slowly)
    async with anyio.create_task_group() as group:
        group.start_soon(lab.ask)
        await anyio.to_thread.run_sync(began.wait)
        group.cancel_scope.cancel()
    assert released == []
    may_end.set()
    assert texts(await lab.ask()) == ["Done."]
    assert len(lab.server.requests) == 1


async def test_deltas_that_pile_up_are_joined_and_keep_their_order(provider_loop):
    received, busy, emitted = [], threading.Event(), threading.Event()
    retry, many = Retrying("No.", 1, 0), "de" * 50

    async def work(emit):
        emit(TextDelta("a"))
        busy.wait(30)
        for event in (*map(ThinkingDelta, "bc"), *map(TextDelta, many), retry, TextDelta("f")):
            emit(event)
        emitted.set()
        return "whole"

    def listen(event):
        received.append(event)
        busy.set()
        emitted.wait(30)

    assert await provider_loop.run(work, listen) == "whole"
    assert received == [TextDelta("a"), ThinkingDelta("bc"), TextDelta(many), retry, TextDelta("f")]


async def test_a_listener_that_fails_stops_the_work_but_not_its_shielded_clean_up(provider_loop):
    cleaned = threading.Event()

    async def work(emit):
        try:
            emit(TextDelta("a"))
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.lowlevel.checkpoint()
                cleaned.set()

    with pytest.raises(ZeroDivisionError):
        await provider_loop.run(work, lambda _: 1 / 0)
    assert await anyio.to_thread.run_sync(cleaned.wait, 30)
