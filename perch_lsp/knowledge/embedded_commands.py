"""Puts the output of a prompt's or a skill's !`command` in its place."""

import re
from collections.abc import Awaitable, Callable

_COMMAND = re.compile(
    r"^```!\n(?P<block>.*?)\n```$|(?<![^\s(\[:=*])!`(?P<line>[^`\n]+)`", re.MULTILINE | re.DOTALL
)
_MAX_COMMANDS = 20


async def run_embedded(text: str, run: Callable[[str], Awaitable[str]]) -> str:
    """Return the text with what `run` says of each command. Outputs are not searched."""
    parts, end = [], 0
    for found in list(_COMMAND.finditer(text))[:_MAX_COMMANDS]:
        command = found["block"] or found["line"]
        output = (await run(command)).replace("</command-output>", "")
        parts += [
            text[end : found.start()],
            f"`{command}`\n<command-output>\n{output}\n</command-output>",
        ]
        end = found.end()
    if _COMMAND.search(text, end):
        return "".join([*parts, text[end:], "\nIts further commands have not been run."])
    return "".join([*parts, text[end:]])
