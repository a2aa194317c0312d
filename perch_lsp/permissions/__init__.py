"""Rates an action's risk, and decides whether to run, ask or block. It runs nothing itself."""
