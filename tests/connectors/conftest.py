import pytest

from perch_lsp.agent.calls import mcp_tools
from tests.connectors.lab import Site


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    """On a busy machine, a sound server may take longer than a turn usually waits."""
    monkeypatch.setattr(mcp_tools, "_START_SECONDS", 60)


@pytest.fixture
def site():
    with Site() as one:
        yield one
