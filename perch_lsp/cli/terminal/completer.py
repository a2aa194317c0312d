"""Adapts Perch's completions to prompt_toolkit."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable

from prompt_toolkit import completion
from prompt_toolkit.document import Document

from perch_lsp.app.completion import Completions


class LineCompleter(completion.Completer):
    def __init__(self, complete: Callable[[str], Awaitable[Completions]]) -> None:
        self._complete = complete

    def get_completions(
        self, document: Document, complete_event: completion.CompleteEvent
    ) -> Iterable[completion.Completion]:
        raise NotImplementedError("an asynchronous session asks get_completions_async")

    async def get_completions_async(
        self, document: Document, complete_event: completion.CompleteEvent
    ) -> AsyncGenerator[completion.Completion, None]:
        found = await self._complete(document.text_before_cursor)
        for item in found.items:
            yield completion.Completion(
                item.text, -len(found.prefix), display_meta=item.description
            )
