"""The flags that several commands share."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option
from typer.core import TyperCommand

from perch_lsp import wire
from perch_lsp.errors import UsageError
from perch_lsp.types.modes import PERMISSION_VALUES, ChatMode, Permissions

Mode = Annotated[ChatMode | None, Option(help="What a turn may do.")]
Allowed = Annotated[
    Permissions | None,
    Option("--permissions", help=f"What runs without asking: {PERMISSION_VALUES}."),
]
AutoEdits = Annotated[bool | None, Option(help="Apply edits without asking, but ask for commands.")]
Model = Annotated[str | None, Option(metavar="NAME", help="provider/model, or roost.")]
Effort = Annotated[
    str | None,
    Option(metavar="LEVEL", help="off, low, medium, high, a model's own level, or flock."),
]
Agent = Annotated[
    str | None, Option(metavar="NAME", help="Who the chat is with; assistant by default.")
]
Trainers = Annotated[
    str | None, Option(metavar="IDS", help="Learn only from these users: a,b or * or none.")
]
User = Annotated[
    str | None, Option(metavar="ID", help="Who is speaking; the login name by default.")
]
Latest = Annotated[bool, Option("--continue", "-c", help="Go on with this folder's last chat.")]
Resume = Annotated[str | None, Option(metavar="ID", help="Go on with this chat.")]
AddDirs = Annotated[
    list[str] | None,
    Option("--add-dir", metavar="PATH", help="Approve another folder; may be repeated."),
]
AllowRules = Annotated[
    list[str] | None,
    Option(
        "--allow", metavar="RULE", help='An allow rule, such as "bash(pytest *)"; may be repeated.'
    ),
]
MaxSteps = Annotated[
    int | None, Option(min=1, metavar="N", help="Stop a turn after so many requests to the model.")
]
Isolated = Annotated[
    bool, Option("--isolated", help="Ignore this folder's remembered choices and saved rules.")
]
InWorktree = Annotated[
    bool, Option("--worktree", help="Work in a new git worktree, and not in your files.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Limit = Annotated[int, Option(min=1, max=10**6, metavar="N", help="List at most so many.")]
InTerminal = Annotated[bool, Option("--terminal", help="Use the terminal even if Neovim is there.")]


def _checked_cost(dollars: float | None) -> float | None:
    if dollars is not None and not 0 <= dollars < math.inf:
        raise BadParameter("Give an amount of 0 or more, such as 0.50.")
    return dollars


MaxCost = Annotated[
    float | None,
    Option(metavar="USD", callback=_checked_cost, help="Stop a turn once it has cost so much."),
]


class OptionalResume(TyperCommand):
    """Lets `--resume` stand without an id, as the hidden flag `--pick`. Typer has no such thing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        for place, (word, following) in enumerate(itertools.pairwise([*args[:end], "--"])):
            if word == "--resume" and following.startswith("-"):
                args[place] = "--pick"
        return super().parse_args(ctx, args)


def here() -> Path:
    try:
        return Path.cwd().resolve()
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists.") from None


Folder = Annotated[
    Path,
    Argument(
        default_factory=here,
        help="The current one by default.",
        show_default=False,
        exists=True,
        file_okay=False,
        resolve_path=True,
    ),
]


def as_settings(*, trainers: str | None, **given: str | float | None) -> wire.Json:
    settings: wire.Json = {name: value for name, value in given.items() if value is not None}
    if trainers is not None:
        names = [name.strip() for name in trainers.split(",") if name.strip()]
        settings["trainers"] = [] if names == ["none"] else names
    return settings
