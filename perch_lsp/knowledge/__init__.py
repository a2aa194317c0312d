"""Reads rules, skills, prompt files and memory from Markdown, and formats them for a model."""
