import pytest

from tests.acp.editor import Editor


@pytest.fixture
def start(user, model, forks):
    """Starts `perch-lsp acp`, and gives its initialized client."""
    forks.preload("perch_lsp.acp.running")
    editors = []

    def started(*flags, offers=None):
        editors.append(Editor(user, offers or {}, flags))
        return editors[-1]

    yield started
    assert [editor.close() for editor in editors] == [0] * len(editors)
