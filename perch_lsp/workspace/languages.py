"""Tells code from other files, and finds a text's first syntax error."""

import ast
import functools
import importlib
import json
import sys
import tomllib
import warnings
from pathlib import PurePath
from typing import TYPE_CHECKING

from attrs import frozen

if TYPE_CHECKING:
    from tree_sitter import Language

# The module of each tree-sitter grammar and the function in it, with the suffixes that it reads.
_GRAMMARS = {
    ("bash", "language"): ".sh .bash",
    ("c", "language"): ".c",
    ("cpp", "language"): ".h .cc .cpp .cxx .hh .hpp",
    ("go", "language"): ".go",
    ("java", "language"): ".java",
    ("javascript", "language"): ".js .jsx .mjs .cjs",
    ("lua", "language"): ".lua",
    ("ruby", "language"): ".rb",
    ("rust", "language"): ".rs",
    ("typescript", "language_typescript"): ".ts .mts .cts",
    ("typescript", "language_tsx"): ".tsx",
}
_GRAMMAR_OF = {suffix: key for key, suffixes in _GRAMMARS.items() for suffix in suffixes.split()}
_OTHER_CODE = ".py .cs .kt .swift .scala .php .dart .ex .exs .hs .ml .zig .m .pl .vue .svelte"
_MAX_CHARACTERS = 1_000_000


@frozen
class SyntaxFault:
    line: int  # from 1
    message: str


def is_code(name: str) -> bool:
    suffix = PurePath(name).suffix.lower()
    return suffix in _GRAMMAR_OF or suffix in _OTHER_CODE.split()


def new_syntax_fault(name: str, before: str, after: str) -> SyntaxFault | None:
    """Return an error that `after` has, if it has more than `before`. It blocks.

    Errors that were there before don't count, since a parser may not know a language's dialect.
    """
    if len(after) > _MAX_CHARACTERS or not (faults := _faults(name, after)):
        return None
    earlier = _faults(name, before) if before.strip() else []
    if len(faults) <= len(earlier):
        return None
    known = {fault.message for fault in earlier}
    return next((fault for fault in faults if fault.message not in known), faults[0])


def _faults(name: str, text: str) -> list[SyntaxFault]:
    suffix = PurePath(name).suffix.lower()
    if suffix in _GRAMMAR_OF:
        return _grammar_faults(_GRAMMAR_OF[suffix], text)
    fault = _python_fault(text) if suffix in (".py", ".pyi") else _data_fault(suffix, text)
    return [fault] if fault else []


def _python_fault(text: str) -> SyntaxFault | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        version = "{}.{}".format(*sys.version_info)
        return SyntaxFault(error.lineno or 1, f"{error.msg} (as Python {version} reads it)")
    except (ValueError, RecursionError, MemoryError):
        return None
    return None


def _data_fault(suffix: str, text: str) -> SyntaxFault | None:
    import yaml

    try:
        if suffix == ".json":
            json.loads(text)
        elif suffix == ".toml":
            tomllib.loads(text)
        elif suffix in (".yml", ".yaml"):
            list(yaml.parse(text))
    except json.JSONDecodeError as error:
        return SyntaxFault(error.lineno, error.msg)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).partition(" (at line ")
        return SyntaxFault(int(place.partition(",")[0] or text.count("\n") or 1), message)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        return SyntaxFault(line + 1, error.problem or "invalid YAML")
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
    return None


@functools.cache
def _language(grammar: tuple[str, str]) -> "Language":
    from tree_sitter import Language

    module, function = grammar
    return Language(getattr(importlib.import_module(f"tree_sitter_{module}"), function)())


def _grammar_faults(grammar: tuple[str, str], text: str) -> list[SyntaxFault]:
    from tree_sitter import Parser

    data = text.encode(errors="replace")
    faults, waiting = [], [Parser(_language(grammar)).parse(data).root_node]
    while waiting:
        node = waiting.pop()
        line = data.count(b"\n", 0, node.start_byte) + 1
        if node.is_missing:
            faults.append(SyntaxFault(line, f"`{node.type}` is missing"))
        elif node.is_error:
            start = data[node.start_byte : node.end_byte].partition(b"\n")[0][:60]
            faults.append(
                SyntaxFault(line, f"can't be parsed from `{start.decode(errors='replace')}`")
            )
        else:
            waiting += [child for child in reversed(node.children) if child.has_error]
    return faults
