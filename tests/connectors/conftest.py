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


@pytest.fixture(scope="module", params=["older", "modern"])
def desk(request):
    """The settings of a server with prompts, resources and questions, in each protocol."""
    from tests.connectors.desk_server import desk

    with desk(modern=request.param == "modern") as settings:
        yield settings
