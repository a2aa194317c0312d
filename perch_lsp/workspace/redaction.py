"""Detects and redacts secrets in prose, output and values."""

import io
import re
from collections.abc import Collection, Iterable, Mapping

from dotenv.parser import parse_stream

from perch_lsp.workspace.secrets import is_secret_variable

_HIDDEN = "[secret]"
_SHORTEST_KNOWN = 8
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=:,]*"
    r"|\b(?:[spr]k[-_](?=[\w-]*[\dA-Z])[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|[spr]k[-_](?:live|test|proj|ant)[-_][\w-]{8,}"
    r"|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{30,}"
    r"|(?:hf|npm|gsk|whsec)_[A-Za-z\d]{24,}|pypi-[\w-]{40,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|(?<=://)[^/\s:@]{0,99}:(?![$<{*])[^/\s@]{1,200}(?=@)"
    r"|hooks\.slack\.com/services/[\w/]+"
)
_NAMED = re.compile(
    r"(?P<name>pass(?:word|wd|phrase|code)|secret|token|(?:api|access|private|secret)[ _-]?key"
    r"|credentials?|bearer|\bpin)(?![a-z])[\"'`]?"
    r"(?P<link>\s{0,3}[:=]\s{0,3}|(?: (?:for|of|to|on|at)(?: \S+){1,4}?)? (?:is|was):? | )"
    r"(?P<value>\"[^\"\n]{4,99}\"|'[^'\n]{4,99}'|\S{4,})",
    re.IGNORECASE,
)
# A variable, a placeholder, a path, an address or code says where a secret is, not what it is.
_POINTER = re.compile(
    r"[$<{%~/.\[*].*|[A-Z]+(_[A-Z\d]+)+|https?://.*|\w+(\.\w+)*[(\[].*|\w+\.[a-z.]+"
)
_VARIABLE = re.compile(r"\b([A-Z][A-Z\d_]{2,60})=[\"']?([^\s\"']{8,200})")
# A member in a debugger's summary of a dictionary or an object.
_MEMBER = re.compile(r"""\b(?P<name>\w{1,60})['"]?\s?[:=]\s?(?P<value>'[^']*'?|"[^"]*"?)""")
_LONG = re.compile(r"(?<![\w+/=-])[A-Za-z\d+/]{32,}={0,2}")


def _is_value(found: re.Match[str]) -> bool:
    """Return whether the text after a word such as "password" looks like the secret itself."""
    given, link = found["value"], found["link"]
    value = given.rstrip(".,;:)").strip("\"'`")
    if len(value) < 4 or _POINTER.fullmatch(value):
        return False
    if found["name"].lower() == "pin":
        return value.isdigit()
    is_password = found["name"].lower().startswith("pass")
    has_digit = any(map(str.isdigit, value))
    if link == " ":
        return has_digit and len(value) >= (6 if is_password else 12) and value[0].isalpha()
    if is_password:
        is_set_off = link.strip() in (":", "=") or given[0] in "\"'`"
        is_odd = value.count("-") > 1 or re.search("[!@#$%^&*_]|[a-z][A-Z]", value)
        return bool(has_digit or is_odd or (is_set_off and value not in ("None", "null")))
    return len(value) >= 8 and (has_digit or link.strip() == "=")


def _is_random(text: str) -> bool:
    """Return whether it looks like a random key, rather than a commit hash, path or long name."""
    changes = len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]", text))
    return changes >= len(text) / 5 and all(re.search(k, text) for k in ("[a-z]", "[A-Z]", r"\d"))


class Secrets:
    def __init__(self, known: Iterable[str]) -> None:
        """`known` are secret values, such as those of the environment's secret variables."""
        self._known = {v for v in known if len(v) >= _SHORTEST_KNOWN and not v.startswith("/")}

    @classmethod
    def of_variables(cls, environ: Mapping[str, str], keys: Collection[str]) -> "Secrets":
        """Start from the secret variables' values. `keys` names those that hold providers' keys."""
        return cls(v for name, v in environ.items() if name in keys or is_secret_variable(name, v))

    def collect(self, text: str) -> None:
        """Remember the values that this text calls secrets, to redact them wherever they appear."""
        named = (found["value"] for found in _NAMED.finditer(text) if _is_value(found))
        values = (value.rstrip(".,;:)").strip("\"'`") for value in named)
        self._known |= {value for value in values if len(value) >= 6 and not value.isalpha()}

    def collect_variables(self, text: str) -> None:
        """Remember secret `NAME=value` pairs in code or output, where `collect` would overmatch."""
        for name, value in _VARIABLE.findall(text):
            is_plain = _POINTER.fullmatch(value) or value.isalpha() or value.isdigit()
            if is_secret_variable(name, value) and not is_plain:
                self._known.add(value)

    def collect_dotenv(self, text: str) -> None:
        """Remember the values of a `.env` file's secret variables."""
        pairs = {one.key: one.value for one in parse_stream(io.StringIO(text)) if one.key}
        self._known |= self.of_variables({k: v or "" for k, v in pairs.items()}, ())._known

    def redact(self, text: str) -> str:
        for value in sorted(self._known, key=len, reverse=True):  # one may be a part of another
            text = text.replace(value, _HIDDEN)
        text = _SHAPES.sub(_HIDDEN, text)
        text = _NAMED.sub(
            lambda m: m[0].removesuffix(m["value"]) + _HIDDEN if _is_value(m) else m[0], text
        )
        return _LONG.sub(lambda m: _HIDDEN if _is_random(m[0]) else m[0], text)

    def redact_value(self, name: str, value: str) -> str:
        """Redact a value as a debugger shows it. A string with a secret's name is hidden."""
        if self._hides(name, value):
            return _HIDDEN
        return self.redact(_MEMBER.sub(self._redact_member, value))

    def _hides(self, name: str, value: str) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).strip("_").lower()
        # An adapter may put an address or a type around the string, and may cut it short.
        found = re.match(r"""[^'"`{[]*(['"`])((?:\\.|(?!\1).)+)""", value, re.DOTALL)
        if not (text := found and found[2]) or not is_secret_variable(words, text):
            return False
        # Many a `key` or `token` is a loop's or a parser's, and those are short or plain words.
        if words in ("key", "token") and (len(text) < 16 or text.isalpha()):
            return False
        self._known |= {text} if len(text) >= _SHORTEST_KNOWN else set()
        return True

    def _redact_member(self, found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        return found[0].removesuffix(value) + (_HIDDEN if self._hides(name, value) else value)

    def is_in(self, text: str) -> bool:
        return _HIDDEN in text or self.redact(text) != text
