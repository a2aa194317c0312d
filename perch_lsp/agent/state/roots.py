"""The folders and files that one chat may use."""

from pathlib import Path

from attrs import define, evolve, frozen

from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.workspace import Workspace
from perch_lsp.execution.login_shell import UserEnvironment
from perch_lsp.permissions.rules import RuleSet
from perch_lsp.workspace.roots import Root, Roots


@frozen
class _IsDenied:
    """Tests a path against deny rules. Unlike closures, two of these can compare equal, which
    lets the sandbox reuse its scan of the roots.
    """

    rules: RuleSet
    roots: Roots

    def __call__(self, path: Path) -> bool:
        return self.rules.hides(path, self.roots)


@define
class ChatRoots:
    """The workspace's folders, what was added for this chat, and the chat's output folder."""

    _workspace: Workspace
    _options: ChatOptions
    added: list[Root]
    output_folder: Path  # holds tool output that is too long for a result
    scratch_folder: Path  # holds the chat's temporary files, and its sandbox's caches
    _environment: UserEnvironment

    def current(self) -> Roots:
        extra = list(self.added)
        if extra or self._workspace.folders:
            extra.append(Root(self.output_folder, read_only=True, searched=False))
        roots, rules = self._workspace.roots(*extra), RuleSet(deny=self._options.config.rules.deny)
        roots = evolve(roots, readable=self._environment.toolchains)
        hides = any(rule.tool == "read" for rule in rules.deny)
        denied = _IsDenied(rules, roots) if hides else None
        config = self._options.config
        scripts = dict.fromkeys(script for hook in config.hooks for script in hook.scripts)
        governing = (*scripts, *map(Path, config.plugins))
        return evolve(
            roots, denied=denied, scratch=self.scratch_folder / "tmp", governing=governing
        )

    @property
    def variables_file(self) -> Path:
        """Where a SessionStart hook may export variables for the chat's commands."""
        return self.output_folder / "variables.sh"

    def add(self, root: Root) -> None:
        """Add a root, in place of any earlier one with its path."""
        self.added = [*(other for other in self.added if other.path != root.path), root]

    def allow_reading(self, path: Path) -> None:
        """Let the chat read a file or folder, without including it in searches."""
        self.added.append(Root(path, read_only=True, searched=False))
