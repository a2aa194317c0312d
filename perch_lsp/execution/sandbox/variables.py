"""Builds the environment inside the sandbox, and the scratch folder that it points tools at."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from perch_lsp.execution.sandbox.confinement import Confinement
from perch_lsp.execution.toolchains import users_home
from perch_lsp.workspace.secrets import is_secret_variable

# Removed, because they point at services outside the sandbox.
_SERVICES = {
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "GPG_AGENT_INFO",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "TMUX",
    "NVIM",
    "VSCODE_IPC_HOOK",
    "VSCODE_IPC_HOOK_CLI",
    "VSCODE_GIT_IPC_HANDLE",
    "XDG_RUNTIME_DIR",
}
# Caches that don't always follow XDG_CACHE_HOME, or that the user may have pointed elsewhere.
_CACHES = {
    "npm_config_cache": "npm",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
    "CCACHE_TEMPDIR": "ccache-tmp",
    "MPLCONFIGDIR": "matplotlib",
}
# Linked from the user's cache folder, because the sandbox could not download them again.
_DOWNLOADS = (
    "Cypress",
    "huggingface",
    "ms-playwright",
    "node",
    "pre-commit",
    "puppeteer",
    "pypoetry",
    "torch",
)
# Kept for an install, even with a password: without them it would turn to another registry.
_REGISTRY = re.compile(
    r"(PIP|UV|NPM_CONFIG|YARN|CARGO_REGISTRIES)_.*|GOPROXY|.*_PROXY", re.IGNORECASE
)
# Makes package managers use their caches or fail at once, instead of retrying for a minute.
_OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "PIP_RETRIES": "0",
    "UV_OFFLINE": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}


def users_downloads(environ: Mapping[str, str]) -> list[Path]:
    """Return the browsers, models and the like that tools have downloaded to the user's cache."""
    cache = Path(environ.get("XDG_CACHE_HOME") or users_home(environ) / ".cache")
    return [cache / name for name in _DOWNLOADS if os.path.isdir(cache / name)]


def prepare_scratch(confinement: Confinement, environ: Mapping[str, str]) -> None:
    for folder in (confinement.scratch, confinement.temporary, confinement.cache):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.utime(confinement.scratch)  # so that `prune_chat_folders` sees that it is in use
    for folder in users_downloads(environ):
        with contextlib.suppress(FileExistsError):
            (confinement.cache / folder.name).symlink_to(folder)


def inside(
    environment: Mapping[str, str], confinement: Confinement, temporary: Path
) -> dict[str, str]:
    """Return the environment that a confined command gets."""
    own = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary))
    own["XDG_CACHE_HOME"] = str(confinement.cache)
    own |= {name: str(confinement.cache / folder) for name, folder in _CACHES.items()}
    if not confinement.network:
        own |= _OFFLINE
    dropped = _SERVICES | {name.upper() for name in own}  # npm reads either case

    def is_shown(name: str, value: str) -> bool:
        is_for_install = confinement.packages and _REGISTRY.fullmatch(name) and "://" in value
        return bool(confinement.secrets or is_for_install) or not is_secret_variable(name, value)

    return {n: v for n, v in environment.items() if n not in dropped and is_shown(n, v)} | own
