"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Limit = Annotated[int, Option(min=1, max=10**6, metavar="N", help="List at most so many.")]
InTerminal = Annotated[bool, Option("--terminal", help="Use the terminal even if Neovim is there.")]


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


def as_settings(*, trainers: str | None, **given: str | None) -> wire.Json:
    settings: wire.Json = {name: value for name, value in given.items() if value is not None}
    if trainers is not None:
        names = [name.strip() for name in trainers.split(",") if name.strip()]
        settings["trainers"] = [] if names == ["none"] else names
    return settings
