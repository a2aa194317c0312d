"""Chats that work in a git worktree of their own, apart from the user's files."""
