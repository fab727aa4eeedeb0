"""Reads names out of text with no grammar: what a line defines, and which words are paths."""

import re
from collections.abc import Iterator

from midthought.core.drafts.languages import language_of_path

_LONGEST_HEADER = 240
_MODIFIERS = (
    "pub|public|private|protected|internal|export|default|static|final|abstract|async|suspend|override|open|inline|"
    "data|sealed|unsafe|const|extern|local|partial|case|enum|mutating|operator|companion|value|annotation"
)
_KEYWORDS = (
    "def|defp|defmodule|class|func|fn|fun|function|sub|proc|type|struct|enum|interface|trait|impl|object|module|"
    "class_name|namespace|mod|record|extension|protocol|message|service"
)
_BY_KEYWORD = re.compile(
    rf"(?:@\w+ )*(?:(?:{_MODIFIERS})(?:\(\w+\))? )*(?P<keyword>{_KEYWORDS})\*? "
    r"(?:\([^()]*\) |<[^()]*?> )?(?P<name>[A-Za-z_$][\w$.:]*?[?!]?)"
    r"(?=\s*(?:[(<{\[=;]|:(?![:\w])|$)"
    r"| (?:do|(?:\w+ )?constructor|with|extends|implements|struct|interface|for|where|func)\b)"
)
_BY_TYPE = re.compile(
    r"(?!(?:return|else|if|for|while|switch|new|throw|await|case|catch|do|when|match|yield|assert|using|try)\b)"
    r"(?:[\w<>\[\],.?*&:]+ ){1,6}[*&]*(?P<name>[A-Za-z_][\w:]*)\((?:[^;=]*\)[\w ,]*(?:\{.*|=>.*)|[^;=()]*\)?)$"
)
_SHELL_FUNCTION = re.compile(r"(?P<name>[\w:-]+) ?\(\) ?\{")
_PATH = re.compile(r"(?<![\w./\\@~:-])(?:[A-Za-z]:)?[\w./\\@~-]{3,240}(?![\w./\\@~(-])")
_PRODUCTS = {"node.js", "next.js", "vue.js", "react.js", "express.js", "three.js", "d3.js", "chart.js"}


def definition_on(line: str) -> tuple[str, str] | None:
    """The keyword and the name, if this line begins a definition. A C-style function has no keyword."""
    header = line.strip()[:_LONGEST_HEADER]
    if found := _BY_KEYWORD.match(header):
        return found["keyword"], found["name"]
    if "(" in header and (found := _SHELL_FUNCTION.match(header) or _BY_TYPE.match(header)):
        return "", found["name"]
    return None


def paths_in(text: str) -> Iterator[tuple[int, str]]:
    """Each word that reads as a file's path, with its offset."""
    for found in _PATH.finditer(text):
        word = found[0].rstrip(".-").replace("\\", "/")
        if word == "README":
            yield found.start(), "README.md"
        elif _is_path(word):
            yield found.start(), word.removeprefix("./")


def _is_path(word: str) -> bool:
    name = word.rpartition("/")[2]
    if "." not in name:
        return name in ("Makefile", "Dockerfile") or (word.count("/") > 0 and ".git/" in word)
    if name in (".gitignore", ".dockerignore", ".editorconfig", ".env.example"):
        return True
    if word.lower() in _PRODUCTS or "//" in word or name.startswith(("self.", "this.")):
        return False
    if "/" in word:
        return re.search(r"\.[a-z][a-z0-9]{0,9}$", name) is not None
    return bool(language_of_path(name)) and not name.startswith(".") and name.rpartition(".")[2].islower()


def title_of(text: str) -> str:
    lines = [line for line in text.split("\n") if line.strip()]
    margin = min((len(line) - len(line.lstrip()) for line in lines), default=0)
    found = (definition_on(line) for line in lines if not line[margin].isspace())
    names = list(dict.fromkeys(each[1] for each in found if each))
    title = ", ".join(names) or (lines[0].strip() if lines else "")
    return title if len(title) <= 60 else title[:57] + "..."
