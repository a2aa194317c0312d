"""Inline edits: one request that changes one file, and is previewed there as it streams."""
