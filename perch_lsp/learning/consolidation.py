"""Has a model reread an agent's lessons, to merge duplicates and drop stale ones."""

import datetime

from perch_lsp.agent import tokens
from perch_lsp.errors import PerchError
from perch_lsp.learning import locks, tools
from perch_lsp.learning.draft import Draft
from perch_lsp.learning.learner import Learner, LearningOutcome, Resources, cost
from perch_lsp.learning.ledger import Ledger
from perch_lsp.learning.lesson_files import skill_text
from perch_lsp.learning.lessons import StoredLesson, removed
from perch_lsp.learning.timelearn import CONSOLIDATION, described
from perch_lsp.models import ContextOverflow, Job, Model, Needs, NoModel
from perch_lsp.settings import ROOST, Settings
from perch_lsp.workspace.text import count

_MAX_STEPS = 40


async def consolidate(resources: Resources, settings: Settings, agent: str, model_name: str) -> str:
    """Consolidate, and return a report. If it raises, nothing has changed."""
    ledger, outcome = Ledger(resources.home, resources.database, agent), LearningOutcome()
    nothing = f"{agent} has learned nothing yet, so there is nothing to consolidate."
    if not resources.home.agent_folder(agent).exists():
        return nothing
    async with locks.held(resources.home, f"learning-{agent}"):
        stored, problems = await ledger.read()
        if problems:
            raise PerchError(" ".join(problems))
        draft = Draft(agent, stored, resources.secrets(settings), ())
        if not (total := len(draft.lessons)):
            return nothing
        draft.taken = await resources.taken_skill_names(agent)
        model = await _model(resources, ledger, settings, model_name)
        learner = Learner(CONSOLIDATION, model, outcome)
        title = f"{agent} consolidates what it has learned"
        async with learner.traced(resources.database, agent, "", title):
            await _reread(learner, draft, model.name)
            if draft.changes:
                pass_id = await ledger.apply(CONSOLIDATION, "consolidation", draft.changes)
    merged = len(removed([change for change in draft.changes if change.after]))
    dropped = len(removed(draft.changes)) - merged
    spent = f" ({cost(outcome.usage)})" if outcome.usage else ""
    head = (
        f"Consolidated {count(total, 'lesson')} of {agent}: {total - merged - dropped} kept, "
        f"{merged} merged, {dropped} dropped{spent}."
    )
    tail = [f"To take this back, undo {pass_id}."] if draft.changes else []
    return "\n".join([head, *described(draft.changes), *tail])


async def _model(resources: Resources, ledger: Ledger, settings: Settings, name: str) -> Model:
    """Choose the model. What a local chat taught goes to a hosted one only if the user names it."""
    local_only = name == ROOST and await ledger.store.any_from_a_local_chat(ledger.agent)
    try:
        needs = Needs(Job.LEARNING, local_only=local_only)
        return await resources.models.resolve(name, settings, needs)
    except NoModel:
        if not local_only:
            raise
        raise NoModel(
            f"{ledger.agent} has learned from a chat on a local model, and none answers now. "
            "Start its server, or to consolidate on a hosted model, name one in learning_model."
        ) from None


async def _reread(learner: Learner, draft: Draft, model_name: str) -> None:
    # Sort like with like, since only lessons that are read in the same part can be merged.
    unread = sorted(draft.lessons, key=lambda one: (one.kind, one.project or ""))
    while unread:
        rows, left, before = list[str](), learner.room, list(draft.changes)
        for row in (_row(lesson, learner.room // 2) for lesson in unread):
            if (left := left - tokens.of_text(row) - 1) < 0 and rows:
                break
            rows.append(row)
        learned = draft.secrets.redact("\n".join(rows))
        task = f"Today is {datetime.date.today()}.\n<learned>\n{learned}\n</learned>"
        try:
            if not await learner.work(task, draft, _MAX_STEPS):
                raise PerchError(
                    f"{model_name} didn't finish the consolidation, so nothing was changed. "
                    "Try again, or set another learning_model."
                )
        except ContextOverflow as error:
            learner.shrink(error, task)
            draft.changes = before
            continue
        standing = set(draft.lessons)
        unread = [lesson for lesson in unread[len(rows) :] if lesson in standing]


def _row(lesson: StoredLesson, max_tokens: int) -> str:
    head = tools.listed([lesson], with_projects=True)
    if lesson.kind == "memory":
        return head
    if tokens.of_text(text := skill_text(lesson)) > max_tokens:
        return f"{head}\n(Too long to show; load_skill gives it.)"
    return f"{head}\n<skill>\n{text.strip()}\n</skill>"
