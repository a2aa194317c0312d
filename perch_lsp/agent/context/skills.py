"""Lists the skills for the model, loads them, and has it check its work against them."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from anyio import to_thread

from perch_lsp.agent.context.loader import InstructionLoader
from perch_lsp.agent.context.rules import room_for
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, StopLoop
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.errors import PerchError
from perch_lsp.knowledge import markdown, skill_texts
from perch_lsp.knowledge.embedded_commands import run_embedded
from perch_lsp.knowledge.skills import Skill, command_name
from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.changes import Change, ToolKind
from perch_lsp.types.items import StopReason
from perch_lsp.types.messages import ToolResult

_LISTING_BYTES, _MIN_LISTING_BYTES = 24_000, 1200
_BODY_BYTES, _MIN_BODY_BYTES = 64_000, 6000
# With a skill's name, this is a topic in `sent_context`, so it outlasts a turn that is cut short.
_UNCHECKED = "unchecked:"


def typed_command(name: str, arguments: str) -> str:
    return f"/{name} {arguments}".strip()


class SkillContext(Hook):
    """Serves skills and prompt files to one conversation."""

    def __init__(
        self,
        conversation: Conversation,
        reporter: Reporter,
        role: Role,
        loader: InstructionLoader,
        roots: ChatRoots,
    ) -> None:
        self._conversation, self._reporter, self._role = conversation, reporter, role
        self._loader, self._roots = loader, roots
        self._available: dict[str, Skill] = {}
        self._used: dict[str, Skill] = {}
        self._unchecked: dict[str, Skill] = {}  # used ones whose verification is still to do
        self._has_changed = self._has_checked = False  # since the last skill was loaded
        self._listing: tuple[int | None, str] | None = None  # a window, and the text that fits it
        self._context_resets = conversation.context_resets
        # Each slash command as it was typed, and a function that writes its text in so many bytes.
        self._unsent: list[tuple[str, Callable[[int], Awaitable[str]]]] = []
        self._sent_prompts: list[str] = []
        # Takes a !`command` through the gate. It is set once the loop has one.
        self.run_command: Callable[[str, Sequence[str]], Awaitable[Result]] | None = None

    def set_available(self, skills: dict[str, Skill]) -> None:
        """Take the turn's skills, and resume those that an earlier turn left unchecked."""
        self._available = skills
        for name, skill in skills.items():
            if _UNCHECKED + name in self._conversation.sent_context:
                self._used[name] = self._unchecked[name] = skill

    async def before_request(self) -> None:
        conversation = self._conversation
        was_compacted = bool(self._listing) and self._context_resets != conversation.context_resets
        self._context_resets = conversation.context_resets
        self._keep_unchecked()
        if self._listing is None or self._listing[0] != conversation.window:
            room = max(room_for(conversation.window, _LISTING_BYTES), _MIN_LISTING_BYTES)
            text = skill_texts.listing(list(self._offered().values()), room)
            self._listing = (conversation.window, text)
        listing, had_one = self._listing[1], bool(conversation.sent_context.get("skills"))
        if conversation.remind_if_changed("skills", listing) and had_one:
            conversation.remind("That replaces the list." if listing else "No skill is left.")
        if was_compacted:
            conversation.remind(*self._sent_prompts)
            if names := ", ".join(self._used):
                conversation.remind(f"You were following these skills; load them again: {names}.")
        for one in list(self._unsent):
            sent = [message.text for message in conversation.inbox] + conversation.log.user_texts()
            if one[0] in sent:  # otherwise one of the user's hooks has it, or has blocked it
                self._unsent.remove(one)
                conversation.remind(await one[1](self._body_room()))

    async def before_change(self, change: Change) -> None:
        self._has_changed, self._has_checked = True, False

    async def after_tool(self, tool: Tool, result: Result) -> None:
        """Take a command, or a look at what it has made, for the checks that a skill asks for."""
        runs = tool.kind in (ToolKind.SHELL, ToolKind.CODE)
        # Without a change, the first run may have been the work itself.
        looks = tool.kind is ToolKind.READ or runs
        self._has_checked |= self._has_changed and looks and not result.failed
        self._has_changed |= runs

    async def before_stop(self) -> bool:
        """Ask the model, once, to verify its work as its skills require, if it has not done so."""
        conversation, skills = self._conversation, list(self._unchecked.values())
        # If the history ends with a result, a tool has concluded the work, and that is final.
        if not skills or isinstance(conversation.history[-1], ToolResult):
            return False
        self._unchecked.clear()
        for skill in skills:
            conversation.sent_context.pop(_UNCHECKED + skill.name, None)
        if self._has_checked:
            return False
        conversation.remind(
            "Before you stop, hold your work to the verification standard of what you used.",
            *(f"Skill {skill.name}:\n{skill_texts.standard(skill)}" for skill in skills),
            "Make the checks that apply and that you have not made yet, and mend what fails. "
            f"Then give your whole {self._role.last_message} again, with a line at its end on "
            "what you checked and what you could not.",
        )
        names = ", ".join(skill.name for skill in skills)
        self._reporter.notice(f"Checking the result against the standard of {names}.")
        return True

    async def load(self, name: str) -> str:
        """Return a skill's instructions, for the load_skill tool."""
        # Read the files again, since the skill may have been written in this turn.
        self._available, _ = await self._loader.read(self._loader.skills)
        if (skill := self._available.get(command_name(name))) is None:
            raise PerchError(skill_texts.unknown(name, self._offered()))
        if not (skill.for_model or skill.name in self._used):
            raise PerchError(f"Only the user can start that skill, with /{skill.name}.")
        body = await self._with_outputs(skill_texts.filled_body(skill, None), (), may_stop=False)
        return skill_texts.instructions(skill, body, await self._use(skill), self._body_room())

    async def _with_outputs(self, text: str, rules: Sequence[str], *, may_stop: bool) -> str:
        """Run the text's commands. With `may_stop`, the user's rejection of one ends the turn."""

        async def output(command: str) -> str:
            assert self.run_command
            result = await self.run_command(command, rules)
            if result.ends_turn and may_stop:
                raise StopLoop(StopReason.REJECTED)
            return result.text

        return await run_embedded(text, output)

    async def start_skill(self, skill: Skill, arguments: str, rules: Sequence[str]) -> None:
        """Queue the instructions of a skill that the user named in a slash command."""
        files, lead = await self._use(skill), f"The user's /{skill.name} loads this skill."

        async def write(room: int) -> str:
            body = skill_texts.filled_body(skill, arguments)
            body = await self._with_outputs(body, rules, may_stop=True)
            return f"{lead}\n{skill_texts.instructions(skill, body, files, room)}"

        self._unsent.append((typed_command(skill.name, arguments), write))

    def start_prompt(
        self, name: str, arguments: str, text: str, source: str = "", rules: Sequence[str] = ()
    ) -> None:
        """Queue a prompt file's text as a reminder. Only what the user typed counts as theirs."""
        write = functools.partial(self._write_prompt, name, text, source, rules)
        self._unsent.append((typed_command(name, arguments), write))

    async def _write_prompt(
        self, name: str, text: str, source: str, rules: Sequence[str], room: int
    ) -> str:
        text = await self._with_outputs(text, rules, may_stop=True)
        shown = markdown.head(text, room)
        lines = [f"The user's /{name} stands for this prompt. Do as it says."]
        lines.append(markdown.tagged("prompt", shown, **{"from": source}))
        if shown != text:
            lines.append("That is only its start. Read the rest in its file.")
            self._reporter.notice(f"/{name} is too long, so it was cut short.", "warning")
        self._sent_prompts.append("\n".join(lines))
        return self._sent_prompts[-1]

    async def _use(self, skill: Skill) -> list[str]:
        """Mark a skill as used, and let the chat read its folder. Return the files in it."""
        if skill.verification and skill.name not in self._used:
            self._unchecked[skill.name] = skill
            self._has_changed = self._has_checked = False
            self._keep_unchecked()
        self._used[skill.name] = skill
        files = await to_thread.run_sync(skill_texts.own_files, skill.folder)
        roots, folder = self._roots.current(), skill.folder
        # Never open up a folder that holds the user's home, or Perch's.
        if any(private.is_relative_to(folder) for private in [*roots.private, Path.home()]):
            return files if roots.containing(folder) else []
        holder = roots.containing(folder)
        around = [private for private in roots.private if folder.is_relative_to(private)]
        is_unreadable = holder is None or any(one not in holder.path.parents for one in around)
        if is_unreadable and (files or markdown.size(skill.body) > _MIN_BODY_BYTES):
            self._roots.allow_reading(folder)
        return files

    def _keep_unchecked(self) -> None:
        marks = {_UNCHECKED + name: "yes" for name in self._unchecked}
        self._conversation.sent_context.update(marks)

    def _body_room(self) -> int:
        return max(room_for(self._conversation.window, _BODY_BYTES), _MIN_BODY_BYTES)

    def _offered(self) -> dict[str, Skill]:
        return {name: skill for name, skill in self._available.items() if skill.for_model}
