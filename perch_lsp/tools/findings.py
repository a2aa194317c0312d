"""The tool with which a code review reports a problem."""

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, argument, template
from perch_lsp.types.annotations import Severity
from perch_lsp.types.changes import Intent


@frozen
class ReportFinding(Tool):
    """Report one problem at its line. old_text and new_text are its fix, as for an edit."""

    name = "report_finding"
    title = template("Report a finding at {path}:{line}")
    has_card = False
    essential = True

    path: str
    line: int = argument("From 1.", minimum=1)
    message: str = argument("What goes wrong, and when.")
    severity: Severity = Severity.WARNING
    old_text: str | None = None
    new_text: str | None = None

    async def assess(self, context: Context) -> Intent:
        if not self.message.strip():
            raise PerchError("The message is empty.")
        if bool(self.old_text) != (self.new_text is not None) and (self.old_text or self.new_text):
            raise PerchError("Not recorded. A fix needs both old_text and new_text.")
        return Intent(context.roots.resolve(self.path), shows_text=bool(self.old_text))

    async def run(self, context: Context, intent: Intent) -> Result:
        return Result("Recorded.")  # by the review, which is a hook
