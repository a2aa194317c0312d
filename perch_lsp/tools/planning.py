"""Tools that show the user a plan or todos, or ask a question."""

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, argument, template
from perch_lsp.types.approvals import Plan
from perch_lsp.types.changes import Intent
from perch_lsp.types.items import Todo, TodoStatus


@frozen
class ProposePlan(Tool):
    """Show the user a plan and wait for their decision. Look at the code first. Once it is
    approved, carry it out.
    """

    name = "propose_plan"
    for_subagents = False
    essential = True
    has_card = False

    title: str = argument("The goal, in a few words.")
    steps: list[str] = argument("One sentence each, naming the files; the last is the check.")

    async def run(self, context: Context, intent: Intent) -> Result:
        if not any(step.strip() for step in self.steps):
            raise PerchError("A plan needs at least one step.")
        return await context.approvals.propose(Plan(self.title, self.steps))


@frozen
class UpdateTodos(Tool):
    """Show your progress on work of three or more steps. Send the whole list each time, with one
    item in_progress.
    """

    name = "update_todos"
    title = "Update the todos"
    for_subagents = False
    has_card = False

    todos: list[Todo]

    async def run(self, context: Context, intent: Intent) -> Result:
        context.approvals.show_todos(self.todos)
        done = sum(todo.status is TodoStatus.DONE for todo in self.todos)
        return Result(f"{done} of {len(self.todos)} done.")


@frozen
class AskUser(Tool):
    """Ask the user one question and wait. Only for a choice that is theirs to make and that the
    code can't settle.
    """

    name = "ask_user"
    title = template("{question}")
    waits_for_user = True

    question: str
    options: list[str] | None = argument("Likely answers; the user may write another.", None)

    async def run(self, context: Context, intent: Intent) -> Result:
        return await context.approvals.question(self.question, self.options or [])
