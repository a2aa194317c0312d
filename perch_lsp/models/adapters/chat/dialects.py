"""How servers differ in their Chat Completions API."""

import re
from typing import Literal
from urllib.parse import urlsplit

from attrs import Factory, evolve, frozen

from perch_lsp.models.adapters.adapter import Options, ThinkingRequest
from perch_lsp.models.effort import OFF, ON, effort_name
from perch_lsp.models.providers import KNOWN_PROVIDERS, Provider


def _template(**variables: object) -> Options:
    return {"chat_template_kwargs": variables}


@frozen(kw_only=True)
class Dialect:
    limit_field: str = "max_tokens"
    asks_for_usage: bool = True  # with `stream_options`
    takes_cache_key: bool = False
    cache_marks: Literal["anthropic", "gemini", "openai"] | None = None  # where caching needs them
    effort_path: tuple[str, ...] = ("reasoning_effort",)  # of the field that takes a level
    # The fields for a model whose thinking is only on or off.
    switch_on: Options = Factory(lambda: _template(enable_thinking=True))
    switch_off: Options = Factory(lambda: _template(enable_thinking=False))
    off_is_switch: bool = False  # `switch_off` also turns off a model that has levels
    thinking_field: str | None = None  # that takes thinking back; else the one that it came in
    needs_thinking: bool = False  # every assistant message must have that field, even empty
    takes_thinking: bool = True
    short_call_ids: bool = False  # nine letters or digits
    tools_need_thinking_off: bool = False

    def thinking(self, wanted: ThinkingRequest) -> Options:
        """Return the request's fields for that much thinking."""
        if wanted.is_switch or (wanted.level == OFF and self.off_is_switch):
            return self.switch_on if wanted.level == ON else self.switch_off
        *outer, name = self.effort_path
        fields: Options = {name: effort_name(wanted.level)}
        return {outer[0]: fields} if outer else fields


# A model with a switch thinks by default there, and may refuse a level.
_ON_BY_DEFAULT = Dialect(switch_on={}, switch_off={"reasoning_effort": "none"})
_THINKING_OBJECT = Dialect(
    switch_on={"thinking": {"type": "enabled"}},
    switch_off={"thinking": {"type": "disabled"}},
    off_is_switch=True,
    thinking_field="reasoning_content",
)
_OPENAI = Dialect(
    limit_field="max_completion_tokens",
    switch_on={"reasoning_effort": "medium"},
    switch_off={"reasoning_effort": "none"},
)

DIALECTS = {
    "openai": evolve(_OPENAI, takes_cache_key=True),
    "azure": _OPENAI,
    "openrouter": Dialect(
        effort_path=("reasoning", "effort"),
        switch_on={"reasoning": {"enabled": True}},
        switch_off={"reasoning": {"effort": "none"}},
        thinking_field="reasoning",
    ),
    "deepseek": evolve(_THINKING_OBJECT, needs_thinking=True),
    "moonshot": evolve(_THINKING_OBJECT, needs_thinking=True),
    "zai": _THINKING_OBJECT,
    "mistral": Dialect(
        asks_for_usage=False,  # it sends the usage anyway
        switch_on={"reasoning_effort": "high"},
        switch_off={"reasoning_effort": "none"},
        takes_thinking=False,
        short_call_ids=True,
    ),
    "groq": evolve(_ON_BY_DEFAULT, limit_field="max_completion_tokens", thinking_field="reasoning"),
    "xai": _ON_BY_DEFAULT,
    "vllm": Dialect(),
    "ollama": evolve(_ON_BY_DEFAULT, thinking_field="reasoning"),
    "lmstudio": _ON_BY_DEFAULT,
    "llama-server": Dialect(
        effort_path=("chat_template_kwargs", "reasoning_effort"), off_is_switch=True
    ),
}
# What some models need besides: the dialect (None for an unknown server), the model, the changes.
_BY_MODEL: list[tuple[str | None, str, Options]] = [
    ("openai", r"^gpt-(5\.[46]|[6-9])", {"tools_need_thinking_off": True}),
    ("openai", r"^gpt-(5\.6|[6-9])", {"cache_marks": "openai"}),
    ("openrouter", r"^~?anthropic/", {"cache_marks": "anthropic"}),
    ("openrouter", r"^~?google/gemini", {"cache_marks": "gemini"}),
    ("azure", r"(?i)mistral|deepseek|llama|phi", {"limit_field": "max_tokens"}),
    ("vllm", r"(?i)stral", {"short_call_ids": True}),
    ("llama-server", r"(?i)stral", {"short_call_ids": True}),
    (None, r"^deepseek", {"thinking_field": "reasoning_content", "needs_thinking": True}),
    (None, r"(?i)stral", {"short_call_ids": True}),
]
_BY_HOST = {
    urlsplit(known.base_url).hostname: name
    for name, known in KNOWN_PROVIDERS.items()
    if known.key_url and name in DIALECTS
}


def dialect_of(provider: Provider, model_id: str) -> Dialect:
    """Choose by the kind of server, else by the provider's name, else by its address."""
    names = (provider.server, provider.name, _BY_HOST.get(urlsplit(provider.base_url).hostname))
    name = next((name for name in names if name in DIALECTS), None)
    dialect = DIALECTS[name] if name else Dialect()
    for wanted, pattern, changes in _BY_MODEL:
        if wanted == name and re.search(pattern, model_id):
            dialect = evolve(dialect, **changes)
    return dialect
