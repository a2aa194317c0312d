"""The slash commands about rules and skills, and those that skills and prompt files make."""

import functools
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.context import loader, rules
from perch_lsp.agent.context.skills import typed_command
from perch_lsp.agent.conversation import QueuedMessage
from perch_lsp.agent.turn import Turn
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.commands.base import Command
from perch_lsp.app.setup_report import setup_report
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.fitting import Fitted, scope
from perch_lsp.knowledge.prompt_files import PromptFile, fill, find_prompt_files
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rule_files import InstructionRule, When
from perch_lsp.knowledge.rules import RuleBook
from perch_lsp.knowledge.skills import Skill, find_skills
from perch_lsp.settings import INHERIT
from perch_lsp.setups.permission_rules import allowed_commands
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.text import one_line

_WIDTH = 100
_NESTED = "{[Aa][Gg][Ee][Nn][Tt][Ss],[Cc][Ll][Aa][Uu][Dd][Ee]}.[Mm][Dd]"


@frozen
class SkillFiles:
    skills: dict[str, Skill]
    prompts: dict[str, PromptFile]
    problems: list[str]  # why other files were skipped


class SkillCommands:
    """Makes a slash command of each of a workspace's skills and prompt files."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # The last result, with its key and its reader, since completion asks at each keystroke.
        self._cached: tuple[object, Reader, SkillFiles] | None = None

    async def find(self, agent: str) -> SkillFiles:
        """Find the files in the workspace's folders, without any chat's roots or deny rules."""
        workspace, home = self._workspace, self._workspace.home

        def work(reader: Reader) -> SkillFiles:
            key = agent, list(workspace.folders), reader.unsaved, reader.sources
            cached = self._cached
            if cached and cached[0] == key and cached[1].is_current():
                return cached[2]
            skills = find_skills(reader, home, agent, workspace.key)
            found = SkillFiles(skills, find_prompt_files(reader, home), reader.problems)
            self._cached = (key, reader, found)
            return found

        return (await loader.read(workspace, workspace.roots(), work))[0]

    async def commands(self, agent: str) -> list[Command]:
        """Return the commands, sorted. A prompt file replaces a skill of the same name."""
        try:
            found = await self.find(agent)
        except PerchError:  # a turn reports it
            return []
        commands = {}
        for name, skill in found.skills.items():
            if skill.for_user:
                about, run = one_line(skill.description, _WIDTH), functools.partial(_skill, name)
                commands[name] = Command(name, "", about, run)
        for name, prompt in found.prompts.items():
            about, run = one_line(prompt.description, _WIDTH), functools.partial(_prompt, name)
            commands[name] = Command(name, one_line(prompt.hint), about, run)
        return [commands[name] for name in sorted(commands)]


async def _own_rules(chat: Chat, path: Path, allowed_tools: Sequence[str]) -> list[str]:
    """Return the allow rules for a file's own commands. A folder's count once it is trusted."""
    folders = [*chat.workspace.folders, *(root.path for root in chat.roots.added if root.searched)]
    is_folders = any(map(path.is_relative_to, folders))
    if is_folders and not (await chat.preferences.read()).trusted:
        return []
    return allowed_commands(allowed_tools)


async def _use_model(chat: Chat, turn: Turn, name: str, model: str | None) -> None:
    """Have the model that a command's file asks for take this turn, unless it is under way."""
    if model and model.lower() != INHERIT and not turn.has_model_work:
        turn.parts.main.role.model = await chat.router.find_model(model, f"/{name}")


def _post(chat: Chat, turn: Turn, name: str, arguments: str, body: str = "") -> None:
    """Send the command as the user typed it, with the files that its `body` mentions."""
    attachments = chat.attachments.collect(turn.command_attachments, arguments)
    attachments = list(dict.fromkeys([*attachments, *chat.attachments.files_named_in(body)]))
    turn.post(QueuedMessage(typed_command(name, arguments), attachments))


async def _find(chat: Chat) -> SkillFiles:
    """Find the files under the chat's own roots and deny rules."""

    def work(reader: Reader) -> SkillFiles:
        skills, prompts = chat.loader.skills(reader), chat.loader.prompt_files(reader)
        return SkillFiles(skills, prompts, reader.problems)

    return (await chat.loader.read(work))[0]


def _off_limits(name: str) -> UsageError:
    return UsageError(
        f"The file of /{name} is gone, or a deny rule hides it. /skills lists the rest."
    )


async def _skill(name: str, chat: Chat, turn: Turn, arguments: str) -> None:
    skills = (await _find(chat)).skills
    if name not in skills:
        raise _off_limits(name)
    allowed = await _own_rules(chat, skills[name].folder, skills[name].allowed_tools)
    await turn.parts.main.skills.start_skill(skills[name], arguments, allowed)
    await _use_model(chat, turn, name, skills[name].model)
    _post(chat, turn, name, arguments, fill(skills[name].body, arguments))


async def _prompt(name: str, chat: Chat, turn: Turn, arguments: str) -> None:
    prompts = (await _find(chat)).prompts
    if name not in prompts:
        raise _off_limits(name)
    text = fill(prompts[name].body, arguments)
    path, show = prompts[name].path, chat.roots.current().show
    allowed = await _own_rules(chat, path, prompts[name].allowed_tools)
    turn.parts.main.skills.start_prompt(name, arguments, text, show(path), allowed)
    await _use_model(chat, turn, name, prompts[name].model)
    _post(chat, turn, name, arguments, text)


async def _init(chat: Chat, turn: Turn, wishes: str) -> None:
    if not chat.workspace.folders:
        raise UsageError("/init needs a project. Open a folder first.")
    text = resources.files("perch_lsp.knowledge").joinpath("init.md").read_text("utf-8")
    turn.parts.main.skills.start_prompt("init", wishes, text.strip())
    _post(chat, turn, "init", wishes)


async def _skills(chat: Chat, turn: Turn, _: str) -> None:
    found, show = await _find(chat), chat.roots.current().show
    skills, prompts = found.skills, found.prompts
    rows = [f"{s.name} ({s.source}): {one_line(s.description, _WIDTH)}" for s in skills.values()]
    files = [f"/{prompt.name}: {show(prompt.path)}" for prompt in prompts.values()]
    sections = {"Skills": rows, "Prompt files": files, "Not loaded": found.problems}
    chat.reporter.notice(_sections(sections) or "There are no skills.")


async def _setup(chat: Chat, turn: Turn, _: str) -> None:
    loaded = await chat.workspace.load_settings()
    report = await setup_report(chat.workspace, loaded, chat.options.settings.agent)
    chat.reporter.notice(report.text())


async def _rules(chat: Chat, turn: Turn, _: str) -> None:
    roots, conversation = chat.roots.current(), chat.conversation
    book, reader = await chat.loader.read(RuleBook)
    ripgrep = find_ripgrep(chat.options.config.ripgrep)
    nested = [
        f for top in reader.tops for f in await Search(roots, top, {}, ripgrep, _NESTED).files()
    ]
    topics, window = list(conversation.sent_context), conversation.window
    text = await to_thread.run_sync(_describe_rules, book, topics, window, nested)
    chat.reporter.notice(text or "There are no rules. /init drafts .perch/PERCH.md.")


def _describe_rules(
    book: RuleBook, topics: list[str], window: int | None, nested: list[Path]
) -> str:
    roots = book.reader.roots
    book.reactivate(rules.sent_sources(topics))
    fitted = rules.fitted(book, topics, window)
    for file in nested:
        book.enter(file.parent)
    in_force = {one.rule for one in fitted}

    def waiting(*whens: When) -> list[str]:
        found = (rule for rule in book.rules if rule.when in whens and rule not in in_force)
        return [_name(rule, roots) for rule in found]

    return _sections(
        {
            "In force": [f"{_name(one.rule, roots)}: {_extent(one, roots)}" for one in fitted],
            "Once a matching file is touched": waiting(When.ALWAYS, When.MATCHED),
            "When the model finds that the description fits": waiting(When.ASKED),
            "When you mention the file with @": waiting(When.MENTIONED),
            "Not loaded": book.reader.problems,
        }
    )


def _name(rule: InstructionRule, roots: Roots) -> str:
    name, only = roots.show(rule.path), scope(rule, roots)
    if rule.source != rule.path:
        name += f", imported by {roots.show(rule.source)}"
    return f"{name}, for `{only}`" if only else name


def _extent(one: Fitted, roots: Roots) -> str:
    if one.same_as:
        return f"the same as {roots.show(one.same_as.path)}, so sent once"
    if not one.text:
        return "left out for lack of room"
    return f"{'cut to its first ' if one.is_cut else ''}{markdown.size(one.text):,} bytes"


def _sections(sections: dict[str, list[str]]) -> str:
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"- {row}" for row in rows)])
        for title, rows in sections.items()
        if rows
    )


COMMANDS = [
    Command("init", "[WISHES]", "Draft .perch/PERCH.md for this project", _init),
    Command("rules", "", "Show the rules in force, and those that wait", _rules),
    Command(
        "setup", "", "List the files that set Perch up, and what each gave", _setup, gives_way=True
    ),
    Command("skills", "", "List the skills and prompt files", _skills),
]
