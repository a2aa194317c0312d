"""VS Code is slow to start, so the tests share a window, each with a chat and files of its own."""

import shutil

import pytest

from tests.support.user import User
from tests.support.vscode import VSCode


@pytest.fixture(scope="package")
def window(tmp_path_factory):
    window = VSCode(User(tmp_path_factory.mktemp("vscode").resolve()))
    with window.running():
        window.status.click()
        window.button("Manage Workspace Trust").wait_for()
        window.before_trust = window.status.inner_text().strip(), window.servers()
        window.trust()
        yield window


@pytest.fixture
def user(window):
    return window.user


@pytest.fixture
def repository(user):
    user.commit()
    yield
    shutil.rmtree(user.project / ".git")


@pytest.fixture
def code(window, model, request):
    """The window, with a new chat. A failure leaves a screenshot in the user's folder."""
    window.tidy()
    failures = request.session.testsfailed
    yield window
    if has_failed := request.session.testsfailed > failures:
        window.page.screenshot(path=window.user.folder / f"{request.node.name}.png")
    errors, window.errors = window.errors, []
    window.reset(has_failed)
    assert not errors
