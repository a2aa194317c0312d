"""Asks Ollama, llama-server or LM Studio what it serves. Every function blocks."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from attrs import frozen

from perch_lsp.models.catalog import Facts
from perch_lsp.models.effort import Reasoning
from perch_lsp.models.providers import LLAMA_SERVER, LM_STUDIO, OLLAMA

# Takes a path below the server's root, and a body to post. Returns the JSON answer, or None.
JsonClient = Callable[[str, dict[str, object] | None], Any]

_OWNERS = {"llamacpp": LLAMA_SERVER, "library": OLLAMA, "organization_owner": LM_STUDIO}
_MAX_MODELS = 50
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError)  # anything can be on a port


@frozen
class ServerInfo:
    kind: str | None  # None for any other server with a list of models
    models: dict[str, Facts]  # the likeliest choice first; no context size until one is loaded

    def facts_of(self, model_id: str) -> Facts | None:
        if self.kind == LLAMA_SERVER and len(self.models) == 1:
            return next(iter(self.models.values()))  # it answers to any name
        return self.models.get(model_id) or self.models.get(f"{model_id}:latest")


def inspect_server(ask: JsonClient, *, thorough: bool) -> ServerInfo | None:
    """Identify the server and list its models, or return None if it has no model list.

    Unless `thorough`, a server that doesn't say what it is gets only one request.
    """
    try:
        listing = ask("/v1/models", None)["data"] or []
        rows = {str(row["id"]): row for row in listing[:_MAX_MODELS]}
        owners = {_OWNERS.get(row.get("owned_by")) for row in rows.values()}
    except _MALFORMED:
        return None
    for kind, read in ((LLAMA_SERVER, _llama_server), (OLLAMA, _ollama), (LM_STUDIO, _lm_studio)):
        if kind in owners or (thorough and kind != LLAMA_SERVER):
            with contextlib.suppress(*_MALFORMED):
                return ServerInfo(kind, read(ask, rows))
    # vLLM reports the context size in this field.
    sizes = {name: _size(row.get("max_model_len")) for name, row in rows.items()}
    return ServerInfo(None, {name: Facts(context_tokens=size) for name, size in sizes.items()})


def load(ask: JsonClient, kind: str | None, model_id: str) -> bool:
    """Have Ollama or LM Studio load a model, which fixes its context size. False for others."""
    path = {OLLAMA: "/api/generate", LM_STUDIO: "/api/v1/models/load"}.get(kind or "")
    return bool(path and ask(path, {"model": model_id}))


def trained_tokens(ask: JsonClient) -> int | None:
    """Return the largest context that llama-server's model supports."""
    with contextlib.suppress(*_MALFORMED):
        return _size(ask("/v1/models", None)["data"][0]["meta"]["n_ctx_train"])
    return None


def _llama_server(ask: JsonClient, rows: dict[str, Any]) -> dict[str, Facts]:
    props = ask("/props", None) or {}
    template = props.get("chat_template") or ""
    reasoning: Reasoning = "none" if template else None
    if "enable_thinking" in template:
        reasoning = "switch"
    elif "reasoning_effort" in template:
        reasoning = ("low", "medium", "high")
    # This is one slot's share, which is all that a request gets.
    size = _size(props.get("default_generation_settings", {}).get("n_ctx"))
    return {
        name: Facts(
            reasoning=reasoning,
            context_tokens=size or _size((row.get("meta") or {}).get("n_ctx")),
            tools=props.get("chat_template_caps", {}).get("supports_tools"),
            images=props.get("modalities", {}).get("vision"),
        )
        for name, row in rows.items()
    }


def _ollama(ask: JsonClient, _: dict[str, Any]) -> dict[str, Facts]:
    pulled = ask("/api/tags", None)["models"][:_MAX_MODELS]
    running = (ask("/api/ps", None) or {}).get("models") or []
    loaded = {row["name"]: _size(row.get("context_length")) for row in running}
    models = {}
    for row in sorted(
        pulled, key=lambda row: (bool(row.get("remote_host")), row["name"] not in loaded)
    ):
        name = str(row["name"])
        shown = ask("/api/show", {"model": name}) or {}
        features = shown.get("capabilities") or ["completion", "tools"]  # an old Ollama doesn't say
        if "completion" not in features:
            continue
        # The trained context size is only a ceiling: Ollama truncates prompts to its own setting.
        own = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.M)
        models[name] = Facts(
            reasoning="switch" if "thinking" in features else "none",
            context_tokens=loaded.get(name) or (int(own[1]) if own else None),
            tools="tools" in features,
            images="vision" in features,
            local=False if row.get("remote_host") else None,
        )
    return models


def _lm_studio(ask: JsonClient, _: dict[str, Any]) -> dict[str, Facts]:
    rows = [row for row in ask("/api/v1/models", None)["models"] if row["type"] == "llm"]
    models = {}
    for row in sorted(rows, key=lambda row: not row.get("loaded_instances")):
        features, loaded = row.get("capabilities") or {}, row.get("loaded_instances")
        options = (features.get("reasoning") or {}).get("allowed_options") or []
        levels = tuple(str(option) for option in options if option != "on")
        reasoning: Reasoning = levels or "none"
        if levels == ("off",):
            reasoning = "switch"
        models[str(row["key"])] = Facts(
            reasoning=reasoning,
            context_tokens=_size(loaded[0]["config"].get("context_length")) if loaded else None,
            tools=features.get("trained_for_tool_use"),
            images=features.get("vision"),
        )
    return models


def _size(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
