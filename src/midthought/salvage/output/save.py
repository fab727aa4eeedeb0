"""The result as a report, and as a folder that holds every block."""

import json
import re
from pathlib import Path

from midthought.base.errors import UsageError
from midthought.salvage.result import Placement, Salvaged, Unplaced


def report(result: Salvaged, check_passed: bool | None) -> dict[str, object]:
    return {
        "salvaged": True,
        "check_passed": check_passed,
        "files": [change.path for change in result.changes],
        "placements": [_described(each) | {"path": each.path} for each in result.placements],
        "unplaced": [_described(each) | {"reason": each.reason} for each in result.unplaced],
        "patch": result.patch.decode(errors="surrogateescape"),
    }


def _described(block: Placement | Unplaced) -> dict[str, object]:
    draft = block.draft
    return {"block": block.block, "title": draft.title, "start": draft.start, "end": draft.end, "why": block.why}


def require_empty(folder: Path) -> None:
    if folder.is_dir() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty. Give --out a new folder.")


def save(result: Salvaged, check_passed: bool | None, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for each in result.blocks:
            (folder / _file_name(each)).write_bytes(each.draft.text.encode(errors="replace"))
        (folder / "salvaged.patch").write_bytes(result.patch)
        (folder / "salvaged.json").write_text(json.dumps(report(result, check_passed), indent=2) + "\n")
    except OSError as error:
        raise UsageError(f"Cannot save the blocks in {folder}: {error.strerror}.") from None


def _file_name(block: Placement | Unplaced) -> str:
    """The model's words are reduced to letters. The suffix keeps builds and test runners away from the file."""
    outcome = "placed" if isinstance(block, Placement) else block.reason
    title = "-".join(re.findall(r"[A-Za-z0-9]+", block.draft.title))[:40]
    return f"{block.block:03}-{outcome}-{title}.txt"
