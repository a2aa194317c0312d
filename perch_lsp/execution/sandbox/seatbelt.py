"""Turns a layout into a profile for macOS's `sandbox-exec`, where the last matching rule wins."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from perch_lsp.execution.sandbox.confinement import COPILOTS_RULES, PROTECTED, Confinement
from perch_lsp.execution.sandbox.layout import Access, Layout
from perch_lsp.execution.sandbox.scanner import INSTALLED
from perch_lsp.workspace.names import real

PROGRAM = "/usr/bin/sandbox-exec"

# Services that could act for the command stay denied: launchd and Apple events.
BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+"))
(allow system-socket (socket-domain AF_UNIX))"""

_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.SecurityServer"))"""
_DARWIN_USER_TEMP_DIR = 65537  # for confstr, in unistd.h

# Metadata stays readable, so git can tell that a hidden file has not changed.
_CONTENT = "file-read-data file-read-xattr"


def profile(layout: Layout, confinement: Confinement) -> str:
    roots = {root.path for root in confinement.roots.approved}
    lines = [BASE]
    # Bare `mktemp` and bash's here-documents write there, whatever TMPDIR says.
    lines += [f"(allow file-write* (subpath {_quoted(path)}))" for path in _system_temporary()]
    if confinement.terminal:
        lines.append('(allow file-write-data file-ioctl (literal "/dev/tty"))')
    for path, access in sorted(layout.rules.items(), key=lambda rule: len(rule[0].parts)):
        where = f"(subpath {_quoted(path)})"
        lines.append(f"({'deny' if access is Access.NONE else 'allow'} {_CONTENT} {where})")
        if access is not Access.WRITE:
            lines.append(f"(deny file-write* file-link {where})")
            continue
        lines.append(f"(allow file-write* file-link {where})")
        if path in roots:
            names = _quoted(_protected_names(path, with_git=confinement.git))
            installed = _quoted(f"^{_escaped(str(path))}/(.*/)?({'|'.join(sorted(INSTALLED))})/")
            lines.append(
                "(deny file-write* file-link "
                f"(require-all (regex {names}) (require-not (regex {installed}))))"
            )
    for path in [*layout.pinned(), *layout.having(Access.WRITE)]:
        if path.is_dir():
            lines.append(f"(deny file-write-unlink (literal {_quoted(path)}))")
    scratch = f"(subpath {_quoted(real(confinement.scratch))})"
    lines.append(f"(allow network-bind network-inbound network-outbound {scratch})")
    return "\n".join([*lines, _NETWORK] if confinement.network else lines)


def _system_temporary() -> list[Path]:
    if sys.platform != "darwin":
        return []
    return [real(folder) for folder in filter(None, [os.confstr(_DARWIN_USER_TEMP_DIR)])]


@contextlib.contextmanager
def short_link(folder: Path) -> Iterator[Path]:
    """Yield a short name for the folder, since a socket's path can have only 104 bytes."""
    with tempfile.TemporaryDirectory(prefix="perch", dir="/tmp") as holder:
        Path(holder, "t").symlink_to(folder)
        yield Path(holder, "t")


def _protected_names(root: Path, *, with_git: bool) -> str:
    """Return a regex for protected names under `root`: at any depth, in any case, even if new.

    Git may have to write any of them, so with git only Perch's own folder is named.
    """
    names = "|".join(
        "".join(f"[{c}{c.upper()}]" if c.isalpha() else _escaped(c) for c in name)
        for name in ([".perch"] if with_git else [*sorted(PROTECTED), "/".join(COPILOTS_RULES)])
    )
    return f"^{_escaped(str(root).rstrip('/'))}/(.*/)?({names})(/.*)?$"


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)


def _quoted(text: str | Path) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", str(text)) + '"'
