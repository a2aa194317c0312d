"""Which commands load a provider's libraries."""

import subprocess
import sys

import pytest

PROVIDERS = {"pydantic_ai", "openai", "anthropic", "genai_prices", "httpx2"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "loaded"),
    [
        (["--help"], set()),
        (["chats"], set()),
        (["explain", "ls"], set()),
        (["run", "Hello."], {"genai_prices", "httpx2"}),
    ],
)
def test_only_a_request_loads_them(user, model, arguments, loaded):
    user.configure(model.config())
    command = [sys.executable, "-X", "importtime", "-m", "perch_lsp", *arguments]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run(command, cwd=user.project, env=user.env, check=True, **streams)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & PROVIDERS == loaded
