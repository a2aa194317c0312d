"""Reads what people have set up for Claude Code and Codex: permission rules, hooks and plugins."""
