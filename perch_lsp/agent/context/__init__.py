"""Builds each request: the system prompt, and all else that the model is told."""
