"""Chat Completions, spoken directly over HTTP."""
