"""A request with the provider's own search tool, and the sources that its answer names."""

from collections.abc import Iterator

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.native_tools import WebSearchTool

from perch_lsp.models.adapters.adapter import MAX_SOURCES, SEARCH_INSTRUCTION
from perch_lsp.models.adapters.sdk.replies import usage_of
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.exchange import WebSearchAnswer


def parameters() -> ModelRequestParameters:
    return ModelRequestParameters(
        instruction_parts=[ai.InstructionPart(SEARCH_INSTRUCTION)], native_tools=[WebSearchTool()]
    )


def answer_of(response: ai.ModelResponse) -> WebSearchAnswer:
    texts = [part for part in response.parts if isinstance(part, ai.TextPart)]
    cited = (source for part in texts for one in part.citations or () for source in one.sources)
    pairs = [(one.url, one.title or "") for one in cited if isinstance(one, ai.WebCitationSource)]
    for part in response.parts:
        if isinstance(part, ai.NativeToolReturnPart):
            pairs += _results(part.content)
    sources: dict[str, str] = {}
    for url, title in pairs:
        if len(sources) < MAX_SOURCES:
            sources.setdefault(url, title)
    text = well_formed("".join(part.content for part in texts)).strip()
    return WebSearchAnswer(text, sources, usage_of(response))


def _results(content: object) -> Iterator[tuple[str, str]]:
    """Yield each result's address and title, at any depth: every provider nests them its way."""
    if isinstance(content, dict):
        if isinstance(url := content.get("url") or content.get("uri"), str):
            yield url, str(content.get("title") or "")
        content = list(content.values())
    for one in content if isinstance(content, list) else ():
        yield from _results(one)
