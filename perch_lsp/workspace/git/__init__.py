"""Reads the user's repositories and ignore files, and keeps checkpoints in private repositories."""
