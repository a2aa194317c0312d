"""The prompts, as text files."""

import functools
from importlib import resources


@functools.cache
def prompt_text(name: str) -> str:
    return resources.files(__package__).joinpath(f"{name}.md").read_text("utf-8").strip()
