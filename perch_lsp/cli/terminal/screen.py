"""Chat items and prompts, drawn on a terminal. Answers go to standard output, the rest to error."""

import textwrap

from rich.console import Console
from rich.text import Text

from perch_lsp.cli.escapes import visible
from perch_lsp.cli.piping import silence
from perch_lsp.cli.terminal.markdown import Markdown, finished
from perch_lsp.types.approvals import PermissionPrompt, PlanPrompt, Prompt
from perch_lsp.types.items import AnyItem, MessageItem, Update, UserItem
from perch_lsp.wire import Json
from perch_lsp.workspace.text import count, dollars, one_line

_OUTPUT_LINES = 8
_DIFF_LINES = 40
_LIVE_LINES, _LIVE_OUTPUT_LINES = 10, 4
_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red"), "rejected": ("⊘", "yellow")}
_TODO_MARKS = {"pending": "☐", "in_progress": "▸", "done": "☑"}
_NOTICE_STYLES = {"info": "", "warning": "yellow", "error": "red"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """As after `| head`. The turn goes on, where rich would exit."""
        self.quiet = True
        silence(self.file)


class Screen:
    def __init__(self, *, live: bool = False) -> None:
        """`live`: the caller keeps `unfinished` in view."""
        self._live = live
        # Without a file, each console looks its stream up as it prints, which lets the line
        # editor keep its input below the output.
        self._answers = _Console(highlight=False)
        self._progress = _Console(stderr=True, highlight=False, soft_wrap=True)
        self._items: dict[str, Json] = {}
        self._streaming: Json | None = None  # a message that may not be wholly printed
        self._running: dict[str, Json] = {}  # tool calls
        self._previewed: set[str] = set()  # cards whose diff was in a prompt
        self._usage: Json | None = None

    def say(self, text: str, style: str = "") -> None:
        self._progress.print(Text(visible(text), style))

    def tell(self, prose: str, style: str = "") -> None:
        """As `say`, but a terminal's lines break between words."""
        self.say("\n".join(self._wrapped(prose)) if self._progress.is_terminal else prose, style)

    def _wrapped(self, text: str) -> list[str]:
        wrapper = textwrap.TextWrapper(
            self._progress.width - 1, break_long_words=False, break_on_hyphens=False
        )
        return [row for line in visible(text).split("\n") for row in wrapper.wrap(line) or [""]]

    def offer(self, choices: list[str]) -> None:
        row = " · ".join(choices)
        self.tell(row if len(row) < self._progress.width else "\n".join(choices))

    def unfinished(self) -> list[str]:
        """The last rows of what can't be printed yet: a block in mid-stream, and running calls."""
        rows, most = [], max(1, min(_LIVE_LINES, self._progress.height // 2))
        if item := self._streaming:
            rest = item["text"][item.get("printed", 0) :].strip("\n")
            rows = self._wrapped(rest[-most * self._progress.width :]) if rest else []
        for call in self._running.values():
            output = call["text"][-2000:].splitlines()[-_LIVE_OUTPUT_LINES:]
            title = f"… {self._whose(call)}{one_line(call['title'], 200)}"
            rows += [visible(row).expandtabs() for row in (title, *map(_indented, output))]
        return rows[-most:]

    def show(self, update: Update) -> None:
        change = dict(update.item)
        item = self._items.setdefault(change["id"], {})
        if "append" in change:
            change["text"] = item["text"] + change.pop("append")
        is_new = not item
        item.update(change)
        if item.get("parentId") and item["kind"] in ("message", "thinking"):
            return  # a helper's words are for the agent, which gives the answer
        # What helpers and tasks do meanwhile must not break a message in mid-word.
        follows = is_new and not item.get("parentId") and item["kind"] != "userMessage"
        if follows or item["kind"] == "turn" or "contextTokens" in change:
            self._print_message(whole=True)
        match item["kind"]:
            case "usage":
                self._usage = item
            case "message":
                self._streaming = item
                self._print_message(whole=False)
            case "thinking" if is_new:
                self.say("Thinking…", "dim")
            case "toolCall":
                self._print_call(item, change)
            case "task" if "status" in change and not is_new:
                self.say(f"Task {item['taskId']} has ended: {item['status']}.", "dim")
            case "helper" if "status" in change:
                self._print_helper(item)
            case "todos":
                for todo in item["todos"]:
                    self.say(f"  {_TODO_MARKS[todo['status']]} {todo['text']}", "dim")
            case "notice":
                self.tell(self._whose(item) + item["text"], _NOTICE_STYLES[item["level"]])
                for action in item.get("actions") or []:
                    self.say(f"  {action['label']}: {action['text']}", "dim")
            case "turn" if "stopReason" in change:
                self._print_summary(item)

    def recap(self, items: list[AnyItem]) -> None:
        """The end of a resumed chat."""
        for item in items:
            if isinstance(item, UserItem):
                self.say(f"> {item.text}", "bold")
            elif isinstance(item, MessageItem) and not item.parent_id:
                self._print_markdown(item.text)

    def prompt(self, prompt: Prompt) -> None:
        self._print_message(whole=True)
        asker = "" if isinstance(prompt, PlanPrompt) or not prompt.helper else f"{prompt.helper}: "
        if isinstance(prompt, PermissionPrompt):
            self.say(f"? {asker}{prompt.title}", "bold yellow")
            if prompt.command and not prompt.title.endswith(prompt.command):
                self.say(_indented(prompt.command), "bold")
            for file in prompt.files or []:
                self._print_diff(file.diff, None)
            self._previewed |= {i for i, it in self._items.items() if it.get("status") == "waiting"}
            self.tell(f"  {prompt.risk.capitalize()} risk. {prompt.reason}", "dim")
            if prompt.saves:
                self.say(f"  Saves first: {', '.join(prompt.saves)}", "dim")
        elif isinstance(prompt, PlanPrompt):
            self.say(f"? Plan: {prompt.plan.title}", "bold yellow")
            self._print_numbered(prompt.plan.steps)
        else:
            self.tell(f"? {asker}{prompt.question}", "bold yellow")
            self._print_numbered(prompt.options)

    def _print_numbered(self, rows: list[str]) -> None:
        for number, row in enumerate(rows, 1):
            self.tell(f"  {number}. {row}")

    def _print_message(self, *, whole: bool) -> None:
        """Markdown can be drawn only a finished block at a time."""
        if (item := self._streaming) is None:
            return
        printed = item.get("printed", 0)
        rest = item["text"][printed:]
        end = len(rest) if whole else finished(rest)
        item["printed"], self._streaming = printed + end, None if whole else item
        if rest[:end].strip():
            self._print_markdown(rest[:end].rstrip())
            if not whole:
                self._answers.print()

    def _print_markdown(self, text: str) -> None:
        if self._answers.is_terminal:
            self._answers.print(Markdown(visible(text)).without_margins(self._answers))
        else:
            self._answers.out(visible(text))

    def _whose(self, item: Json) -> str:
        helper = self._items.get(item.get("parentId") or "")
        return f"{helper['name']}: " if helper else ""

    def _print_helper(self, item: Json) -> None:
        """When it starts and when it ends. Its calls show what it does in between."""
        status, before = item["status"], item.get("printed")
        if status in ("queued", "waiting", before):
            return
        item["printed"] = status
        if status == "running":
            phase = f" (phase {item['phase']})" if item.get("phase") is not None else ""
            self.say(f"▸ {item['name']}{phase}: {one_line(item['task'], 100)}", "cyan")
            return
        mark, style = _MARKS.get(status, ("■", "yellow"))
        words = one_line(item["text"], 100) if status == "done" else item["text"]
        cost = f" ({dollars(item['costUsd'])})" if item.get("costUsd") else ""
        self.say(f"{mark} {item['name']} {status}{cost}: {words}", style)

    def _print_call(self, item: Json, change: Json) -> None:
        status = change.get("status")
        if item["status"] != "running":
            self._running.pop(item["id"], None)
        elif self._live:
            self._running[item["id"]] = item
        elif item["text"] and not item.get("announced"):
            item["announced"] = True  # it has output and is still going
            self.say(f"… {self._whose(item)}{item['title']}", "dim")
        if status in (None, "running", "waiting"):
            return
        mark, style = _MARKS.get(status, ("■", "yellow"))
        self._progress.print(
            Text.assemble((f"{mark} ", style), visible(self._whose(item) + item["title"]))
        )
        if item.get("diff") and item["id"] not in self._previewed:
            self._print_diff(item["diff"], _DIFF_LINES)
        if item["text"] and (status != "done" or item["tool"] == "bash"):
            lines = item["text"].removesuffix("\n").split("\n")
            earlier = [f"… {count(len(lines) - _OUTPUT_LINES, 'earlier line')}"]
            shown = earlier * (len(lines) > _OUTPUT_LINES) + lines[-_OUTPUT_LINES:]
            self.say(_indented("\n".join(shown)), "dim")
        if item.get("remark"):
            self.say(_indented(item["remark"]), "yellow")

    def _print_diff(self, diff: str, most: int | None) -> None:
        lines = diff.split("\n") if diff else []
        for line in lines[:most]:
            self.say(f"  {line}", _DIFF_STYLES.get(line[:1], ""))
        if most and len(lines) > most:
            self.say(f"  … {count(len(lines) - most, 'more line')}", "dim")

    def _print_summary(self, turn: Json) -> None:
        for file in turn["files"]:
            lines = f" +{file['added']} -{file['removed']}" * bool(file["added"] + file["removed"])
            self.say(f"Changed: {file['path']} ({file['change']}{lines})", "dim")
        for command, code in {c["command"]: c.get("exitCode") for c in turn["checks"]}.items():
            outcome = "stopped" if code is None else f"exit {code}"
            self.say(f"Ran: {command.strip().splitlines()[0][:100]} ({outcome})", "dim")
        # Of an error before any reply, such as a mistyped command, its notice says all.
        plain = turn["stopReason"] == "done" or (turn["stopReason"] == "error" and not self._usage)
        facts = [] if plain else [f"Ended: {turn['stopReason']}"]
        facts += _usage_facts(self._usage) if self._usage else []
        if facts:
            self.tell(" · ".join(facts), "dim")
        self._previewed, self._usage = set(), None


def _usage_facts(usage: Json) -> list[str]:
    facts, taken = [usage["model"]], usage["inputTokens"]
    if taken:  # some servers don't count
        cached = f" ({usage['cachedTokens'] / taken:.0%} cached)" * bool(usage["cachedTokens"])
        facts.append(f"{taken:,} tokens in{cached}, {usage['outputTokens']:,} out")
    if usage.get("contextTokens") and usage.get("contextLimit"):
        facts.append(f"context {usage['contextTokens'] / usage['contextLimit']:.0%}")
    elif usage.get("contextTokens"):
        facts.append(f"context {usage['contextTokens']:,} tokens")
    if cost := usage.get("costUsd"):
        whole = usage.get("chatCostUsd") or cost
        facts.append(dollars(cost) + f" (chat {dollars(whole)})" * (whole > cost))
    elif cost is None:
        facts.append("price unknown")
    return facts


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.split("\n"))
