"""Subagents, and the Flock that is made of them."""
