"""Describes, for each family of languages, its strings, its comments and how its blocks nest."""

import functools
from pathlib import PurePath

import regex
from attrs import frozen


@frozen
class Syntax:
    """Regular expressions, as source. Each must take linear time, whatever the text."""

    comments: tuple[str, ...]
    strings: tuple[str, ...]
    nesting: str = r"[()\[\]{}]"  # a token that opens or closes something
    by_indent: bool = False  # indentation makes blocks too


def _until(opener: str, closer: str) -> str:
    return rf"{opener}(?s:.*?)(?:{closer}|\Z)"


def _quoted(quote: str) -> str:
    """Match a string within a line. An apostrophe in prose has no partner, and is passed over."""
    return rf"{quote}(?<!\\{quote})(?:[^{quote}\\\n]++|\\(?s:.)){{0,200}}+{quote}"


def _triple(quote: str) -> str:
    return rf"{quote * 3}(?:[^{quote}\\]++|\\(?s:.)|{quote}(?!{quote * 2}))*+(?:{quote * 3})?"


def _template(depth: int) -> str:
    """Match a JavaScript template string, with others nested in it up to `depth`."""
    inner = rf"|\$\{{(?:[^`{{}}]++|\{{[^`{{}}]*+\}}|{_template(depth - 1)})*+\}}?" if depth else ""
    return rf"`(?:[^`\\$]++|\\(?s:.){inner}|\$)*+`?"


_QUOTES = (_quoted('"'), _quoted("'"))
_TRIPLES = (_triple('"'), _triple("'"))
_SLASHES = ("//.*", _until(r"/\*", r"\*/"))
_CHARACTER = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"  # and not a Rust lifetime
# A slash starts a regex only where an operand is due.
_REGEX = (
    r"/(?:(?<=[(\[!]/)|(?<=[(,=:?&|>] /)|(?<=  /)|(?<=\t/)|(?<=return /))(?![>\s])"
    r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,100}+\]){1,300}+/"
)
_TAGS = r"[()\[\]{}]|</[\w.:-]*>|/>|<(?<![\w)\]]<)(?:[A-Za-z][\w.:-]*+(?!,| extends)|(?=>))"
_TYPE_ARGUMENTS = r"[()\[\]{}]|<(?<=\w<)|>(?<![=-]>)(?<!\S >)"
_SCRIPT_STRINGS = (*_QUOTES, _template(2), _REGEX)

PLAIN = Syntax((), (), nesting="", by_indent=True)
_FAMILIES = {
    "py pyi pyw bzl star toml": Syntax(("#.*",), (*_TRIPLES, *_QUOTES), by_indent=True),
    "sh bash zsh rb ex exs jl r pl nim yaml yml": Syntax(
        (r"#(?<!\S#).*",), (*_TRIPLES, *_QUOTES), by_indent=True
    ),
    "ts mts cts": Syntax(_SLASHES, _SCRIPT_STRINGS, _TYPE_ARGUMENTS),
    "js mjs cjs jsx tsx": Syntax(_SLASHES, _SCRIPT_STRINGS, _TAGS),
    "c h cc cpp cxx hh hpp m mm cs java kt kts scala swift rs zig proto json jsonc": Syntax(
        _SLASHES, (_TRIPLES[0], _QUOTES[0], _CHARACTER)
    ),
    "go": Syntax(_SLASHES, (*_QUOTES, _until("`", "`"))),
    "php dart groovy gradle css scss less tf": Syntax(_SLASHES, (*_TRIPLES, *_QUOTES)),
    "lua": Syntax(
        (_until(r"--\[(?P<dashed>=*)\[", r"\](?P=dashed)\]"), "--.*"),
        (*_QUOTES, _until(r"\[(?P<level>=*)\[", r"\](?P=level)\]")),
        r"[()\[\]{}]|\b(?:function|if|do|repeat|else|end|until)\b",
    ),
    "html htm xml svg vue svelte": Syntax((_until("<!--", "-->"),), _QUOTES[:1], _TAGS, True),
    "md mdx markdown": Syntax((), (_until("```", "```"),), nesting=""),
}
_BY_SUFFIX = {f".{one}": syntax for all_, syntax in _FAMILIES.items() for one in all_.split()}


def of(name: str) -> Syntax:
    """Return the syntax of the file called `name`. An unknown one nests by indentation alone."""
    return _BY_SUFFIX.get(PurePath(name).suffix.lower(), PLAIN)


# `mask` puts these around a string or a comment that spans lines, so that it nests like a bracket.
STRING, STRING_END, COMMENT, COMMENT_END = "\x02\x03\x04\x05"


@functools.cache
def _literals(syntax: Syntax) -> regex.Pattern[str]:
    return regex.compile("|".join(syntax.comments + syntax.strings) or r"\A(?!)")


@functools.cache
def tokens(syntax: Syntax) -> regex.Pattern[str]:
    return regex.compile("|".join(filter(None, [syntax.nesting, f"[{STRING}-{COMMENT_END}]"])))


def mask(text: str, syntax: Syntax) -> str:
    """Return `text` without its comments and the contents of its strings. Line numbers hold."""
    return _literals(syntax).sub(_blank, text)


def _blank(match: regex.Match[str]) -> str:
    literal = match[0]
    is_comment = literal.startswith(("#", "//", "/*", "--", "<!"))
    if "\n" not in literal:
        return "" if is_comment else "_"
    breaks = "\n" * literal.count("\n")
    return COMMENT + breaks + COMMENT_END if is_comment else STRING + breaks + STRING_END
