"""No suite runs the benchmarks, so a name that has moved would break one unseen."""

import importlib
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"
MODULES = sorted(".".join(path.relative_to(FOLDER.parent).with_suffix("").parts) for path in FOLDER.rglob("*.py"))


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_can_be_imported(name):
    pytest.importorskip("gguf", reason="it comes with the `real` extra")

    assert importlib.import_module(name).__name__ == name
