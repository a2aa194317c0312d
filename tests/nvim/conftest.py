import re

import pytest

from tests.support.nvim import Neovim


class Steady(Neovim):
    def screen(self):
        """Without the context's size in tokens, which every change to the prompt would alter."""
        return re.sub(r"(?<=Context: )[0-9.]+k", lambda n: "N" * len(n[0]), super().screen())


@pytest.fixture
def start(user, model):
    """Starts Neovims in the user's project. None may have shown an error by the end."""
    started = []

    def start(*arguments, **options):
        started.append(Steady(user, *arguments, **options))
        return started[-1]

    yield start
    try:
        for nvim in started:
            if nvim.process.is_running() and nvim.process.status() != "zombie":
                nvim.press("<C-\\><C-n>")
                assert "stack traceback" not in nvim.messages()
    finally:
        for nvim in started:
            nvim.close()
