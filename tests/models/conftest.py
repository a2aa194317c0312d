"""Fixtures for talking to the scripted model through the real adapters."""

import pytest

from perch_lsp.home import Home
from perch_lsp.models import Models
from tests.models.lab import Lab


@pytest.fixture
def environ():
    return {"PERCH_LOCAL_SERVERS": ""}  # no test may look for a model on the usual ports


@pytest.fixture
async def models(user, environ):
    opened = Models(Home(user.perch_home, user.perch_home), environ)
    yield opened
    await opened.aclose()


@pytest.fixture
def lab(models, model):
    return Lab(models, model)
