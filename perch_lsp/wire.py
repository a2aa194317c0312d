"""Converts Perch's types to and from JSON with camelCase keys, for the protocol and database."""

import enum
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
from cattrs.v import format_exception

from perch_lsp.errors import UsageError

T = TypeVar("T")
Json = dict[str, Any]

_NOUNS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


def strict_converter(**options: Any) -> cattrs.Converter:
    """Return a converter that refuses a value of the wrong type, which cattrs would coerce."""
    converter = cattrs.Converter(**options)
    for scalar in _NOUNS:
        converter.register_structure_hook(scalar, _scalar)
    converter.register_structure_hook(enum.StrEnum, _member)

    @converter.register_structure_hook_factory(lambda t: getattr(t, "__origin__", None) is list)
    def _list(annotation: Any) -> Callable[[Any, Any], Any]:
        return _only(list, "a list", cattrs.cols.list_structure_factory(annotation, converter))

    return converter


def _scalar(value: object, wanted: type) -> object:
    if type(value) is wanted or (wanted is float and type(value) is int):
        return value
    raise UsageError(f"must be {_NOUNS[wanted]}")


def _member(value: object, wanted: type[enum.StrEnum]) -> enum.StrEnum:
    if value in list(wanted):
        return wanted(str(value))
    raise UsageError(f"must be one of {', '.join(wanted)}, not {value!r}")


def _only(kind: type, noun: str, hook: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(value: object, annotation: object) -> object:
        if not isinstance(value, kind):
            raise UsageError(f"must be {noun}")
        return hook(value, annotation)

    return checked


def structure(
    converter: cattrs.Converter, data: object, cls: type[T], spell: Callable[[str], str] = str
) -> T:
    """Build `cls`, or raise a UsageError that names each wrong key as `spell` writes it."""
    if attrs.has(cls) and not isinstance(data, dict):
        raise UsageError("an object is needed")
    try:
        return converter.structure(data, cls)
    except cattrs.BaseValidationError as error:
        problems = cattrs.transform_error(error, format_exception=_describe)
        pairs = (problem.rpartition(" @ $") for problem in problems)
        sentences = (f"{spell(where.lstrip('.'))} {what}".strip() for what, _, where in pairs)
        raise UsageError("; ".join(sentences)) from None


def _describe(error: BaseException, annotation: type | None) -> str:
    if isinstance(error, UsageError):
        return str(error)
    if isinstance(error, KeyError):
        return "is missing"
    return format_exception(error, annotation)


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


_converter = strict_converter()
_converter.register_unstructure_hook(Path, str)


def _renames(cls: type) -> dict[str, Any]:
    # A field that is None by default is left out while it is None.
    return {
        field.name: override(rename=camel(field.name), omit_if_default=field.default is None)
        for field in attrs.fields(cls)
    }


# cattrs empties its own cache whenever it meets a new type of list or dict, so these have theirs.
@_converter.register_unstructure_hook_factory(attrs.has)
@functools.cache
def _unstructure(cls: type) -> Callable[[Any], Json]:
    return make_dict_unstructure_fn(cls, _converter, **_renames(cls))


@_converter.register_structure_hook_factory(attrs.has)
@functools.cache
def _structure(cls: type) -> Callable[[Any, Any], Any]:
    return _only(dict, "an object", make_dict_structure_fn(cls, _converter, **_renames(cls)))


# A class whose JSON is not simply its fields returns what to dump from a `to_wire` method.
_converter.register_unstructure_hook_func(
    lambda cls: hasattr(cls, "to_wire"), lambda value: dump(value.to_wire())
)


def dump(value: object) -> Any:
    return _converter.unstructure(value)


def load(data: object, cls: type[T]) -> T:
    """Build `cls` from JSON. Unknown keys are ignored, so that a newer client can add some."""
    return structure(_converter, data, cls, camel)


def prepare(cls: Any) -> None:
    """Generate the code that converts this type, which its first use would wait for."""
    _converter.get_structure_hook(cls)
    _converter.get_unstructure_hook(cls)
