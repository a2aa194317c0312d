"""Decides what a sandboxed command sees of the user's home folder. The rest is hidden."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp.execution import toolchains
from perch_lsp.execution.sandbox import variables
from perch_lsp.execution.sandbox.confinement import Confinement
from perch_lsp.workspace import disk
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.names import real
from perch_lsp.workspace.secrets import is_secret, may_be_secret

_MAX_LINKS = 20
_SECRETS = re.compile(
    rb"^[ \t]*[^\s=<#]*(?:token|passw|passphrase|secret|_auth|api_?key|extraheader|AuthIdent)"
    rb"[^\s=]*[ \t]*[=: ].*|<(password|passphrase|value)>[^<]*</\1>"
    rb"|(?:(?<=http://)|(?<=https://))[^/\s@]+@",
    re.IGNORECASE | re.MULTILINE,
)


@frozen
class HomeView:
    path: Path
    shown: list[Path] = Factory(list)  # read-only
    settings: list[Path] = Factory(list)  # read-only, even if listed as credentials
    secrets: list[Path] = Factory(list)  # at the top of a shown toolchain, such as a `.env`
    writable: list[Path] = Factory(list)
    # Each settings file that holds a secret, with a copy that lacks it.
    substitutes: dict[Path, Path] = Factory(dict)
    links: set[Path] = Factory(set)  # on the way to all of these


def view_of_home(
    confinement: Confinement,
    environment: Mapping[str, str],
    repositories: Sequence[Repository],
    copies: Path,
) -> HomeView:
    """Work out the view. Files without their secrets are written to `copies`. It blocks."""
    view = HomeView(toolchains.users_home(environment))
    if confinement.packages:
        for cache in toolchains.caches_for_install(environment, [confinement.working_folder]):
            with contextlib.suppress(OSError):
                cache.mkdir(parents=True, exist_ok=True)
                view.writable.append(real(cache))
    wanted = [*toolchains.folders(environment), *variables.users_downloads(environment)]
    wanted = list(filter(os.path.exists, wanted))
    for folder in (path for path in wanted if view.path in path.parents):
        with contextlib.suppress(OSError):
            names = filter(may_be_secret, os.listdir(folder))
            found = filter(is_secret, (folder / name for name in names))
            view.secrets.extend(
                p for p in found if not any(r.path in p.parents for r in confinement.roots.approved)
            )
    wanted += [path for one in repositories for path in (one.top, one.directory, one.common)]
    wanted += [*confinement.also_read, *(root.path for root in confinement.roots.approved)]
    for path in filter(os.path.exists, wanted):
        view.links.update(_links_to(path))
        if view.path in real(path).parents:
            view.shown.append(real(path))
    for path in toolchains.settings(environment):
        target = real(path)
        is_credential = toolchains.touches_credentials(target, view.path)
        is_for_install = confinement.packages and path.name == ".npmrc"
        if view.path in target.parents and (is_for_install or not is_credential):
            view.links.update(_links_to(path))
            if copy := _without_secrets(target, copies):
                view.substitutes[target] = copy
            else:
                view.settings.append(target)
    return view


def _links_to(path: Path, depth: int = 0) -> Iterator[Path]:
    """Yield each symbolic link that is followed to reach the path."""
    if depth < _MAX_LINKS and real(path) != path:
        for place in filter(os.path.islink, (path, *path.parents)):
            link = real(place.parent) / place.name
            yield link
            yield from _links_to(Path(os.path.normpath(link.parent / link.readlink())), depth + 1)


def _without_secrets(file: Path, copies: Path) -> Path | None:
    """Return a copy of a settings file without its passwords and tokens, if it has any."""
    if not (file.is_file() and os.access(file, os.R_OK)):
        return None
    data, found = _SECRETS.subn(b"", file.read_bytes())
    if not found:
        return None
    copy = copies / hashlib.sha256(data).hexdigest()
    if not copy.exists():
        draft = copy.with_suffix(f".{os.urandom(4).hex()}")
        draft.write_bytes(data)
        disk.replace(draft, copy)
    return copy
