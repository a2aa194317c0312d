"""Talks to models. Importing this is cheap, because the slow `adapters` load on first use."""

from perch_lsp.models.capabilities import Capabilities, Job, Needs
from perch_lsp.models.errors import ContextOverflow, ModelError, NoModel, Outage, RequestRejected
from perch_lsp.models.exchange import (
    Adjusted,
    CallDelta,
    Event,
    Request,
    Retrying,
    TextDelta,
    ThinkingDelta,
)
from perch_lsp.models.model import Model
from perch_lsp.models.proof import Proof
from perch_lsp.models.providers import KNOWN_PROVIDERS, KnownProvider
from perch_lsp.models.registry import Models

__all__ = [
    "KNOWN_PROVIDERS",
    "Adjusted",
    "CallDelta",
    "Capabilities",
    "ContextOverflow",
    "Event",
    "Job",
    "KnownProvider",
    "Model",
    "ModelError",
    "Models",
    "Needs",
    "NoModel",
    "Outage",
    "Proof",
    "Request",
    "RequestRejected",
    "Retrying",
    "TextDelta",
    "ThinkingDelta",
]
