"""The demo's script. Each reply depends on what the tools really returned."""

import enum
import itertools
import re
import shlex
import shutil
import sys

from attrs import Factory, frozen

from perch_lsp.wire import Json

_BUG = "    goods -= percent_off\n"
_FIX = "    goods -= goods * percent_off // 100\n"
_GOODS = "    goods = subtotal(items)\n"
_DOCSTRINGS = {
    "def subtotal(": '    """Add up the pairs of a price and a quantity."""',
    "def total(": (
        '    """Return what the customer pays, in cents.\n\n'
        "    The discount applies to the goods alone. Shipping is free if they\n"
        '    still come to FREE_SHIPPING_FROM after it.\n    """'
    ),
}
_MORE = "Send `more` to see rewind and learning."
_LESSON = "Rejected a debug print, saying: "


class Place(enum.Enum):
    TERMINAL = enum.auto()
    NEOVIM = enum.auto()
    VSCODE = enum.auto()


_UNDO = {Place.NEOVIM: "`u`", Place.VSCODE: "Undo"}
_INLINE = {
    Place.NEOVIM: "run `:Perch edit`",
    Place.VSCODE: "press Ctrl+Alt+E (Ctrl+Cmd+E on a Mac)",
}


@frozen
class TourLine:
    text: str
    calls: list[tuple[str, Json]] = Factory(list)


def next_line(request: str, results: list[str], place: Place, notes: str) -> TourLine:
    """Return the next reply, given this turn's tool results and all Perch's notes to the model."""
    how = "**Perch: Enter a Key**" if place is Place.VSCODE else "`perch-lsp login`"
    real = f"For a real model, leave and run {how}."
    if re.search(r"^Review .*, in \d+ files?:$", request, re.MULTILINE):
        return TourLine(
            f"My script can't review. A real model marks each finding at its line. {real}"
        )
    if "The changes:\n===" in request:
        return TourLine("Take the discount as a percentage")
    is_second = re.search(r"\bmore\b", request, re.IGNORECASE)
    line = _rewind_and_learn(results, notes, real) if is_second else _fix(results, place, real)
    return line or TourLine(
        "A real model would take that into account, but my script ends here. "
        f"Send any message to start again. {real}"
    )


def lesson(evidence: str, results: list[str]) -> TourLine:
    """Return the reply to a request for lessons, which saves the user's reason for a rejection."""
    reason = re.search(r"^Correction: .*cart\.py.*\nUser: (.+)", evidence, re.MULTILINE)
    if results or not reason or "print(" not in evidence:
        return TourLine("That is all.")
    memory = {"file": "USER.md", "text": _LESSON + reason[1], "quote": reason[1]}
    return TourLine("", [("save_memory", memory)])


def inline_edit(request: str) -> TourLine:
    """Return the reply to an inline edit, which documents the function at the selection."""
    file, _, rest = request.rpartition("\n</file>\n")
    lines = file.partition('<file path="cart.py">\n')[2].split("\n")
    where = re.search(r"lines? (?:\d+-)?(\d+)", rest)
    above = [line for line in lines[: int(where[1]) if where else 0] if line.startswith("def ")]
    undocumented = [
        line
        for line, below in itertools.pairwise(lines)
        if line.startswith(tuple(_DOCSTRINGS)) and '"""' not in below
    ]
    if not undocumented:
        return TourLine(
            "My script only documents the functions in cart.py. A real model would do as you say."
        )
    chosen = next((line for line in above[-1:] if line in undocumented), undocumented[0])
    docstring = next(text for start, text in _DOCSTRINGS.items() if chosen.startswith(start))
    edit = {"path": "cart.py", "old_text": chosen, "new_text": f"{chosen}\n{docstring}"}
    return TourLine("", [("editLocalFile", edit)])


def _python() -> str:
    """Return the command for the machine's Python, or for Perch's own if there is none."""
    name = next(filter(shutil.which, ["python3", "python"]), sys.executable)
    return f"{shlex.quote(name)} -B"


def _rewind_and_learn(results: list[str], notes: str, real: str) -> TourLine | None:
    if not results:
        known = re.search(f"{_LESSON}.*", notes)
        recalled = f"My memory now says: *{known[0]}* A real model would heed it. " if known else ""
        steps = ["Write prices.txt with a command.", "Add a debug print to cart.py."]
        return TourLine(
            f"{recalled}Next I do two things that you may not want.",
            [("propose_plan", {"title": "Leave a mess", "steps": steps})],
        )
    last = results[-1]
    if len(results) == 1 and "approved" in last:
        command = f"{_python()} -c 'import cart; print(cart.SHIPPING)' > prices.txt"
        return TourLine("First a command that writes a file.", [("bash", {"command": command})])
    if len(results) == 2 and "Exit code 0" in last:
        edit = {"path": "cart.py", "old_text": _GOODS, "new_text": f"{_GOODS}    print(goods)\n"}
        return TourLine(
            "**Reject this edit, and say why**: for instance, *no debug prints, please*.",
            [("editLocalFile", edit)],
        )
    if len(results) == 3:
        learned = (
            "In a moment a notice shows what I learned from that, with a way to undo it. "
            "`/timelearn` lists it too. "
        )
        return TourLine(
            f"{learned if 'They said:' in last else ''}Then send `/rewind`: `prices.txt` goes "
            f"too, though a command made it.\n\n{real}"
        )
    return None


def _fix(results: list[str], place: Place, real: str) -> TourLine | None:
    in_editor = place in _UNDO
    if not results:
        return TourLine(
            "**This is a demo: my replies are scripted**, whatever you write. The tools, prompts "
            "and edits are real. First I read the code.",
            [("readLocalFile", {"path": "cart.py"}), ("grep", {"pattern": "percent_off"})],
        )
    last = results[-1]
    if len(results) == 2:
        if _BUG.strip() not in results[0]:
            return TourLine(f"The bug that my script knows is gone from `cart.py`. {_MORE} {real}")
        typing = " Try this first: type a comment at the top of `cart.py`, and don't save."
        steps = ["In cart.py, take the discount as a percentage of the goods.", "Run the tests."]
        return TourLine(
            "`total` takes `percent_off` off as cents. In plan mode I can write nothing until "
            f"you approve.{typing if in_editor else ''}",
            [("propose_plan", {"title": "Make the discount a percentage", "steps": steps})],
        )
    if len(results) == 3 and "approved" in last:
        edit = {"path": "cart.py", "old_text": _BUG, "new_text": _FIX}
        return TourLine("Now the edit.", [("editLocalFile", edit)])
    if len(results) == 4 and last.startswith("Edited"):
        return TourLine("And the check.", [("bash", {"command": f"{_python()} -m unittest"})])
    if len(results) == 5 and "Exit code 0" in last:
        undo = f" In `cart.py`, {_UNDO.get(place)} now takes back my edit and keeps your typing."
        fixed = "Fixed: the discount is a percentage, and the tests pass."
        inline = (
            f"**Try an inline edit**: select `total`, {_INLINE.get(place)}, and say *document it*."
        )
        tips = f"{undo}\n\n{inline}" if in_editor else ""
        return TourLine(f"{fixed}{tips}\n\n{_MORE} {real}")
    return None
