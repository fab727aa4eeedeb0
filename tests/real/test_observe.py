"""After a real run under `--observe`, the harness's own files and the journal tell the same story."""

import json
from pathlib import Path

import pytest

from midthought.testing import ScriptedServer, scenario
from tests.real.rig.desk import MIDTHOUGHT, Desk

CAP = 2048
FIGURES = ("turns", "cap_hits", "reasoning_only", "loops", "context_full", "silent", "largest_reply_tokens")


def figures(desk: Desk, *paths: str) -> dict[str, int | None]:
    totals = json.loads(desk.run(*MIDTHOUGHT, "scan", "--json", *paths).output)["totals"]
    return {name: totals[name] for name in FIGURES}


def agreed_figures(desk: Desk) -> dict[str, int | None]:
    """With no path, `scan` has to find the harness's files by itself."""
    own = figures(desk)
    assert own == figures(desk, str(Path(desk.env["MIDTHOUGHT_HOME"], "journal.db")))
    return own


def test_a_thought_cut_by_real_llama_server(desk, llama):
    server = llama(thought_tokens=3000, cap=CAP)
    desk.configure(server.url, cap=CAP)

    assert not desk.guarded("--observe").wrote_file

    found = agreed_figures(desk)
    assert found["cap_hits"] == found["reasoning_only"] == found["turns"] >= 1
    assert desk.run(*MIDTHOUGHT, "check", str(desk.home)).code == 3


@pytest.mark.parametrize(("name", "figure"), [("loop", "loops"), ("cut-call", "cap_hits"), ("silent", "silent")])
def test_other_failures(desk, name, figure):
    with ScriptedServer(scenario(name)) as server:
        desk.configure(server.url, cap=CAP)
        desk.guarded("--observe")

    assert agreed_figures(desk)[figure] == 1
