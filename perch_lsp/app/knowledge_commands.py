"""The slash commands about rules and skills, and those that skills and prompt files make."""

import functools
import re
from importlib import resources
from pathlib import Path

from anyio import to_thread

from perch_lsp.agent import knowing_rules, shelf
from perch_lsp.agent.attachments import Attachment, Kind, grant, mentioned
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.services import Services
from perch_lsp.agent.thread import Letter
from perch_lsp.agent.turn import Turn
from perch_lsp.app.command import Command
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.fitting import Fitted, scope
from perch_lsp.knowledge.prompt_files import PromptFile, fill, find_prompt_files
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rule_files import InstructionRule, When
from perch_lsp.knowledge.rules import RuleBook
from perch_lsp.knowledge.skills import Skill, command_name, find_skills
from perch_lsp.store.workspaces import workspace_key
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.text import one_line

_WIDTH = 100
_NESTED = "{[Aa][Gg][Ee][Nn][Tt][Ss],[Cc][Ll][Aa][Uu][Dd][Ee]}.[Mm][Dd]"
_DOTTED = re.compile(r"\s*/([\w:-]+(?:\.[\w:-]+)+)(?!\S)")

_Found = tuple[dict[str, Skill], dict[str, PromptFile]]
_latest: dict[object, tuple[_Found, Reader]] = {}  # completion asks at each keystroke


async def available(services: Services, agent: str) -> tuple[_Found, list[str]]:
    """What the workspace's folders have with no chat open, and what was skipped."""
    home, folders = services.home, services.folders
    roots = Roots([*map(Root, folders)], private=[home.config, home.state])

    def find(reader: Reader) -> _Found:
        key = (home, agent, *folders)
        if (
            (last := _latest.get(key))
            and last[1].unsaved == reader.unsaved
            and last[1].is_current()
        ):
            reader.problems = last[1].problems
            return last[0]
        workspace = workspace_key(folders[0]) if folders else ""
        both = find_skills(reader, home, agent, workspace), find_prompt_files(reader, home)
        _latest.clear()
        _latest[key] = (both, reader)
        return both

    both, reader = await shelf.read(services, roots, find)
    return both, reader.problems


async def found(services: Services, agent: str) -> list[Command]:
    """One for each skill and prompt file. A built-in command of the same name comes first."""
    try:
        (skills, prompts), _ = await available(services, agent)
    except PerchError:  # a turn reports it
        return []
    commands = {
        name: Command(name, "", one_line(one.description, _WIDTH), functools.partial(_skill, name))
        for name, one in skills.items()
        if one.for_user
    }
    for name, prompt in prompts.items():
        about, run = one_line(prompt.description, _WIDTH), functools.partial(_prompt, name)
        commands[name] = Command(name, one_line(prompt.hint), about, run)
    return [commands[name] for name in sorted(commands)]


async def respelled(chat: Chat, text: str) -> str:
    """The file `a.b.md` is the command `/a-b`. With no such file, `/a.b` is a path in a message."""
    if typed := _DOTTED.match(text):
        name = command_name(typed[1])
        if any(one.name == name for one in await found(chat.services, chat.settings.agent)):
            return f"/{name}{text[typed.end() :]}"
    return text


def _post(chat: Chat, turn: Turn, name: str, arguments: str) -> None:
    text = f"/{name} {arguments}".strip()
    waiting = [Attachment(Kind.ATTACHED, path) for path in chat.state.attached]
    attachments = list(dict.fromkeys([*turn.context, *waiting, *mentioned(chat, arguments)]))
    grant(chat, attachments)
    chat.state.attached, chat.title = [], chat.title or one_line(text)
    turn.post(Letter(text, attachments))


async def _find(chat: Chat) -> tuple[_Found, Reader]:
    """Unlike `available`, under the chat's own roots and deny rules."""
    return await shelf.read(
        chat.services,
        chat.roots(),
        lambda reader: (
            shelf.skills_of(chat, reader),
            find_prompt_files(reader, chat.services.home),
        ),
    )


def _off_limits(name: str) -> UsageError:
    return UsageError(
        f"The file of /{name} is gone, or a deny rule hides it. /skills lists the rest."
    )


async def _skill(name: str, chat: Chat, turn: Turn, arguments: str) -> None:
    (skills, _), _ = await _find(chat)
    if name not in skills:
        raise _off_limits(name)
    await turn.knowing.start_skill(skills[name], arguments)
    _post(chat, turn, name, arguments)


async def _prompt(name: str, chat: Chat, turn: Turn, arguments: str) -> None:
    (_, prompts), reader = await _find(chat)
    if name not in prompts:
        raise _off_limits(name)
    text = fill(prompts[name].body, arguments, numbered=True)
    turn.knowing.start_prompt(name, text, reader.roots.show(prompts[name].path))
    _post(chat, turn, name, arguments)


async def _init(chat: Chat, turn: Turn, wishes: str) -> None:
    if not chat.services.folders:
        raise UsageError("/init needs a project. Open a folder first.")
    text = resources.files("perch_lsp.knowledge").joinpath("init.md").read_text("utf-8")
    turn.knowing.start_prompt("init", text.strip())
    _post(chat, turn, "init", wishes)


async def _skills(chat: Chat, turn: Turn, _: str) -> None:
    (skills, prompts), reader = await _find(chat)
    rows = [f"{s.name} ({s.source}): {one_line(s.description, _WIDTH)}" for s in skills.values()]
    files = [f"/{prompt.name}: {reader.roots.show(prompt.path)}" for prompt in prompts.values()]
    sections = {"Skills": rows, "Prompt files": files, "Not loaded": reader.problems}
    chat.transcript.notice(_sections(sections) or "There are no skills.")


async def _rules(chat: Chat, turn: Turn, _: str) -> None:
    roots, told = chat.roots(), list(chat.told)
    book, reader = await shelf.read(chat.services, roots, RuleBook)
    ripgrep = find_ripgrep(chat.config.ripgrep)
    nested = [
        f for top in reader.tops for f in await Search(roots, top, {}, ripgrep, _NESTED).files()
    ]
    text = await to_thread.run_sync(_describe_rules, book, told, chat.window, nested)
    chat.transcript.notice(text or "There are no rules. /init drafts .perch/PERCH.md.")


def _describe_rules(book: RuleBook, told: list[str], window: int | None, nested: list[Path]) -> str:
    roots = book.reader.roots
    book.recall(knowing_rules.told_sources(told))
    fitted = knowing_rules.fitted(book, told, window)
    for file in nested:
        book.enter(file.parent)
    in_force = {one.rule for one in fitted}

    def waiting(*whens: When) -> list[str]:
        rules = (rule for rule in book.rules if rule.when in whens and rule not in in_force)
        return [_name(rule, roots) for rule in rules]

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
    importer = f", imported by {roots.show(rule.source)}" * (rule.source != rule.path)
    only = scope(rule, roots)
    return roots.show(rule.path) + importer + f", for `{only}`" * bool(only)


def _extent(one: Fitted, roots: Roots) -> str:
    if one.same_as:
        return f"the same as {roots.show(one.same_as.path)}, so sent once"
    if not one.text:
        return "left out for lack of room"
    return f"{'cut to its first ' * one.is_cut}{markdown.size(one.text):,} bytes"


def _sections(sections: dict[str, list[str]]) -> str:
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"- {row}" for row in rows)])
        for title, rows in sections.items()
        if rows
    )


COMMANDS = [
    Command("init", "[WISHES]", "Draft .perch/PERCH.md for this project", _init),
    Command("rules", "", "Show the rules in force, and those that wait", _rules),
    Command("skills", "", "List the skills and prompt files", _skills),
]
