"""Runs a reply's tool calls: the gate, permissions, approvals and the shell."""
