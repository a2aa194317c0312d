"""Fires the events around a tool call, and turns their outcomes into advice for the gate."""

import json
from collections.abc import Callable

from anyio import to_thread
from attrs import evolve, frozen

from perch_lsp.agent.calls.advice import Advice
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.user_hooks.events import Events
from perch_lsp.agent.user_hooks.outcome import Outcome, combined
from perch_lsp.agent.user_hooks.tool_inputs import ToolUse, tool_uses
from perch_lsp.permissions.rating import rate
from perch_lsp.permissions.rules import RuleSet
from perch_lsp.settings.hooks import HookEvent, UserHook
from perch_lsp.setups.hook_files import matches
from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.changes import Intent
from perch_lsp.types.messages import ToolCall
from perch_lsp.wire import Json
from perch_lsp.workspace.roots import Roots

_READERS = ("Read", "Grep", "Glob", "LS")
# Perch's own arguments, which a hook isn't shown and so can't keep in a new input.
_KEPT = ("cwd", "sandbox", "terminal", "wake")


@frozen
class ToolEvents:
    _events: Events
    _roots: Callable[[], Roots]
    _reporter: Reporter
    _remind: Callable[[str], None]

    async def before_call(self, call_id: str, tool: Tool, intent: Intent) -> Advice:
        return await self._advice(HookEvent.BEFORE_TOOL, call_id, tool, intent)

    async def before_prompt(self, call_id: str, tool: Tool, intent: Intent) -> Advice:
        return await self._advice(HookEvent.PERMISSION, call_id, tool, intent)

    def on_prompt(self, title: str) -> None:
        self._events.notify("permission_prompt", f"Perch needs your permission: {title}")

    async def after_call(self, call_id: str, tool: Tool, intent: Intent, result: Result) -> Result:
        def more(use: ToolUse) -> Json:
            return (
                {"error": result.text} if result.failed else {"tool_response": use.response(result)}
            )

        event = HookEvent.TOOL_FAILED if result.failed else HookEvent.AFTER_TOOL
        outcome = await self._fire(event, call_id, tool, intent, more)
        text = result.text if outcome.new_output is None else _as_text(outcome.new_output)
        notes = (
            f"A {event} hook says: {note}" for note in [outcome.blocked, *outcome.context] if note
        )
        ends_turn = result.ends_turn or self._stops(outcome)
        return evolve(result, text="\n".join([text, *notes]), ends_turn=ends_turn)

    async def _advice(self, event: HookEvent, call_id: str, tool: Tool, intent: Intent) -> Advice:
        outcome = await self._fire(event, call_id, tool, intent, lambda _: {})
        for text in outcome.context:
            self._remind(f"A {event} hook says: {text}")
        if self._stops(outcome):
            text = "Not run: a hook stopped the turn."
            return Advice(refusal=Result(text, failed=True, rejected=True, ends_turn=True))
        if outcome.blocked:
            return Advice(refusal=Result(f"Blocked by a hook: {outcome.blocked}", failed=True))
        advice = Advice(allows=outcome.allows, asks=outcome.asks)
        if outcome.new_input is None or (event is HookEvent.PERMISSION and not outcome.allows):
            return advice
        use, *others = tool_uses(tool, intent)
        if outcome.new_input == use.input and not others:
            return advice
        if others or not use.is_whole_call:
            text = f"Not run: a hook wants other input, which {tool.name} can't take: "
            return Advice(refusal=Result(text + json.dumps(outcome.new_input), failed=True))
        kept = {name: getattr(tool, name) for name in _KEPT if hasattr(tool, name)}
        arguments = json.dumps(kept | outcome.new_input)
        return evolve(advice, new_call=ToolCall(call_id, use.name, arguments))

    def _stops(self, outcome: Outcome) -> bool:
        if outcome.stop:
            self._reporter.notice(f"A hook has stopped the turn: {outcome.stop}", "warning")
        return outcome.stop is not None

    async def _fire(
        self,
        event: HookEvent,
        call_id: str,
        tool: Tool,
        intent: Intent,
        more: Callable[[ToolUse], Json],
    ) -> Outcome:
        if not (hooks := self._events.listening(event)):
            return Outcome()
        uses = tool_uses(tool, intent)
        if len(uses) == 1 or event not in (HookEvent.BEFORE_TOOL, HookEvent.PERMISSION):
            return await self._fire_for(hooks, uses, call_id, tool, intent, more)
        # One at a time, since an allow counts only if every file of a patch gets it.
        each = [await self._fire_for(hooks, [use], call_id, tool, intent, more) for use in uses]
        return evolve(combined(each), allows=all(one.allows for one in each))

    async def _fire_for(
        self,
        hooks: list[UserHook],
        uses: list[ToolUse],
        call_id: str,
        tool: Tool,
        intent: Intent,
        more: Callable[[ToolUse], Json],
    ) -> Outcome:
        def inputs(hook: UserHook) -> list[Json]:
            seen = (use.for_codex() if hook.source.is_codex else use for use in uses)
            return [
                {
                    "tool_name": use.name,
                    "tool_input": use.input,
                    "tool_use_id": call_id,
                    **more(use),
                }
                for use in seen
                if matches(hook.matcher, use.name, *use.other_names)
                and self._meets(hook, tool, intent, use)
            ]

        found = await to_thread.run_sync(lambda: {hook: inputs(hook) for hook in hooks})
        saves = hooks[0].event is HookEvent.AFTER_TOOL and bool(intent.changes)
        return await self._events.fire_each(hooks, found.__getitem__, saves=saves)

    def _meets(self, hook: UserHook, tool: Tool, intent: Intent, use: ToolUse) -> bool:
        """Whether the call meets the hook's `if`, which is a permission rule."""
        if hook.conditions is None:
            return True
        rules, roots = RuleSet(ask=hook.conditions), self._roots()
        kinds = {rule.tool for rule in rules.ask}
        if ("read" in kinds and use.name not in _READERS) or ("edit" in kinds and not use.change):
            return False
        if "command" in kinds and use.name != "Bash":
            return False
        if intent.remote:
            return rules.match_remote(tool.name, intent.remote) is not None
        if use.name == "Bash":
            intent = Intent(command=use.input["command"], folder=intent.folder)
        elif use.change:
            intent = Intent(changes=[use.change])
        rating = rate(intent, roots)
        return (
            rules.match(tool.name, rating.verdict, rating.reads, rating.writes, roots, intent)
            is not None
        )


def _as_text(output: object) -> str:
    if isinstance(output, dict) and isinstance(output.get("stdout"), str):
        return f"{output['stdout']}\n{output.get('stderr') or ''}".rstrip()
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
