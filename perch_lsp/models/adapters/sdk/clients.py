"""What building a client takes in more than one SDK."""

import importlib.util
from typing import Any

import httpx2

from perch_lsp.models.errors import ModelError
from perch_lsp.models.providers import Provider


def client_options(base_url: str, http: httpx2.AsyncClient) -> dict[str, Any]:
    """Return the arguments that make an SDK's client use `http`, and leave retries to Perch."""
    return {"base_url": base_url, "http_client": http, "timeout": http.timeout, "max_retries": 0}


def require_package(provider: Provider, package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ModelError(
            f"{provider.label} needs more packages; install Perch again as "
            f"'perch-lsp[{provider.name}]'."
        )
