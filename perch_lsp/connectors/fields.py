"""One field of an MCP server's form: what it takes, and how a typed answer becomes its value."""

import datetime
import math
import re
from collections.abc import Callable
from typing import Any

from attrs import frozen

from perch_lsp.connectors.content import short_line
from perch_lsp.errors import UsageError
from perch_lsp.wire import Json

Value = str | int | float | bool | list[str]

_BOOLEANS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {}",
    "maxItems": "at most {}",
}
_FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "email": ("an email address", re.compile(r"[^@\s]+@[^@\s]+").fullmatch),
    "uri": (
        "an address such as https://example.com",
        re.compile(r"[A-Za-z][\w+.-]*:\S+").fullmatch,
    ),
    "date": ("a date such as 2030-01-31", datetime.date.fromisoformat),
    "date-time": (
        "a time such as 2030-01-31T09:00:00Z",
        lambda text: datetime.datetime.fromisoformat(text).tzinfo,
    ),
}


@frozen
class Field:
    name: str
    schema: Json
    required: bool

    @property
    def title(self) -> str:
        return short_line(str(self.schema.get("title") or self.name), 80)

    @property
    def default(self) -> Value | None:
        return self.schema.get("default")

    @property
    def is_number(self) -> bool:
        return self.schema.get("type") in ("integer", "number") and not self.choices

    @property
    def choices(self) -> dict[str, Any]:
        """The values that it offers, by label."""
        if self.schema.get("type") == "boolean":
            return {"Yes": True, "No": False}
        source = self.schema.get("items", self.schema)
        titled = [one for one in source.get("oneOf") or source.get("anyOf") or [] if "const" in one]
        values = [one["const"] for one in titled] or source.get("enum", [])
        titles = [one.get("title", one["const"]) for one in titled] or source.get("enumNames", [])
        labels = [short_line(str(title), 80) for title in titles]
        if len(set(labels)) != len(values):
            labels = [short_line(str(value), 80) for value in values]
        return dict(zip(labels, values, strict=True))

    @property
    def expects(self) -> str:
        """What it takes, such as `a whole number, at least 1`."""
        kind = self.schema.get("type")
        if kind == "array":
            what = "any of the options, with commas between"
        elif self.choices:
            what = "one of the options"
        elif self.is_number:
            what = "a whole number" if kind == "integer" else "a number"
        else:
            what = _FORMATS.get(self.schema.get("format", ""), ("text",))[0]
        return ", ".join([what, *(_LIMITS[key].format(n) for key, n in self._limits().items())])

    def parse(self, answer: str) -> Value:
        """Return the value that an answer stands for. Raise UsageError if it doesn't fit."""
        try:
            value = self._convert(answer)
            size = value if isinstance(value, int | float) else len(value)
            limits = self._limits().items()
            if all(size >= n if key.startswith("min") else size <= n for key, n in limits):
                return value
        except (ValueError, KeyError):
            pass
        raise UsageError(f"That answer doesn't fit. Give {self.expects}.")

    def _limits(self) -> dict[str, float]:
        given = {key: self.schema.get(key) for key in _LIMITS}
        return {key: limit for key, limit in given.items() if isinstance(limit, int | float)}

    def _convert(self, answer: str) -> Value:
        kind = self.schema.get("type")
        if kind == "boolean":
            return _BOOLEANS[answer.lower()]
        if kind == "array":
            parts = [answer] if answer in self.choices else answer.split(",")
            return list(dict.fromkeys(str(self._chosen(part.strip())) for part in parts))
        if self.choices:
            return self._chosen(answer)
        if kind == "integer":
            return int(answer)
        if kind == "number":
            if not math.isfinite(number := float(answer)):
                raise ValueError(answer)
            return number
        if (form := _FORMATS.get(self.schema.get("format", ""))) and not form[1](answer):
            raise ValueError(answer)
        return answer

    def _chosen(self, answer: str) -> Value:
        named: dict[str, Value] = {str(value): value for value in self.choices.values()}
        named |= self.choices
        folded = {label.lower(): value for label, value in named.items()}
        return named[answer] if answer in named else folded[answer.lower()]


def fields_of(schema: Json) -> list[Field]:
    required = schema.get("required") or []
    return [Field(name, one, name in required) for name, one in schema["properties"].items()]
