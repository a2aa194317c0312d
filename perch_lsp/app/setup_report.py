"""Lists every file that sets Perch up, with what was taken from it, and what wasn't and why."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.context import loader
from perch_lsp.agent.user_hooks.trust import Fingerprinted, withheld_hooks
from perch_lsp.agent.workspace import Workspace
from perch_lsp.knowledge.agent_files import AgentFile, find_agent_files
from perch_lsp.knowledge.prompt_files import find_prompt_files
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rules import RuleBook
from perch_lsp.knowledge.skills import SkillSource, find_skills
from perch_lsp.settings import LoadedSettings
from perch_lsp.settings.setup import FileReport
from perch_lsp.setups.tool_names import in_subagent_file
from perch_lsp.tools import TOOLS
from perch_lsp.workspace.text import count, listed

_NO_EFFECT = "Perch doesn't support that"
_WHY = {
    "allowed-tools": "it covers only the file's own !`commands`, not the model's",
    "permissionMode": "a subagent never has more rights than its chat",
    "hooks": "put them in a settings file",
}


@frozen
class SetupReport:
    files: list[FileReport]

    def text(self) -> str:
        rows = []
        for file in self.files:
            taken = file.taken or ([] if file.skipped else ["nothing to take"])
            rows.append(f"{file.name}: {taken[0]}" if len(taken) == 1 else f"{file.name}:")
            rows += [f"  + {one}" for one in taken] if taken[1:] else []
            rows += [f"  - not used: {one.what}: {one.why}" for one in file.skipped]
        return "\n".join(rows) or "There are no rule, skill, command, subagent or hook files here."


async def setup_report(workspace: Workspace, loaded: LoadedSettings, agent: str) -> SetupReport:
    def read(reader: Reader) -> list[FileReport]:
        return list(_markdown_files(reader, workspace, agent))

    settings = loaded.settings
    found, _ = await loader.read(workspace, workspace.roots(), read)
    withheld = await withheld_hooks(workspace.home, workspace.preferences, settings.hooks)
    return SetupReport([*(_with_withheld(one, withheld) for one in loaded.files), *found])


def _with_withheld(file: FileReport, withheld: Sequence[Fingerprinted]) -> FileReport:
    report = FileReport(file.name, file.taken, list(file.skipped))
    if number := sum(one.hook.source.name == file.name for one in withheld):
        why = "approve them with /trust or `perch-lsp trust`"
        report.skip(f"for now, {count(number, 'hook')}", why, is_quiet=True)
    return report


def _markdown_files(reader: Reader, workspace: Workspace, agent: str) -> Iterator[FileReport]:
    def report(path: Path, taken: str, ignored: Sequence[str] = ()) -> FileReport:
        file = FileReport(_shown(path, reader), [taken])
        for key in ignored:
            file.skip(key, _WHY.get(key, _NO_EFFECT))
        return file

    for rule in RuleBook(reader).rules:
        yield report(rule.path, "rules")
    for skill in find_skills(reader, workspace.home, agent, workspace.key).values():
        if skill.source in (SkillSource.PROJECT, SkillSource.USER):
            yield report(skill.folder, f"the skill {skill.name}", skill.ignored)
    for prompt in find_prompt_files(reader, workspace.home).values():
        yield report(prompt.path, f"the command /{prompt.name}", prompt.ignored)
    for one in find_agent_files(reader, workspace.home).values():
        assert one.path
        yield _with_tool_problems(report(one.path, f"the subagent {one.name}", one.ignored), one)
    for path, cause in reader.skipped.items():
        file = FileReport(_shown(path, reader))
        file.skip("all of it", cause, is_quiet=True)
        yield file


def _with_tool_problems(report: FileReport, agent: AgentFile) -> FileReport:
    known = {*TOOLS, "web_search", "apply_patch", "multi_edit"}
    for name in agent.tools or ():
        if not (name.startswith("mcp_") or known.intersection(in_subagent_file(name))):
            report.skip(f"the tool {name}", "Perch has none like it")
        elif "(" in name:
            report.skip(f"the pattern in {name}", "it gets the whole tool, under your usual rules")
    return report


def _shown(path: Path, reader: Reader) -> str:
    name = reader.roots.show(path)
    return re.sub(f"^{re.escape(Path.home().as_posix())}/", "~/", name)


async def unmentioned(workspace: Workspace, report: SetupReport) -> str | None:
    """Say what is left out of the files, unless that has been said in this workspace before."""
    pairs = [
        (f.name, s.what)
        for f in report.files
        for s in f.skipped
        if not (s.is_serious or s.is_quiet)
    ]

    def is_new(pair: tuple[str, str]) -> bool:
        return workspace.home.is_first_time(f"unused {workspace.key} {pair}")

    if not (new := await to_thread.run_sync(list, filter(is_new, pairs))):
        return None
    files, what = listed((name for name, _ in new), 3), listed((what for _, what in new), 8)
    return f"Not used from {files}: {what}. /setup says why."
