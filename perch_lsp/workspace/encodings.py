"""Finds the encoding of a file that is not UTF-8: the one declared, or the editor's.

Nothing is inferred from the bytes themselves, since most encodings accept most bytes.
"""

import codecs
import contextlib
import itertools
import re
from pathlib import Path

# Those that editors offer and that extend ASCII. Where several fit, the first is taken.
_CODECS = (
    *("iso8859-1", "cp1252", "cp1250", "cp1251", *(f"cp{n}" for n in range(1253, 1259))),
    *("cp932", "shift_jis", "euc_jp", "gbk", "gb2312", "gb18030", "cp950", "big5", "big5hkscs"),
    *("cp949", "euc_kr", "koi8-r", "koi8-u", "cp874", "mac-roman"),
    *(f"iso8859-{n}" for n in range(2, 17) if n != 12),
    *("cp437", "cp850", "cp852", "cp857", "cp865", "cp866", "cp1125"),
)
_ALIASES = {"windows-31j": "cp932", "windows-874": "cp874"}
_NAME = rb"""\s*["']?([-\w]+)"""
_DECLARATIONS = [
    # A comment in the first two lines, as for Python, Ruby, Emacs and Vim; or XML's declaration.
    re.compile(rb"(?:.*\n)?[ \t]*(?:#|//|/\*|--|;|%|\"|<\?xml|<!--).*?(?:coding|fenc)[:=]" + _NAME),
    re.compile(rb"@charset" + _NAME),
    re.compile(rb"(?is)\s*<.*?<meta\s[^>]*charset=" + _NAME),
]
_HEAD_BYTES = 1024
_SAMPLE_LINES = 20


def declared(path: Path, data: bytes) -> str | None:
    """Return the codec that the file, `.gitattributes` or `.editorconfig` declares for it."""
    found = next(filter(None, (one.match(data[:_HEAD_BYTES]) for one in _DECLARATIONS)), None)
    in_file = found and _codec(found[1].decode())
    return in_file or _codec(_in_gitattributes(path)) or _codec(_in_editorconfig(path))


def _codec(name: str) -> str | None:
    try:
        codec = codecs.lookup(_ALIASES.get(name.lower(), name)).name
    except (LookupError, ValueError):
        return None
    return codec if codec in (*_CODECS, "utf-8") else None


def _in_gitattributes(path: Path) -> str:
    """Read the files directly, since `git check-attr` can run programs that a repository names."""
    from pathspec import GitIgnoreSpec

    for folder in path.parents:
        file = folder / ".gitattributes"
        with contextlib.suppress(OSError, ValueError):
            text = file.read_text("utf-8", "replace") if file.is_file() else ""
            rules = re.findall(r"(?m)^\s*(\S+).*[ \t][-!]?working-tree-encoding=?(\S*)", text)
            for pattern, name in reversed(rules):
                if GitIgnoreSpec.from_lines([pattern]).match_file(path.relative_to(folder)):
                    return str(name)
        if (folder / ".git").exists():
            break
    return ""


def _in_editorconfig(path: Path) -> str:
    if not any((folder / ".editorconfig").is_file() for folder in path.parents):
        return ""
    import editorconfig

    try:
        return str(editorconfig.get_properties(str(path)).get("charset", ""))
    except (editorconfig.EditorConfigError, OSError, ValueError, re.error):
        return ""


def used_by_editor(data: bytes, shown: str, known: str | None) -> str | None:
    """Return the codec that turns the file's lines into those of its buffer, or else `known`.

    LSP doesn't name a buffer's encoding. Lines are compared, as some may have unsaved changes.
    """
    lines = {line for line in data.splitlines() if not line.isascii()}
    buffer = set(re.split("[\r\n]", shown))

    def is_shown(line: bytes, codec: str | None) -> bool:
        return codec is not None and line.decode(codec, "surrogateescape") in buffer

    unexplained = (line for line in lines if not is_shown(line, known))
    sample = list(itertools.islice(unexplained, _SAMPLE_LINES))
    others = [codec for codec in _CODECS if any(is_shown(line, codec) for line in sample)]
    if not others:
        return known
    return max([known, *others], key=lambda codec: sum(is_shown(line, codec) for line in lines))
