"""`chat`: interactive on a terminal, and turn by turn on a pipe."""

import sys

from perch_lsp.app.app import App
from perch_lsp.cli.terminal.interactive import InteractiveChat
from perch_lsp.cli.terminal.keyboard import Interactive
from perch_lsp.cli.terminal.opening import Options
from perch_lsp.cli.terminal.turn_by_turn import piped_chat


async def chat(options: Options) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return await piped_chat(options)
    with Interactive.patch_output():
        async with App.running() as app:
            terminal = InteractiveChat(app, options)
            status = await terminal.run()
        terminal.print_parting()
    return status
