"""Turns a layout into bubblewrap's arguments."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from perch_lsp.execution.sandbox.confinement import Confinement
from perch_lsp.execution.sandbox.layout import Access, Layout
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.names import real

TMP = Path("/tmp")
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev")
# Linux refuses this where a container masks parts of /proc. The outer one then stays, read-only.
OWN_PROC = ("--proc", "/proc")

_RUN = Path("/run")  # where services keep their sockets
_VAR_TMP = Path("/var/tmp")
_DRIVES = _RUN / "media"
_DATABASES = ("postgresql", "mysqld", "redis")  # folders in /run
_PATH_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH")
_FOLDER_VARIABLES = ("HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "CARGO_HOME", "RUSTUP_HOME", "GOPATH")

_Mount = tuple[Path, Sequence[str | Path]]  # the mount point, and the arguments before it


def arguments(
    layout: Layout,
    confinement: Confinement,
    named: Sequence[Path],
    from_tmp: set[Path],
    substitutes: Mapping[Path, Path],
    links: Iterable[Path],
    base: Sequence[str],
) -> list[str]:
    """Return `base` and bubblewrap's other options.

    `substitutes` maps a file to the one mounted in its place. `links` are kept in hidden folders.
    """
    mounts: list[_Mount] = [(TMP, ["--bind", confinement.temporary])]
    mounts += _from_tmp(from_tmp, confinement.temporary)
    if _VAR_TMP.is_dir() and not _VAR_TMP.is_symlink():
        mounts.append((_VAR_TMP, ["--bind", confinement.temporary]))
    if _RUN.is_dir():
        mounts += [(_RUN, ["--tmpfs"]), *_from_run(named, confinement.network)]
    emptied = []
    for path, access in layout.rules.items():
        if access is not Access.NONE:
            mounts.append((path, ["--bind" if access is Access.WRITE else "--ro-bind-try", path]))
        elif _is_masked_by_tmp(path, from_tmp, layout):
            continue
        elif path.is_dir():
            mounts.append((path, ["--tmpfs"]))
            emptied.append(path)
        else:
            # Opening it then fails, and tools that load `.env` only if it is a file skip it.
            # Not /dev/null: a program that watches the file would see every write to that.
            mounts.append((path, ["--ro-bind", "/dev/full"]))
    mounts += [(path, ["--ro-bind-try", copy]) for path, copy in substitutes.items()]
    hidden_links = (link for link in links if layout.access(link.parent) is Access.NONE)
    mounts += [(link, ["--symlink", link.readlink()]) for link in sorted(hidden_links)]

    words: list[str | Path] = [*base]
    # Linux won't rename a mount point, even if a later mount covers it. Later mounts cover all
    # of these, so files can still be renamed into and out of the folders.
    for folder in reversed(layout.pinned()):
        words += ["--tmpfs", folder]
    for path, options in sorted(mounts, key=lambda mount: len(mount[0].parts)):
        words += [*options, path]
    for folder in emptied:
        words += ["--remount-ro", folder]
    return [*map(str, words), "--chdir", str(confinement.working_folder)]


def _is_masked_by_tmp(path: Path, from_tmp: set[Path], layout: Layout) -> bool:
    """Whether the path is in a part of the real /tmp that the command does not see anyway."""
    return TMP in path.parents and TMP not in layout.rules and TMP / path.parts[2] not in from_tmp


def _from_tmp(entries: Iterable[Path], temporary: Path) -> Iterator[_Mount]:
    for entry in sorted(entries):
        if entry.exists():
            point = temporary / entry.name
            # Bubblewrap would follow a link that an earlier command left here.
            if point.is_symlink() or (point.is_file() and entry.is_dir()):
                point.unlink(missing_ok=True)
            yield entry, ["--ro-bind", entry]


def _from_run(named: Sequence[Path], network: bool) -> Iterator[_Mount]:
    """Yield the mounts for /run. Only named paths count, as a command could link to a socket."""
    links = {path for path in _RUN.iterdir() if path.is_symlink()}  # NixOS's programs need these
    for link in sorted(links):
        yield link, ["--symlink", link.readlink()]
    wanted = {_DRIVES, *named}
    if network:
        wanted |= {real("/etc/resolv.conf"), *(_RUN / name for name in _DATABASES)}
    wanted = {path for path in wanted if _RUN in path.parents and os.path.exists(path)}
    for path in sorted(wanted - links):
        if not (links | wanted).intersection(path.parents):
            target = real(path)
            yield path, ["--ro-bind", path] if _RUN in target.parents else ["--symlink", target]


def named_paths(program: str, environment: Mapping[str, str]) -> list[Path]:
    """Return the paths that the environment names for the command's programs and libraries."""
    names = [environment.get(name, "") for name in _FOLDER_VARIABLES]
    names += [one for name in _PATH_VARIABLES for one in environment.get(name, "").split(":")]
    names.append(shutil.which(program, path=environment.get("PATH")) or "")
    return [Path(os.path.normpath(name)) for name in names if os.path.isabs(name)]


def needed_from_tmp(
    named: Sequence[Path], layout: Layout, repositories: Sequence[Repository]
) -> set[Path]:
    """Return the top-level entries of /tmp to mount, so a project there can see its siblings."""
    # A virtualenv's interpreter is a link to an installation that nothing else may name.
    paths = [*named, *(folder / "python" for folder in named)]
    paths += [folder / ".venv/bin/python" for folder in layout.having(Access.WRITE)]
    paths += [path for one in repositories for path in (one.top, one.directory, one.common)]
    paths += [real(path) for path in set(paths) if os.path.exists(path)]
    paths += [*layout.having(Access.WRITE), *layout.having(Access.READ)]
    return {TMP / name for path in paths if path.parts[:2] == TMP.parts for name in path.parts[2:3]}


def users_sockets(environ: Mapping[str, str], confinement: Confinement) -> Iterator[Path]:
    """Yield the open Unix sockets to hide, since a read-only mount does not stop a connection."""
    names = {environ.get("SSH_AUTH_SOCK", ""), environ.get("DOCKER_HOST", "").partition("://")[2]}
    with contextlib.suppress(OSError):
        table = os.fsdecode(Path("/proc/net/unix").read_bytes())
        names.update(row.split(maxsplit=7)[-1] for row in table.split("\n") if " /" in row)
    skipped = (_RUN, Path("/dev"), _VAR_TMP, confinement.scratch)  # mounted over, or private
    for path in (real(name) for name in names if os.path.isabs(name)):
        with contextlib.suppress(OSError):
            if not any(map(path.is_relative_to, skipped)) and stat.S_ISSOCK(path.stat().st_mode):
                yield path
