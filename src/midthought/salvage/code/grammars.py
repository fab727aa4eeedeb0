"""Parses with the grammar of a file's language, where there is one."""

import ast
import importlib
import json
import tomllib
import warnings
from collections.abc import Callable
from functools import cache, lru_cache

lazy import yaml
lazy from tree_sitter import Language, Node, Parser, Tree

from midthought.salvage.code.lines import Lines, masked

# A language's wheel, and the function in it that returns the grammar.
GRAMMARS = {
    **{name: (name, "language") for name in ("python", "go", "javascript", "java", "c", "cpp", "rust")},
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
}
_STRICT: dict[str, Callable[[str], object]] = {"python": ast.parse, "json": json.loads, "toml": tomllib.loads}
_NO_BRACKET_RULE = ("markdown", "text", "rst", "html", "xml", "shell", "yaml", "")


@cache
def _parser(language: str) -> Parser:
    wheel, function = GRAMMARS[language]
    return Parser(Language(getattr(importlib.import_module(f"tree_sitter_{wheel}"), function)()))


@lru_cache(maxsize=32)
def parse(text: str, language: str) -> Tree:
    tree = _parser(language).parse(f"{text}\n".encode(errors="replace"))
    # A header's suffix does not say whether it is C or C++.
    if language == "c" and tree.root_node.has_error and not (other := parse(text, "cpp")).root_node.has_error:
        return other
    return tree


def breaks_syntax(before: Lines, after: Lines, language: str) -> bool:
    """Whether `after` has a fault that `before` lacks. Each check is skipped for a file that already fails it."""
    old, new = "\n".join(before), "\n".join(after)
    if language in _STRICT and (not old or _accepts(old, language)):
        return not _accepts(new, language)
    if language in ("c", "cpp") and (not old or parse(old, language).root_node.has_error):
        # Macros and conditionals make sound C that no grammar reads, so only its nesting can be checked.
        return _c_nesting(before) != _c_nesting(after)
    if language in GRAMMARS:
        faults = _faults(parse(new, language).root_node)
        return faults > 0 and faults > _faults(parse(old, language).root_node)
    if language == "markdown":
        return _fences(after) % 2 > _fences(before) % 2
    if language == "yaml":
        return _is_yaml(old) and not _is_yaml(new)
    if language == "shell":
        return _shell_blocks(before) != _shell_blocks(after)
    return language not in _NO_BRACKET_RULE and _open_brackets(before, language) != _open_brackets(after, language)


@lru_cache(maxsize=32)
def _accepts(text: str, language: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            _STRICT[language](text.encode(errors="replace").decode() + "\n")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    return True


@lru_cache(maxsize=32)
def _is_yaml(text: str) -> bool:
    try:
        list(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError, ValueError:
        return False
    return True


def _faults(root: Node) -> int:
    count, waiting = 0, [root] if root.has_error else []
    while waiting:
        faulty = [child for child in waiting.pop().children if child.has_error or child.is_missing]
        count += 0 if faulty else 1
        waiting += faulty
    return count


def _fences(lines: Lines) -> int:
    return sum(line.lstrip().startswith("```") for line in lines)


def _open_brackets(lines: Lines, language: str) -> list[int]:
    code = "".join(masked(lines, language))
    return [code.count(opener) - code.count(closer) for opener, closer in ("()", "[]", "{}")]


def _c_nesting(lines: Lines) -> list[int]:
    starts = ["".join(line.split())[:3] for line in lines if line.lstrip().startswith("#")]
    return [*_open_brackets(lines, "c"), starts.count("#if") - starts.count("#en")]


def _shell_blocks(lines: Lines) -> list[int]:
    said = " ".join(masked(lines, "shell")).replace(";", " ").split()
    pairs = (("if", "fi"), ("do", "done"), ("case", "esac"), ("{", "}"))
    return [said.count(opener) - said.count(closer) for opener, closer in pairs]
