"""An MCP server's prompts and resources, which the user picks and the model doesn't."""

import re

from attrs import frozen

from perch_lsp.errors import UsageError

COMMAND_PREFIX = "mcp__"
_WORD = re.compile(r"""("[^"]*"|'[^']*'|\S+)(?:\s+|\Z)""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")


@frozen
class RemoteResource:
    uri: str  # a template's has parts in braces, for the user to fill in
    description: str


@frozen
class PromptArgument:
    name: str
    description: str
    required: bool

    @property
    def label(self) -> str:
        return re.sub(r"\W+", "_", self.name)[:40].upper()


@frozen
class RemotePrompt:
    server: str
    own_name: str  # as its server calls it
    description: str
    arguments: list[PromptArgument]

    @property
    def command(self) -> str:
        """The name of its slash command."""
        plain = re.sub(r"[^\w-]+", "_", self.own_name)[:80]
        return f"{COMMAND_PREFIX}{self.server}__{plain}".lower()

    @property
    def usage(self) -> str:
        return " ".join(one.label if one.required else f"[{one.label}]" for one in self.arguments)

    def parse(self, typed: str) -> dict[str, str]:
        """Give each argument one word or quoted text, in order. The last takes all the rest."""
        values, rest = {}, typed.strip()
        for argument in self.arguments:
            if word := _WORD.match(rest):
                is_last = argument is self.arguments[-1]
                text, rest = (rest, "") if is_last else (word[1], rest[word.end() :])
                if value := text[1:-1] if _QUOTED.fullmatch(text) else text:
                    values[argument.name] = value
        missing = [
            f"{one.label} ({one.description})" if one.description else one.label
            for one in self.arguments
            if one.required and one.name not in values
        ]
        if missing:
            raise UsageError(
                f"/{self.command} needs {' and '.join(missing)}. "
                f"Write /{self.command} {self.usage}."
            )
        return values
