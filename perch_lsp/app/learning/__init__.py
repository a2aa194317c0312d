"""Decides when an agent learns, and serves its lessons to the front ends."""
