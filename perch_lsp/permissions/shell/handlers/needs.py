"""Works out what curl, kill and pip need beyond the sandbox, which depends on their arguments."""

import re

from perch_lsp.execution.environment import project_virtualenv
from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.roles import rate_operands
from perch_lsp.permissions.shell.verdict import Need, Runs

# An unknown part of the word is written as in the command, as in `localhost:$PORT/a`.
_LOOPBACK = re.compile(
    r"""["']?(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])"""
    r"""(?::(?:(\d{1,5})|\$\{?\w+\}?))?(?:[/?].*|["']?)""",
    re.DOTALL,
)


def request(call: Call, arguments: Arguments) -> None:
    """Rate curl and the like. With only loopback addresses, they needn't leave the sandbox."""
    rate_operands(call, arguments)
    addresses = [_LOOPBACK.fullmatch(word.text) for word in arguments.operands]
    is_local = bool(addresses) and all(addresses)
    call.tally.need(Need.LOOPBACK if is_local else Need.NETWORK)
    call.tally.run(Runs.OTHER)  # the server can choose which files it writes
    call.run.local_ports.update(int(found[1]) for found in addresses if found and found[1])


def kill(call: Call, arguments: Arguments) -> None:
    """Rate kill and the like. The sandbox shows a command only the processes that it started."""
    if not call.run.has_jobs:
        call.tally.need(Need.EVERYTHING)


def pip_install(call: Call, arguments: Arguments) -> None:
    """Rate pip's install. Without a virtualenv in the project, it writes elsewhere."""
    rate_operands(call, arguments)
    spelled = [*call.runner, call.words[0].text][0]
    is_own = "/" in spelled and not spelled.startswith(("/", "~", ".."))
    if not (is_own or project_virtualenv(call.files.roots.first)):
        call.tally.need(Need.EVERYTHING)
