"""Shrinks a history that no longer fits the model's context window."""
