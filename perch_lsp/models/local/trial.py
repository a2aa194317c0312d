"""Tests a GGUF file before it is saved as the local model."""

from collections.abc import Mapping
from pathlib import Path

from anyio import to_thread
from attrs import evolve

from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models.local import probes
from perch_lsp.models.local.runner import PROGRAM, Runner
from perch_lsp.models.local.saved import LocalModel
from perch_lsp.models.local.servers import json_client
from perch_lsp.models.providers import LOCAL, Key, Provider, find_provider
from perch_lsp.settings import Settings

_ANSWER_S = 300
_HELLO: dict[str, object] = {"messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 4}


def check_file(file: Path) -> None:
    try:
        if not file.is_file():
            raise UsageError(f"There is no file {file}.")
        with file.open("rb") as stream:
            magic = stream.read(4)
    except OSError as error:
        raise UsageError(f"{file} can't be read ({error.strerror}).") from None
    if magic != b"GGUF":
        raise UsageError(f"{file} is not a GGUF file, which is the only kind that {PROGRAM} runs.")


async def try_model(
    model: LocalModel, settings: Settings, environ: Mapping[str, str]
) -> LocalModel:
    """Start the model, check that it answers, and return it with its capabilities filled in."""
    runner, usual = Runner(environ), find_provider(LOCAL, settings, environ)
    try:
        provider, key = await runner.locate(model, usual, settings)
        return await to_thread.run_sync(
            _examine, model, provider, key, environ, abandon_on_cancel=True
        )
    finally:
        await runner.aclose()


def _examine(
    model: LocalModel, provider: Provider, key: Key, environ: Mapping[str, str]
) -> LocalModel:
    with json_client(provider, key, environ, _ANSWER_S) as ask:
        info = probes.inspect_server(ask, thorough=False)
        facts = info.facts_of(model.file.stem) if info else None
        if facts is None or not ask("/v1/chat/completions", _HELLO):
            raise PerchError(f"{PROGRAM} loaded {model.file}, but it doesn't chat. Try another.")
        trained = probes.trained_tokens(ask)
    return evolve(
        model,
        trained_tokens=trained,
        tools=facts.tools is not False,
        has_switch=facts.reasoning == "switch",
        levels=list(facts.reasoning) if isinstance(facts.reasoning, tuple) else None,
    )
