"""Expands `${NAME}` in a connector's settings, so that no secret has to be written in a file."""

import re
from collections.abc import Mapping

from perch_lsp.errors import PerchError

_VARIABLE = re.compile(r"\$\{(?:env:)?([\w:]+?)(?::-([^}]*))?\}")
_INPUT = re.compile(r"\$\{input:[^}]*\}")


def expand(text: str, variables: Mapping[str, str]) -> str:
    if asked := _INPUT.search(text):
        raise PerchError(
            f"Its settings use {asked[0]}, which only VS Code can ask for. Put the value in an "
            "environment variable, and write ${NAME} instead."
        )

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name not in variables and default is None:
            raise PerchError(f"Its settings use ${{{name}}}, which is not set for it.")
        return variables.get(name) or default or ""

    return _VARIABLE.sub(value, text)


def expand_headers(headers: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    expanded = {name: expand(value, variables).strip() for name, value in headers.items()}
    for name, value in expanded.items():
        # httpx2 would reject this too, but its message would quote the secret.
        if not (value.isascii() and value.isprintable()):
            raise PerchError(f"Its header {name} has characters that no header can have.")
    return expanded
