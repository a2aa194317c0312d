"""Finds the toolchains, package caches and tool settings, which a command may read at home."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from perch_lsp.workspace.disk import version_of
from perch_lsp.workspace.names import real, within
from perch_lsp.workspace.secrets import CREDENTIAL_PATHS

# All of these are relative to the home folder.
_TOOLCHAINS = """
.pyenv .rbenv .nodenv .goenv .jenv .nvm .fnm .volta .asdf .sdkman .rustup .cargo/bin .ghcup .opam
.bun .deno/bin .dotnet .rvm .jdks .swiftly .elan .pixi .conda/envs .virtualenvs .linuxbrew sdk
miniconda3 miniforge3 anaconda3 micromamba Android/Sdk Library/Android/sdk Library/Python
.local/bin .local/lib .local/include .local/pipx .local/share/pipx .local/share/uv/python
.local/share/uv/tools .local/share/mise .local/share/fnm .local/share/virtualenvs .local/share/gem
.gem/ruby .nix-profile
"""
_OTHER_CACHES = """
.gradle/caches .gradle/wrapper .ivy2/cache .nuget/packages .pub-cache/hosted .hex/packages
.local/share/pnpm/store Library/pnpm/store .cache/coursier .cabal/packages .julia/packages
"""
# What an install may write, by a file that shows that the project uses that package manager.
_CACHES = {
    "Cargo.toml": ".cargo/registry .cargo/git",
    "go.mod": "go/pkg",
    "pom.xml": ".m2/repository",
    ".yarnrc.yml": ".yarn/berry",
    "bun.lock": ".bun/install",
    "poetry.lock": ".cache/pypoetry",
}
_SETTINGS = """
.gitconfig .config/git/config .config/git/ignore .config/git/attributes .editorconfig
.npmrc .yarnrc .yarnrc.yml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .condarc .gemrc
.cargo/config .cargo/config.toml .cargo/env .config/go/env .m2/settings.xml .m2/toolchains.xml
.tool-versions .python-version .nvmrc .config/mise/config.toml .config/ruff/ruff.toml
"""
# Variables that move one of those folders.
_MOVED = {
    ".cargo": "CARGO_HOME",
    "go": "GOPATH",
    ".config": "XDG_CONFIG_HOME",
    ".cache": "XDG_CACHE_HOME",
}
_NAMING_VARIABLES = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|(PYTHON|NODE_|LD_LIBRARY_|PKG_CONFIG_|GEM_)PATH|GO(ROOT|MODCACHE)"
    r"|(RUSTUP|JAVA|ANDROID|VOLTA|GEM|MAVEN)_HOME|(PYENV|RBENV|DOTNET)_ROOT|(NVM|ASDF_DATA)_DIR"
    r"|SSL_CERT_(FILE|DIR)|\w+_CA_(CERTS|BUNDLE)|PIP_CERT|\w+_CAINFO"
)
_SIGNS_OF_A_PREFIX = ("lib", "libexec", "versions", "packages", "conda-meta")  # beside a `bin`
_GIT_NAMES_FILE = re.compile(
    r'^\s*(?:path|excludesfile|attributesfile|hookspath|template)\s*=\s*"?([^"\n]*[^"\s])',
    re.IGNORECASE | re.MULTILINE,
)
_GIT_SIGNS = re.compile(r"^\s*gpgsign\s*(=\s*(true|yes|on|1)\s*)?$", re.IGNORECASE | re.MULTILINE)


def users_home(environ: Mapping[str, str]) -> Path:
    return real(environ.get("HOME") or os.path.expanduser("~"))


def folders(environ: Mapping[str, str]) -> list[Path]:
    """Return the toolchains and package caches, links unresolved. Some may not exist. It blocks."""
    versions = tuple(map(version_of, _paths(environ.get("PATH", ""))))
    return list(_folders(tuple(environ.items()), versions))


@functools.lru_cache(maxsize=8)
def _folders(variables: tuple[tuple[str, str], ...], versions: object) -> list[Path]:
    """`versions` is a cache key, which changes when a program is added to a folder on PATH."""
    environ = dict(variables)
    home = users_home(environ)
    found = _at_home(environ, " ".join([_TOOLCHAINS, _OTHER_CACHES, *_CACHES.values()]))
    for name, value in environ.items():
        found += _paths(value) if _NAMING_VARIABLES.fullmatch(name) else []
    for folder in _paths(environ.get("PATH", "")):
        is_systems = folder.parent in (Path("/"), Path("/usr"))  # it has hundreds of links
        found += [folder, *_prefix(folder), *(() if is_systems else _link_targets(folder))]
    return [path for path in dict.fromkeys(found) if not touches_credentials(real(path), home)]


def touches_credentials(path: Path, home: Path) -> bool:
    """Whether this real path is, holds, or is in one of the credentials in the home folder."""
    if not within(path, home):
        return within(home, path)
    name = f"{path.relative_to(home).as_posix()}/".removeprefix("./")
    return any(f"{one}/".startswith(name) or name.startswith(f"{one}/") for one in CREDENTIAL_PATHS)


def caches_for_install(environ: Mapping[str, str], places: Iterable[Path]) -> list[Path]:
    """Return the package caches that an install in one of these folders writes."""
    used = (
        names
        for place in places
        for marker, names in _CACHES.items()
        if any(os.path.exists(folder / marker) for folder in (place, *place.parents))
    )
    return list(dict.fromkeys(_at_home(environ, " ".join(used))))


def settings(environ: Mapping[str, str]) -> list[Path]:
    """Return the settings of git and the package managers that exist, links unresolved."""
    return [
        path
        for path in dict.fromkeys([*_at_home(environ, _SETTINGS), *_git_settings(environ)])
        if os.path.exists(path)
    ]


def signs_commits(environ: Mapping[str, str], repository_settings: Path) -> bool:
    """Whether git is set to sign commits or tags, which takes the user's keys."""
    files = [*_git_settings(environ), repository_settings]
    return any(_GIT_SIGNS.search(_text(file)) for file in files)


def _git_settings(environ: Mapping[str, str]) -> list[Path]:
    """Return the user's git settings, and the files that they name."""
    home, files = users_home(environ), _at_home(environ, ".gitconfig .config/git/config")
    files += _paths(environ.get("GIT_CONFIG_GLOBAL", ""))
    for file in files:  # it grows on the way
        for name in _GIT_NAMES_FILE.findall(_text(file)):
            named = home / name[2:] if name.startswith("~/") else file.parent / name
            if (named := Path(os.path.normpath(named))) not in files and len(files) < 50:
                files.append(named)
    return files


def _at_home(environ: Mapping[str, str], names: str) -> list[Path]:
    home = users_home(environ)
    moved = {top: _paths(environ.get(variable, "")) for top, variable in _MOVED.items()}
    split = (name.partition("/") for name in names.split())
    return [(moved.get(top) or [home / top])[0] / rest for top, _, rest in split]


def _paths(value: str) -> list[Path]:
    return [Path(os.path.normpath(one)) for one in value.split(os.pathsep) if os.path.isabs(one)]


def _prefix(folder: Path) -> list[Path]:
    """Return the installation that a folder of programs belongs to, if there is one."""
    is_prefix = any(os.path.isdir(folder.parent / name) for name in _SIGNS_OF_A_PREFIX)
    return [folder.parent] if is_prefix and folder.parent.name != ".local" else []


def _link_targets(folder: Path) -> Iterator[Path]:
    """Yield the links that lead out of the folder's installation, and the installations there."""
    inside = real(next(iter(_prefix(folder)), folder))
    with contextlib.suppress(OSError):
        for link in filter(os.path.islink, list(folder.iterdir())):
            if not within(target := real(link), inside):
                yield from (link, *_prefix(target.parent))


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8", "replace") if file.is_file() else ""
    except OSError:
        return ""
