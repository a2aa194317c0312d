"""Repairs Unicode, so that text can be sent and stored."""


def well_formed(text: str) -> str:
    """Join the halves of surrogate pairs, and replace a lone half, which UTF-8 can't hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
