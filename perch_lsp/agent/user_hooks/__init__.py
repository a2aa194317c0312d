"""Runs the user's and the team's hooks, which are commands in Claude Code's format."""
