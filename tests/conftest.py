"""Fixtures that every test can use."""

import gc

import pytest

from tests.support.client import Client
from tests.support.downloads import Downloads
from tests.support.forking import ForkServer
from tests.support.harness import Harness
from tests.support.scripted import ScriptedModel
from tests.support.user import PERCH, REPO, User

# What `--quick` leaves out, with the tests marked `slow`.
SLOW = """
    nvim vscode helix faults connectors/test_browser.py acp/test_acpx.py
    shipping/test_install.py shipping/test_vscode_install.py
    skills/test_data_recipes.py skills/test_office_recipes.py
    permissions/test_properties.py permissions/test_against_bash.py
"""


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out the slow kinds of test.")


def pytest_ignore_collect(collection_path, config):
    is_slow = any(collection_path == REPO / "tests" / name for name in SLOW.split())
    return True if is_slow and config.getoption("quick") else None


def pytest_configure(config):
    config.addinivalue_line("markers", "real_process: start the installed perch-lsp, not a fork")
    config.addinivalue_line("markers", "slow: needs llama.cpp, or takes many seconds")
    if config.getoption("quick"):
        config.option.markexpr = "not slow"
    gc.set_threshold(50_000)  # most of what a test process allocates is modules, which stay


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def forks():
    server = ForkServer(PERCH)
    yield server
    server.close()


@pytest.fixture
def user(tmp_path, forks, request):
    real = request.node.get_closest_marker("real_process")
    return User(tmp_path.resolve(), None if real else forks)


@pytest.fixture
def model(user):
    """A scripted model that `user` is set up to use. Clear `rejections` if you expect some."""
    with ScriptedModel() as scripted:
        user.configure(scripted.config())
        yield scripted
    assert not scripted.rejections


@pytest.fixture
def downloads(user):
    with Downloads(user.folder / "downloads").serving() as served:
        yield served


@pytest.fixture
async def perch(user, model):
    async with Harness(user, model).running() as harness:
        yield harness


@pytest.fixture
def connect(user, model):
    """Starts a server and gives its client, not yet initialized."""
    clients = []

    def start(command=None):
        clients.append(Client(user, command))
        return clients[-1]

    yield start
    for client in clients:
        client.close()


@pytest.fixture
def client(connect):
    return connect().initialize()
