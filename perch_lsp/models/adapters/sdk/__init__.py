"""Anthropic, Responses and Gemini, through pydantic-ai and the vendors' SDKs."""
