"""Work that the libraries would repeat for each request, to no effect on what is sent."""

import functools
from dataclasses import replace
from typing import Any

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from perch_lsp.models.adapters.backend import Options


class FitsToolsOnce(Model[Any]):
    @functools.cached_property
    def _fitted(self) -> dict[str, tuple[ToolDefinition, ToolDefinition]]:
        """By name: a tool as it was given, and with its schema as this model takes it."""
        return {}

    def customize_request_parameters(
        self, model_request_parameters: ModelRequestParameters
    ) -> ModelRequestParameters:
        given, fitted = model_request_parameters.function_tools, self._fitted
        new = [tool for tool in given if tool.name not in fitted or fitted[tool.name][0] != tool]
        done = super().customize_request_parameters(
            replace(model_request_parameters, function_tools=new)
        )
        fitted |= {pair[0].name: pair for pair in zip(new, done.function_tools, strict=True)}
        return replace(done, function_tools=[fitted[tool.name][1] for tool in given])


def unwalked(arguments: Options, *keys: str) -> Options:
    """OpenAI's SDK walks each message and tool by its type, but it skips `extra_body`."""
    # It also scans lists for large images, but not tuples.
    plain = {key: tuple(arguments[key]) for key in keys if isinstance(arguments.get(key), list)}
    extra = plain | (arguments.get("extra_body") or {})
    return arguments | {key: [] for key in plain} | {"extra_body": extra}
