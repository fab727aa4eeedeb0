"""After a real run under `--observe`, the harness's own files and the journal tell the same story."""

import json
import sys
from pathlib import Path

import pytest

from midthought.testing import Reply, ScriptedServer, scenario
from midthought.testing.scenarios import LOOP
from tests.real.rig.agents import CLAUDE, OPENCODE, PI, only
from tests.real.rig.desk import MIDTHOUGHT, PROMPT, Desk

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


STREAMS = {
    "claude": ("--output-format", "stream-json", "--verbose", "--include-partial-messages"),
    "opencode": ("--format", "json", "--thinking"),
    "pi": ("--mode", "json"),
}


@only(CLAUDE, OPENCODE, PI)
def test_an_event_stream_agrees_with_the_session_file(desk, tmp_path):
    with ScriptedServer(scenario("loop")) as server:
        desk.configure(server.url, cap=CAP)
        (tmp_path / "events").write_text(desk.bare(STREAMS[desk.agent.name]).output)

    found = figures(desk, str(tmp_path / "events"))
    assert found == figures(desk)
    assert found["loops"] == 1


def test_watch_reports_a_loop_and_stops_a_harness_that_loops_again(desk):
    """Only Claude Code retries a cut. The others end by themselves, and the watch ends with them."""
    slow_loop = Reply(LOOP * 300, end="cap", pause=(0, 1.5))
    script = '"$@" >/dev/null 2>&1 & exec "$0" -m midthought watch "$HOME" --pid $!'
    with ScriptedServer(lambda prompt: slow_loop if prompt.tools else Reply(text="A title")) as server:
        desk.configure(server.url, cap=CAP)
        result = desk.run("sh", "-c", script, sys.executable, *desk.agent.command, PROMPT)

    events = [json.loads(line) for line in result.output.splitlines() if line.startswith("{")]
    expected = (4, ["loop", "loop", "stop"]) if desk.agent is CLAUDE else (0, ["loop"])
    assert (result.code, [event.get("verdict", event["event"]) for event in events]) == expected
