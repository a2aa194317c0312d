"""Recognizes command failures that the sandbox may have caused."""

import re

_SIGNS = re.compile(
    r"read-only file ?system|permission denied|operation not permitted|device or resource busy"
    r"|invalid cross-device link|network is unreachable|connection refused"
    r"|temporary failure in name resolution|name or service not known|nodename nor servname"
    r"|could(n't| not) (resolve|connect)|failed to connect|failed to establish a new connection"
    r"|cannot connect to the docker daemon|could not open a connection to your authentication"
    r"|network (connectivity is|was) disabled|offline mode|--offline was specified"
    r"|401 unauthorized|\bE40[13]\b|unknown host|could not read username"
    r"|goproxy=off|^bwrap: |^sandbox-exec: "
    r"|(?-i:\b(EROFS|EACCES|EPERM|EBUSY|ENETUNREACH|ECONNREFUSED|EAI_AGAIN|ENOTFOUND|ENOTCACHED)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_NOT_EXECUTABLE = 126  # the shell's "permission denied" for a script that lacks its x bit


def may_have_blocked(output: str, exit_code: int | None) -> bool:
    """Guess whether the sandbox made a command fail. `exit_code` is None after a timeout."""
    return exit_code not in (0, _NOT_EXECUTABLE) and _SIGNS.search(output) is not None
