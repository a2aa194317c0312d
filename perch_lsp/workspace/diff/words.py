"""Compares texts word by word."""

import difflib
import functools
import re

_WORD = re.compile(r"\w+|[^\S\n]+|.", re.DOTALL)
_MAX_WORDS = 1000
_TRAILING = re.compile(r",(?=\s*([)\]}]|\Z))|;(?=[ \t\r]*$)", re.MULTILINE)
_TOKEN = re.compile(r'"[^"\n]*"|\w+|\S')
_INDENT = re.compile(r"^[ \t]*(?=\S)", re.MULTILINE)


@functools.lru_cache(maxsize=1024)
def word_diff(old: str, new: str) -> tuple[list[str], list[str]]:
    """Split both texts into alternating equal and changed runs. Empty if too long or different."""
    one, other = _WORD.findall(old[: 20 * _MAX_WORDS]), _WORD.findall(new[: 20 * _MAX_WORDS])
    if not one or not other or max(len(one), len(other)) > _MAX_WORDS or len(old + new) > 20_000:
        return [], []
    sides: tuple[list[str], list[str]] = ([""], [""])
    for tag, i, i_end, j, j_end in difflib.SequenceMatcher(None, one, other).get_opcodes():
        for runs, words in zip(sides, (one[i:i_end], other[j:j_end]), strict=True):
            if words and (len(runs) % 2 == 1) != (tag == "equal"):
                runs.append("")
            runs[-1] += "".join(words)
    shared = len("".join("".join(sides[0][::2]).split()))
    shorter = min(len("".join(text.split())) for text in (old, new))
    return sides if shared * 3 >= shorter else ([], [])


def same_but_for_layout(one: str, other: str, *, any_indent: bool = False) -> bool:
    """Whether the texts differ only in formatting. Indentation counts, unless `any_indent`."""
    indents = [_INDENT.findall(text) for text in (one, other)]
    wrapped = len(indents[0]) != len(indents[1])

    def tokens(text: str) -> list[str]:
        found = _TOKEN.findall(_TRAILING.sub("", text).replace("'", '"'))
        return [token for token in found if not (wrapped and token in "()")]

    same_indent = indents[0][:1] == indents[1][:1] if wrapped else indents[0] == indents[1]
    return (any_indent or same_indent) and tokens(one) == tokens(other)
