"""Prints chat items and prompts: answers to standard output, and the rest to standard error."""

import collections
import itertools
import textwrap

from attrs import Factory, define
from rich.console import Console
from rich.text import Text

from perch_lsp.cli.escapes import visible
from perch_lsp.cli.piping import silence
from perch_lsp.cli.terminal import summary
from perch_lsp.cli.terminal.answers import numbered_ids
from perch_lsp.cli.terminal.blocks import finished
from perch_lsp.types.approvals import FilePreview, PermissionPrompt, PlanPrompt, Prompt
from perch_lsp.types.changes import ToolKind
from perch_lsp.types.items import (
    AnyItem,
    FindingItem,
    MessageItem,
    NoticeItem,
    PlanItem,
    StopReason,
    SubagentItem,
    TaskItem,
    ThinkingItem,
    TodosItem,
    ToolCallItem,
    TurnItem,
    UsageItem,
    UserItem,
    describe_status,
)
from perch_lsp.types.updates import ItemAdded, ItemReducer, TextAppended, Update
from perch_lsp.workspace.text import count, dollars, one_line, split_lines

_OUTPUT_LINES = 8
_DIFF_LINES = 40
_STORED = ""  # in place of a chat's id, for the items of a recap
_LIVE_LINES, _LIVE_OUTPUT_LINES = 10, 4
_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red"), "rejected": ("⊘", "yellow")}
_TODO_MARKS = {"pending": "☐", "in_progress": "▸", "done": "☑"}
_NOTICE_STYLES = {"info": "", "warning": "yellow", "error": "red"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "=": "bold"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Stop printing, as after `| head`, and let the turn go on. Rich would exit."""
        self.quiet = True
        silence(self.file)


@define
class _Printed:
    """What has been printed of one chat's current turn, by item id."""

    characters: dict[str, int] = Factory(dict)  # of each message
    started: set[str] = Factory(set)  # the calls and subagents whose start was announced
    notices: dict[str, list[str]] = Factory(dict)  # the rows of each
    prompt: PermissionPrompt | None = None  # the last that showed changes


class Screen:
    def __init__(self, *, live: bool = False) -> None:
        """With `live`, the caller displays `unfinished()`, so running calls aren't announced."""
        self._live = live
        self.has_unanswered = False  # a prompt came that nobody could answer
        # Without a file, each console looks its stream up as it prints, which lets the line
        # editor keep its input below the output.
        self._answers = _Console(highlight=False)
        self._progress = _Console(stderr=True, highlight=False, soft_wrap=True)
        self._items = ItemReducer()
        self._printed: dict[str, _Printed] = collections.defaultdict(_Printed)  # by chat
        self._streaming: tuple[str, MessageItem] | None = None  # a chat and its unfinished message
        self._running: dict[tuple[str, str], ToolCallItem] = {}  # by chat and id

    @property
    def width(self) -> int:
        return self._progress.width

    def ring(self) -> None:
        self.send_control("\a")

    def send_control(self, sequence: str) -> None:
        """Send the terminal a sequence of Perch's own, which takes no room on the screen."""
        if self._progress.is_terminal:
            self._progress.file.write(sequence)
            self._progress.file.flush()

    def print(self, text: str, style: str = "") -> None:
        self._progress.print(Text(visible(text), style))

    def print_wrapped(self, prose: str, style: str = "") -> None:
        """Print text, and on a terminal wrap its lines between words."""
        self.print("\n".join(self._wrapped(prose)) if self._progress.is_terminal else prose, style)

    def print_facts(self, line: str) -> None:
        """Print facts that " · " joins, and on a terminal wrap only between them."""
        rows: list[str] = []
        for fact in line.split(" · "):
            if rows and (not self._progress.is_terminal or len(rows[-1] + fact) + 3 < self.width):
                rows[-1] += f" · {fact}"
            else:
                rows.append(fact)
        self.print_wrapped("\n".join(rows), "dim")

    def _wrapped(self, text: str) -> list[str]:
        wrapper = textwrap.TextWrapper(
            self._progress.width - 1, break_long_words=False, break_on_hyphens=False
        )
        return [row for line in visible(text).split("\n") for row in wrapper.wrap(line) or [""]]

    def print_choices(self, choices: list[str]) -> None:
        """Print the choices on one row if they fit, and otherwise one to a row."""
        row = " · ".join(choices)
        self.print_wrapped(row if len(row) < self._progress.width else "\n".join(choices))

    def unfinished(self) -> list[str]:
        """Return the last rows of what can't be printed yet: a partial block, and running calls."""
        rows, most = [], max(1, min(_LIVE_LINES, self._progress.height // 2))
        if self._streaming and (rest := self._unprinted(*self._streaming).strip("\n")):
            rows = self._wrapped(rest[-most * self._progress.width :])
        for (chat, _), call in self._running.items():
            output = call.text[-2000:].splitlines()[-_LIVE_OUTPUT_LINES:]
            title = f"… {self._prefix(chat, call)}{one_line(call.title, 200)}"
            rows += [visible(row).expandtabs() for row in (title, *map(_indented, output))]
        return rows[-most:]

    def show(self, update: Update) -> None:
        chat, item = update.chat_id, self._items.apply(update)
        if item is None or (item.parent_id and isinstance(item, MessageItem | ThinkingItem)):
            return  # a subagent's messages are for the main agent, which gives the answer
        is_new = isinstance(update, ItemAdded)
        # Updates from subagents and tasks must not break a streaming message in mid-word.
        follows_message = is_new and not item.parent_id and not isinstance(item, UserItem)
        if follows_message or isinstance(item, TurnItem) or update.sets("context_tokens"):
            self._print_message(whole=True)
        match item:
            case MessageItem():
                self._streaming = chat, item
                self._print_message(whole=False)
            case ThinkingItem() if is_new:
                self.print("Thinking…", "dim")
            case ToolCallItem():
                self._track_call(chat, item)
                if update.sets("status") and item.status not in ("running", "waiting"):
                    self._print_result(chat, item)
            case TaskItem() if update.sets("status") and not is_new:
                self.print(f"Task {item.task_id} has ended: {self._status(item)}.", "dim")
                self._print_effects(item.diff, item.remark)
            case TaskItem() if item.addresses and update.sets("addresses"):
                self.print(f"Task {item.task_id} is at {' and '.join(item.addresses)}")
            case SubagentItem() if update.sets("status"):
                self._print_subagent(chat, item)
            case FindingItem() if is_new:
                self._print_finding(item)
            case TodosItem():
                self._print_todos(item)
            case NoticeItem():
                self._print_notice(chat, item)
            case TurnItem() if update.sets("stop_reason"):
                self._print_summary(item, self._items.usage(chat, item.id))
                self._items.forget(chat)
                self._printed.pop(chat, None)

    def show_notices(self, update: Update) -> None:
        """Print only notices and findings, and keep them off standard output."""
        item = None if isinstance(update, TextAppended) else update.item
        if isinstance(item, NoticeItem):
            self._print_notice(update.chat_id, item)
        elif isinstance(item, FindingItem) and isinstance(update, ItemAdded):
            self.print(_finding_line(item))

    def recap(self, items: list[AnyItem]) -> None:
        """Print the last items of a resumed chat, with each turn's summary at its end."""
        for _, group in itertools.groupby(items, lambda item: item.turn_id):
            own = [item for item in group if not item.parent_id]
            for item in own:
                self._print_stored(item)
            usage = next((item for item in own if isinstance(item, UsageItem)), None)
            for turn in (item for item in own if isinstance(item, TurnItem) and item.stop_reason):
                self._print_summary(turn, usage)
        self._printed.pop(_STORED, None)

    def _print_stored(self, item: AnyItem) -> None:
        match item:
            case UserItem():
                self.print(f"> {item.text}", "bold")
            case MessageItem():
                self.print_answer(item.text)
            case ToolCallItem():
                self._print_result(_STORED, item)
            case SubagentItem():
                self._print_subagent(_STORED, item)
            case TaskItem():
                self.print(f"Task {item.task_id}, {self._status(item)}: {item.command}", "dim")
            case PlanItem():
                self.print(f"Plan, {self._status(item)}: {item.title}", "bold")
                self._print_numbered(item.steps)
            case FindingItem() if item.closed:
                self.print(f"{_finding_line(item)} ({item.closed})", "dim")
            case FindingItem():
                self._print_finding(item)
            case TodosItem():
                self._print_todos(item)
            case NoticeItem():
                self._print_notice(_STORED, item)

    def _status(self, item: TaskItem | SubagentItem | PlanItem) -> str | None:
        """Word a status as the editors do. Scripts may read `run`, so that keeps the protocol's."""
        return describe_status(item) if self._live else item.status

    def _print_todos(self, item: TodosItem) -> None:
        for todo in item.todos:
            self.print(f"  {_TODO_MARKS[todo.status]} {todo.text}", "dim")

    def _print_notice(self, chat: str, notice: NoticeItem) -> None:
        """Print a notice, or of one that has changed, the rows that are new."""
        printed, rows = self._printed[chat].notices, notice.text.split("\n")
        earlier, printed[notice.id] = printed.get(notice.id), rows
        if new := [row for row in rows if row not in (earlier or [])]:
            text = self._prefix(chat, notice) + "\n".join(new)
            self.print_wrapped(text, _NOTICE_STYLES[notice.level])
            for action in notice.actions or []:
                how = "send " if self._live else ""
                self.print(f"  {action.label}: {how}{action.text}", "dim")

    def prompt(self, prompt: Prompt) -> None:
        self._print_message(whole=True)
        asker = "" if isinstance(prompt, PlanPrompt) or not prompt.helper else f"{prompt.helper}: "
        if isinstance(prompt, PermissionPrompt):
            self.print(f"? {asker}{prompt.title}", "bold yellow")
            if prompt.command and not prompt.title.endswith(prompt.command):
                self.print(_indented(prompt.command), "bold")
            numbers = numbered_ids(prompt)
            for file in prompt.files or []:
                self._print_proposed(file, numbers, prompt.title)
                self._printed[prompt.chat_id].prompt = prompt
            self.print_wrapped(f"  {prompt.risk.capitalize()} risk. {prompt.reason}", "dim")
            if prompt.saves:
                self.print(f"  Saves first: {', '.join(prompt.saves)}", "dim")
        elif isinstance(prompt, PlanPrompt):
            self.print(f"? Plan: {prompt.plan.title}", "bold yellow")
            self._print_numbered(prompt.plan.steps)
        else:
            self.print_wrapped(f"? {asker}{prompt.question}", "bold yellow")
            self._print_numbered(prompt.options)

    def _print_proposed(self, file: FilePreview, numbers: dict[str, int], title: str) -> None:
        """Print a file of a prompt in full, with each hunk's number beside its first line."""
        width = len(str(len(numbers))) + 3 if numbers else 0
        heading = f"{file.change.capitalize()} {file.path}"
        heading += f" to {file.destination}" if file.destination else ""

        def print_row(key: str | None, text: str, style: str) -> None:
            label = f"[{numbers[key]}]" if key and numbers else ""
            row = Text.assemble((f"  {label:<{width}}", "bold yellow"), (visible(text), style))
            self._progress.print(row)

        if numbers or file.path not in title:
            print_row(file.file_id, heading, "bold")
        # The id of each hunk, at the index of its first line among the added and removed ones.
        sizes = (len(split_lines(h.old_text)) + len(split_lines(h.new_text)) for h in file.hunks)
        starts = itertools.accumulate(sizes, initial=0)
        ids, changed = dict(zip(starts, (hunk.hunk_id for hunk in file.hunks), strict=False)), 0
        for line in file.diff.split("\n") if file.diff else []:
            is_changed = line[:1] in ("+", "-")
            print_row(ids.get(changed) if is_changed else None, line, _diff_style(line))
            changed += is_changed

    def _print_numbered(self, rows: list[str]) -> None:
        for number, row in enumerate(rows, 1):
            self.print_wrapped(f"  {number}. {row}")

    def _unprinted(self, chat: str, message: MessageItem) -> str:
        return message.text[self._printed[chat].characters.get(message.id, 0) :]

    def _print_message(self, *, whole: bool) -> None:
        """Print the rest of the streaming message, or only its finished Markdown blocks."""
        if self._streaming is None:
            return
        chat, message = self._streaming
        rest, printed = self._unprinted(chat, message), self._printed[chat].characters
        end = len(rest) if whole else finished(rest)
        printed[message.id] = printed.get(message.id, 0) + end
        if whole:
            self._streaming = None
        if rest[:end].strip():
            self.print_answer(rest[:end].rstrip())
            if not whole:
                self._answers.print()

    def print_answer(self, text: str) -> None:
        if self._answers.is_terminal:
            from perch_lsp.cli.terminal.markdown import Markdown  # slow, and a pipe needs none

            self._answers.print(Markdown(visible(text)).without_margins(self._answers))
        else:
            self._answers.out(visible(text))

    def _prefix(self, chat: str, item: AnyItem) -> str:
        name = self._items.subagent_name(chat, item)
        return f"{name}: " if name else ""

    def _print_finding(self, item: FindingItem) -> None:
        """Print one line to standard output, as a compiler would, and the fix to standard error."""
        self._answers.out(visible(_finding_line(item)))
        self._print_effects(item.diff, None)

    def _print_subagent(self, chat: str, item: SubagentItem) -> None:
        """Print a subagent's start or its end. Its calls show what it does in between."""
        started = self._printed[chat].started
        if item.status == "running" and item.id not in started:
            started.add(item.id)
            phase = f" (phase {item.phase})" if item.phase is not None else ""
            self.print(f"▸ {item.name}{phase}: {one_line(item.task, 100)}", "cyan")
        elif item.status not in ("queued", "running", "waiting"):
            mark, style = _MARKS.get(item.status, ("■", "yellow"))
            report = one_line(item.text, 100) if item.status == "done" else item.text
            cost = f" ({dollars(item.cost_usd)})" if item.cost_usd else ""
            self.print(f"{mark} {item.name} {self._status(item)}{cost}: {report}", style)

    def _track_call(self, chat: str, call: ToolCallItem) -> None:
        """Keep a running call in the live view. Without one, announce it once it has output."""
        if call.status != "running":
            self._running.pop((chat, call.id), None)
        elif self._live:
            self._running[chat, call.id] = call
        elif call.text and call.id not in self._printed[chat].started:
            self._printed[chat].started.add(call.id)
            self.print(f"… {self._prefix(chat, call)}{call.title}", "dim")

    def _print_result(self, chat: str, call: ToolCallItem) -> None:
        mark, style = _MARKS.get(call.status, ("■", "yellow"))
        title = visible(self._prefix(chat, call) + call.title)
        self._progress.print(Text.assemble((f"{mark} ", style), title))
        prompt, is_command = self._printed[chat].prompt, call.tool_kind is ToolKind.SHELL
        if call.diff and not is_command and not (prompt and prompt.has_shown(call.diff)):
            self._print_diff(call.diff)
        if call.text and (call.status != "done" or is_command or call.tool_kind is ToolKind.CODE):
            lines = call.text.removesuffix("\n").split("\n")
            if (hidden := len(lines) - _OUTPUT_LINES) > 0:
                lines = [f"… {count(hidden, 'earlier line')}", *lines[hidden:]]
            self.print(_indented("\n".join(lines)), "dim")
        self._print_effects(call.diff if is_command else None, call.remark)

    def _print_effects(self, diff: str | None, remark: str | None) -> None:
        if diff:
            self._print_diff(diff)
        if remark:
            self.print(_indented(remark), "yellow")

    def _print_diff(self, diff: str) -> None:
        lines = diff.split("\n")
        for line in lines[:_DIFF_LINES]:
            self.print(f"  {line}", _diff_style(line))
        if len(lines) > _DIFF_LINES:
            self.print(f"  … {count(len(lines) - _DIFF_LINES, 'more line')}", "dim")

    def _print_summary(self, turn: TurnItem, usage: UsageItem | None) -> None:
        for row in summary.work_rows(turn):
            self.print(row, "dim")
        # After a slash command, or an error before any reply, the notice is enough.
        if usage or turn.stop_reason not in (StopReason.DONE, StopReason.ERROR):
            facts = [self._ending(turn), *(summary.usage_facts(usage) if usage else [])]
            self.print_facts(" · ".join(filter(None, facts)))

    def _ending(self, turn: TurnItem) -> str | None:
        if self._live:
            return describe_status(turn)
        if turn.stop_reason is StopReason.REJECTED and self.has_unanswered:
            return "Ended: nobody could answer"
        # Scripts may read this output, so it has the protocol's values and not `status_text`.
        return None if turn.stop_reason is StopReason.DONE else f"Ended: {turn.stop_reason}"


def _finding_line(item: FindingItem) -> str:
    text = " ".join(item.text.split())
    return f"{item.path}:{item.line}: {item.severity}: {text} [{item.number}]"


def _diff_style(line: str) -> str:
    return _DIFF_STYLES.get(line[:1], "")


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.split("\n"))
