"""Files, search, diffs and git. It knows nothing of models, chats or permissions."""
