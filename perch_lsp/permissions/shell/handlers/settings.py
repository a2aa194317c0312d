"""Rates `set` and `git config`, which show or change settings depending on their operands."""

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import is_named
from perch_lsp.permissions.shell.verdict import Need
from perch_lsp.types.modes import Risk


def shell_options(call: Call, arguments: Arguments) -> None:
    words = call.words[1:]
    if not words or not all(is_named("strictness", word.text) for word in words):
        does = "changes how later commands are read, or prints all variables"
        call.tally.escalate(Risk.HIGH, does)


def git_config(call: Call, arguments: Arguments) -> None:
    texts = [word.text for word in arguments.operands]
    if texts[:1] == ["get"] or (len(texts) < 2 and texts != ["edit"]):
        return
    if any(is_named("git_program_setting", text) for text in texts[:2]):
        call.tally.baseline(Risk.CRITICAL, "sets a program for git to run, outside any sandbox")
    call.tally.baseline(Risk.HIGH, "changes git's settings", needs=Need.EVERYTHING)
