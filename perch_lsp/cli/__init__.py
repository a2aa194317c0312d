"""The command line, and the terminal front end."""

import gc
import sys

from perch_lsp.cli.import_path import protect_imports


def main() -> None:
    protect_imports()
    gc.set_threshold(20_000)  # at the usual 700, a fifth of the time to import goes on collecting
    sys.setswitchinterval(0.001)  # or each answer to the editor waits long for busy threads
    # An editor is waiting for the server, so start it without importing the terminal's libraries.
    if sys.argv[1:] in (["serve"], ["--stdio"], ["serve", "--stdio"]):
        from perch_lsp.server.server import serve

        serve({})
    from perch_lsp.cli.commands import run_command_line

    run_command_line()
