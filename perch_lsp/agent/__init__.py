"""Chats and turns: the loop of model requests and tool calls. It knows no provider or editor.

Start at `loop.py`. `turn.py` runs the loop, and `assembly.py` builds it from its parts.
"""
