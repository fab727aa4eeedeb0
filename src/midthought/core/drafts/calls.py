"""Reads tool calls that a model drafted inside its thought: JSON, XML, keyword arguments and here-documents."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from itertools import chain

from midthought.core.drafts.diffs import read_diff
from midthought.core.drafts.draft import Draft, Edit

_PATHS = ("path", "file_path", "filePath", "filename", "file", "target_file")
_CONTENTS = ("content", "contents", "file_text")
_OLDS = ("old_string", "oldString", "old_str", "oldText", "old_text", "old", "search")
_NEWS = ("new_string", "newString", "new_str", "newText", "new_text", "new", "replace")
_KEYS = "|".join(_PATHS + _CONTENTS + _OLDS + _NEWS)

_START = re.compile(
    rf"(?P<json>\{{\s{{0,40}}\"(?:{_KEYS})\"\s{{0,9}}:)"
    rf"|(?P<xml><(?:parameter=|parameter name=\"|arg_key>)?(?:{_KEYS})\"?(?:</arg_key>|>))"
    rf"|(?P<keywords>^(?:write|edit|create|str_replace)\w{{0,20}}\(\s{{0,40}}(?:{_KEYS}) ?=)"
    r"|(?P<heredoc>^(?:\$ |mkdir [^\n&]{1,200}&& )?cat (?=[^\n]{0,200}<<)(?=[^\n]{0,200}>))"
    r"|(?P<envelope>^\*\*\* Begin Patch)",
    re.MULTILINE | re.IGNORECASE,
)
_BEFORE_START = re.compile(r"[{<\n]")
_XML_ARGUMENT = re.compile(
    r"\s*<(?:parameter(?:=| name=\")(?P<parameter>\w+)\"?"
    r"|arg_key>(?P<arg_value>\w+)</arg_key>\s*<arg_value|(?P<tag>\w+))>"
)
_STRING = r"""(?:\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')"""
_KEYWORD_ARGUMENT = re.compile(rf"\s*,?\s*(\w+) ?= ?({_STRING})")
_REDIRECT = re.compile(r"(>>?) ?['\"]?([^\s'\"<>]+)")
_DELIMITER = re.compile(r"<<-? ?['\"]?(\w+)")
# Each call that never ends is read to the end of the text, so only so many are tried.
_MOST_BROKEN_CALLS = 20

Read = tuple[int, list[Draft]]


def drafted_calls(text: str, offset: int) -> Iterator[Draft]:
    """The file writes and edits in `text`, which lies at `offset` in the thought."""
    position = broken = 0
    while broken < _MOST_BROKEN_CALLS and (found := _next_start(text, position)):
        try:
            position, drafts = _READERS[found.lastgroup or ""](text, found.start(), offset)
            yield from drafts
        except ValueError, SyntaxError, RecursionError:
            position, broken = found.end(), broken + 1
            if _runs_to_the_end(text, found):
                yield Draft(offset + found.start(), offset + len(text), "", text[found.start() :], complete=False)
                return


def _next_start(text: str, position: int) -> re.Match[str] | None:
    """`_START.search`, tried only where a call can start. At every character it is eight times slower."""
    marks = _BEFORE_START.finditer(text, position)
    places = chain([position], (mark.end() if mark[0] == "\n" else mark.start() for mark in marks))
    return next(filter(None, (_START.match(text, place) for place in places)), None)


def _runs_to_the_end(text: str, found: re.Match[str]) -> bool:
    """Whether the cut interrupted the call, and the model did not just leave it and go on."""
    rest = text[found.start() :]
    if found.lastgroup == "xml" and "</" not in rest[:300]:
        return False
    return "\n```" not in rest and (found.lastgroup in ("heredoc", "envelope", "xml") or "\n\n" not in rest)


def _from_arguments(arguments: Mapping[str, object], start: int, end: int) -> list[Draft]:
    path = _first(arguments, _PATHS)
    listed = arguments.get("edits")
    changes = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else [arguments]
    pairs = [(_first(each, _OLDS), _first(each, _NEWS)) for each in changes]
    edits = tuple(Edit(old, new) for old, new in pairs if old and new is not None)
    if path and edits:
        return [Draft(start, end, "", "\n".join(edit.new for edit in edits), path=path, edits=edits)]
    if path and (content := _first(arguments, _CONTENTS)):
        return [Draft(start, end, "", content, path=path, whole_file=True)]
    return []


def _first(arguments: Mapping[str, object], keys: tuple[str, ...]) -> str | None:
    return next((value for key in keys if isinstance(value := arguments.get(key), str)), None)


def _json(text: str, start: int, offset: int) -> Read:
    arguments, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    return end, _from_arguments(arguments, offset + start, offset + end)


def _xml(text: str, start: int, offset: int) -> Read:
    arguments: dict[str, str] = {}
    end = start
    while (found := _XML_ARGUMENT.match(text, end)) and (name := found[found.lastgroup or 0]) not in arguments:
        close = f"</{name if found['tag'] else found.lastgroup}>"
        stop = text.find(close, found.end())
        if stop < 0:
            raise ValueError("the call never ends")
        arguments[name] = text[found.end() : stop].removeprefix("\n").removesuffix("\n")
        end = stop + len(close)
    return max(end, start + 1), _from_arguments(arguments, offset + start, offset + end)


def _keywords(text: str, start: int, offset: int) -> Read:
    arguments, end = {}, text.index("(", start) + 1
    while found := _KEYWORD_ARGUMENT.match(text, end):
        with warnings.catch_warnings(action="ignore"):
            arguments[found[1]], end = ast.literal_eval(found[2]), found.end()
    if not text[end : end + 80].lstrip(", \n").startswith(")"):
        raise ValueError("the call never ends")
    return end, _from_arguments(arguments, offset + start, offset + end)


def _heredoc(text: str, start: int, offset: int) -> Read:
    body = text.index("\n", start) + 1
    target, delimiter = _REDIRECT.search(text, start, body), _DELIMITER.search(text, start, body)
    if not target or not delimiter:
        return body, []
    close = re.compile(rf"^{delimiter[1]}\r?$", re.MULTILINE).search(text, body)
    if not close:
        raise ValueError("the here-document never ends")
    content, replaces = text[body : close.start()], target[1] == ">"
    return close.end(), [Draft(offset + start, offset + close.end(), "", content, path=target[2], whole_file=replaces)]


def _envelope(text: str, start: int, offset: int) -> Read:
    end = text.index("*** End Patch", start) + len("*** End Patch")
    return end, read_diff(offset + start, offset + end, text[start:end].replace("\r\n", "\n"))


_READERS = {"json": _json, "xml": _xml, "keywords": _keywords, "heredoc": _heredoc, "envelope": _envelope}
