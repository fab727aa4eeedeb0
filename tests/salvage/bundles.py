"""Reads the model-written cases in `cases/`.

`==== name` starts a case and its thought. `---- path` starts a file, in which a line that begins with `+|` is there
only after the patch, and one that begins with `-|` only before it. A file of only `+|` lines is new. A line that begins
with `?|` is drafted but has no sure place, so it is there neither before nor after.
"""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    name: str
    thought: str
    before: dict[str, str]
    after: dict[str, str]


def load_cases() -> list[Case]:
    cases = []
    for bundle in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        _, *parts = re.split(r"^==== (.+)\n", bundle.read_text(encoding="utf-8"), flags=re.MULTILINE)
        cases += [_case(f"{bundle.stem}/{name}", text) for name, text in zip(parts[::2], parts[1::2], strict=True)]
    return cases


def _case(name: str, text: str) -> Case:
    thought, *parts = re.split(r"^---- (.+)\n", text, flags=re.MULTILINE)
    files = dict(zip(parts[::2], parts[1::2], strict=True))
    return Case(name, thought.removesuffix("\n"), _side(files, "-|", "+|"), _side(files, "+|", "-|"))


def _side(files: dict[str, str], own: str, other: str) -> dict[str, str]:
    texts = {
        path: "".join(line.removeprefix(own) for line in text.splitlines(True) if not line.startswith((other, "?|")))
        for path, text in files.items()
    }
    return {path: text for path, text in texts.items() if text}


def write_tree(root: Path, files: dict[str, str]) -> Path:
    root.mkdir(exist_ok=True)
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode(errors="surrogateescape"))
    return root


def read_tree(root: Path) -> dict[str, str]:
    files = (each for each in root.rglob("*") if each.is_file() and ".git" not in each.relative_to(root).parts)
    return {each.relative_to(root).as_posix(): each.read_bytes().decode(errors="surrogateescape") for each in files}
