"""Makes the Python of a `--check` command import from the copy what it would import from the original project.

An editable install names the original in a `.pth` file or a finder, which may be in an environment that must not be
changed. This file is put on `PYTHONPATH`, and runs in whichever Python 3 the project uses. Midthought never imports it.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

ORIGINAL = os.environ["MIDTHOUGHT_CHECK_ORIGINAL"] + os.sep
COPY = os.environ["MIDTHOUGHT_CHECK_COPY"] + os.sep


def in_copy(path: str) -> str:
    real = os.path.realpath(path) + os.sep
    if not real.startswith(ORIGINAL) or real.startswith(COPY):
        return path
    return (COPY + real[len(ORIGINAL) :]).rstrip(os.sep)


class CopyFinder:
    """Asks the other finders, and moves their answer into the copy."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        folders = None if path is None else [in_copy(each) for each in path]
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, folders, target) for each in others)), None)
        if spec and spec.origin and spec.has_location and in_copy(spec.origin) != spec.origin:
            return importlib.util.spec_from_file_location(name, in_copy(spec.origin))
        return spec


def run_the_hidden_namesake() -> None:
    own = max(index for index, each in enumerate(sys.path) if Path(each) == Path(__file__).parent)
    spec = PathFinder.find_spec("sitecustomize", sys.path[own + 1 :])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.path[:] = [in_copy(each) for each in sys.path]
sys.meta_path.insert(0, CopyFinder())
run_the_hidden_namesake()
