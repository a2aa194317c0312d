"""Skips work that pydantic-ai and the SDKs repeat for each request. What is sent is the same."""

import functools
from dataclasses import replace
from typing import Any

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from perch_lsp.models.adapters.adapter import Options


class CachesToolSchemas(Model[Any]):
    @functools.cached_property
    def _cache(self) -> dict[str, tuple[ToolDefinition, ToolDefinition]]:
        """By name, each tool as it was given and with its schema adapted to this model."""
        return {}

    def customize_request_parameters(
        self, model_request_parameters: ModelRequestParameters
    ) -> ModelRequestParameters:
        given, cache = model_request_parameters.function_tools, self._cache
        new = [tool for tool in given if tool.name not in cache or cache[tool.name][0] != tool]
        done = super().customize_request_parameters(
            replace(model_request_parameters, function_tools=new)
        )
        cache |= {pair[0].name: pair for pair in zip(new, done.function_tools, strict=True)}
        return replace(done, function_tools=[cache[tool.name][1] for tool in given])


def move_to_extra_body(arguments: Options, *keys: str) -> Options:
    """Move these lists to `extra_body`, which OpenAI's SDK sends without a slow type walk."""
    # It also scans lists for large images, but not tuples.
    plain = {key: tuple(arguments[key]) for key in keys if isinstance(arguments.get(key), list)}
    extra = plain | (arguments.get("extra_body") or {})
    return arguments | {key: [] for key in plain} | {"extra_body": extra}
