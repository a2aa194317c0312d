"""Lets a command that sees the real /tmp find the scratch files that it names."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_NAMED = re.compile(r"(?<![\w./-])/tmp/([\w.@+-]+)")


@contextlib.contextmanager
def linked_into_tmp(command: str, scratch: Path) -> Iterator[None]:
    """During the block, link each /tmp/NAME in the command to the scratch file of that name."""
    links = []
    for name in set(_NAMED.findall(command)):
        if (scratch / name).exists():
            with contextlib.suppress(OSError):  # the real /tmp has that name already
                Path("/tmp", name).symlink_to(scratch / name)
                links.append(Path("/tmp", name))
    try:
        yield
    finally:
        for link in filter(os.path.islink, links):
            link.unlink(missing_ok=True)
