"""The exit statuses that docs/commands.md lists."""

DONE, FAILED, USAGE, UNANSWERED, INTERRUPTED = 0, 1, 2, 3, 130
