"""Turns a layout into a profile for macOS's `sandbox-exec`, where the last matching rule wins."""

import re
from pathlib import Path

from perch_lsp.execution.sandbox.confinement import COPILOTS_RULES, PROTECTED, Confinement
from perch_lsp.execution.sandbox.layout import Access, Layout
from perch_lsp.workspace.names import real

PROGRAM = "/usr/bin/sandbox-exec"

# Services that could act for the command stay denied: the keychain, launchd and Apple events.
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
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))"""

_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.trustd.agent"))"""

# Metadata stays readable, so git can tell that a hidden file has not changed.
_CONTENT = "file-read-data file-read-xattr"


def profile(layout: Layout, confinement: Confinement) -> str:
    roots = {root.path for root in confinement.roots.approved}
    lines = [BASE]
    for path, access in sorted(layout.rules.items(), key=lambda rule: len(rule[0].parts)):
        where = f"(subpath {_quoted(path)})"
        lines.append(f"({'deny' if access is Access.NONE else 'allow'} {_CONTENT} {where})")
        if access is not Access.WRITE:
            lines.append(f"(deny file-write* file-link {where})")
            continue
        lines.append(f"(allow file-write* file-link {where})")
        if path in roots:
            pattern = _quoted(_protected_names(path))
            lines.append(f"(deny file-write* file-link (regex {pattern}))")
    for path in [*layout.pinned(), *layout.having(Access.WRITE)]:
        if path.is_dir():
            lines.append(f"(deny file-write-unlink (literal {_quoted(path)}))")
    scratch = f"(subpath {_quoted(real(confinement.scratch))})"
    lines.append(f"(allow network-bind network-inbound network-outbound {scratch})")
    return "\n".join([*lines, _NETWORK] if confinement.network else lines)


def _protected_names(root: Path) -> str:
    """Return a regex for protected names under `root`: at any depth, in any case, even if new."""
    names = "|".join(
        "".join(f"[{c}{c.upper()}]" if c.isalpha() else _escaped(c) for c in name)
        for name in [*sorted(PROTECTED), "/".join(COPILOTS_RULES)]
    )
    return f"^{_escaped(str(root).rstrip('/'))}/(.*/)?({names})(/.*)?$"


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)


def _quoted(text: str | Path) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", str(text)) + '"'
