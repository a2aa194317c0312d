"""Reads the user's git repositories, and keeps checkpoints in private ones."""
