"""Runs commands: their processes, environment, output and sandbox."""
