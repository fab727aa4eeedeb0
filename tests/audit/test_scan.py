"""`midthought scan`, as a user runs it."""

import csv
import gzip
import io
import os
from pathlib import Path

import pytest

from tests.sessions.samples import (
    DONE,
    DRAFT,
    LIST,
    LOOP,
    WRITE,
    claude,
    cut,
    lines,
    pi,
    put,
    recorded,
    run,
    scan,
    server_log,
    tar,
    turn,
)

TEXT = {"type": "text", "text": "Done."}


def benchmark():
    """153 runs: 15 with a cap hit, 13 of those reasoning-only, nine that wrote nothing."""
    look, work = turn(call=LIST), turn(call=WRITE, tokens=900)
    runs = [[look, cut(DRAFT)]] * 5 + [[look, cut(LOOP)]] * 4
    runs += [[work, cut(DRAFT)]] * 2 + [[cut(DRAFT), cut(LOOP), work, DONE]] * 2
    runs += [[cut("", call=WRITE, failed=True), work, DONE]] * 2
    runs += [[look, turn(call=WRITE, tokens=27_000), DONE]] * 3 + [[look, work, DONE]] * 135
    return {f"run-{n}/.pi/agent/sessions/--project--/s.jsonl": pi(*turns, name=str(n)) for n, turns in enumerate(runs)}


def test_files_that_break_off_at_different_places_share_one_note(tmp_path):
    for size in range(20, 30):
        put(tmp_path / f"runs/{size}.jsonl", pi()[:size])

    (note,) = [line for line in run("scan", tmp_path / "runs").stdout.splitlines() if line.startswith("Not read")]

    assert note.endswith("22.jsonl and 7 more: not valid JSON, perhaps cut short.")


def test_a_benchmarks_archive_gives_its_figures_from_one_command(tmp_path):
    archive = put(tmp_path / "runs.tgz", gzip.compress(tar(benchmark())))

    table, result = run("scan", archive).stdout, scan(archive, "--by", "folder")

    assert (
        "153 runs: 15 with a cap hit, 13 of those reasoning-only, 9 of those wrote nothing (5 drafts, 4 loops)."
        in table
    )
    totals = result["totals"]
    assert (totals["cap_hits"], totals["loops"], totals["near_misses"], totals["runs"]["recovered"]) == (17, 6, 3, 4)
    assert (totals["tokens_lost"], totals["seconds_lost"]) == (17 * 32_000, 17 * 60)
    assert (totals["runs"]["lost"], totals["runs"]["causes"]) == (11, {"cut_draft": 7, "loop": 4})
    assert totals["recommended_cap"]["tokens"] == 65_536
    assert [group["name"] for group in result["groups"]][:2] == [f"{archive}/run-0", f"{archive}/run-1"]
    healthy = result["sessions"][15]
    assert (healthy["cap"], healthy["cap_source"], healthy["largest_share_of_cap"]) == (32_000, "inferred", 0.844)


def test_a_loop_is_no_reason_to_raise_the_cap():
    advice = scan("-", stdin=pi(turn(call=LIST, tokens=5_000), cut(LOOP)))["totals"]["recommended_cap"]
    assert (advice["tokens"], advice["was_enough"]) == (32_000, True)


def test_a_recorded_cap_beats_a_given_one():
    (told,) = scan("-", "--cap", 50, stdin=recorded("claude-code/healthy.jsonl"))["sessions"]
    (untold,) = scan("-", "--cap", 50, stdin=recorded("pi/healthy.jsonl"))["sessions"]

    assert (told["cap"], told["cap_source"], told["near_misses"]) == (1_024, "recorded", 0)
    assert (untold["cap"], untold["cap_source"], untold["near_misses"]) == (50, "given", 1)


def test_what_cannot_be_told_is_null_and_never_zero(tmp_path):
    put(tmp_path / "old.jsonl", lines(claude(1, TEXT)))
    put(tmp_path / "new.jsonl", pi(DONE))

    totals = scan(tmp_path)["totals"]
    log = scan("-", stdin=server_log(21, 4_096))["totals"]
    hidden = scan("-", stdin=pi(cut("")))["totals"]

    assert (totals["turns"], totals["cap_hits"], totals["not_counted"]["cap_hits"]) == (2, None, 1)
    assert (log["cap_hits"], log["reasoning_only"], log["loops"], log["tokens_lost"]) == (1, None, None, None)
    assert (hidden["reasoning_only"], hidden["drafts"], hidden["loops"]) == (1, None, None)


def test_files_that_cannot_be_read_are_listed_with_the_reason(tmp_path):
    put(tmp_path / "empty.jsonl", b"")
    put(tmp_path / "main.go", b"package main\n")

    result = scan(tmp_path, tmp_path / "missing")

    assert [(Path(file["source"]).name, file["reason"], file["suspect"]) for file in result["unread"]] == [
        ("empty.jsonl", "the file is empty", True),
        ("main.go", "not a session file, server log or journal", False),
        ("missing", "No such file or directory", True),
    ]
    assert result["totals"]["cap_hits"] is None
    assert run("scan", tmp_path).exit_code == 2


@pytest.mark.parametrize("log", ["run/server.log", "logs/server.log", "server.log"])
def test_a_server_log_is_a_cross_check_and_is_not_counted_again(tmp_path, log):
    put(tmp_path / "run/s.jsonl", pi(turn(call=LIST, tokens=77), turn(call=LIST, tokens=91), DONE))
    put(tmp_path / log, server_log(77, 91, 50))
    assert [check["disagreements"] for check in scan(tmp_path)["cross_checks"]] == [[]]

    put(tmp_path / log, server_log(77, 91, 8_192, 50))
    result = run("scan", tmp_path, "--fail-on", "cap-hits")

    assert "3 turns: 0 cap hits" in result.stdout
    assert "turns 4 against 3, cap hits 1 against 0" in result.stdout
    assert result.exit_code == 3


def test_a_log_of_other_work_counts_by_itself(tmp_path):
    put(tmp_path / "run/s.jsonl", pi(DONE))
    put(tmp_path / "other/server.log", server_log(77, 91))
    assert scan(tmp_path)["totals"]["turns"] == 3


def test_one_session_in_two_formats_or_by_two_paths_counts_once(tmp_path):
    for name in ("loop.db", "loop.json"):
        put(tmp_path / name, recorded(f"opencode/{name}"))

    result = scan(tmp_path, tmp_path / "loop.db")

    assert (result["totals"]["cap_hits"], len(result["copies"])) == (1, 1)


def test_a_delegates_cut_belongs_to_its_parents_run(tmp_path):
    thinking = {"type": "thinking", "thinking": DRAFT}
    put(tmp_path / "main.jsonl", lines(claude(1, TEXT, "end_turn")))
    put(tmp_path / "main/subagents/a.jsonl", lines(claude(2, thinking, "max_tokens", 1_024, isSidechain=True)))

    totals = scan(tmp_path)["totals"]

    assert (totals["sessions"], totals["runs"]["total"], totals["runs"]["with_cap_hit"]) == (2, 1, 1)


def test_with_no_path_it_reads_the_usual_folders(tmp_path, monkeypatch):
    for name in (
        "QWEN_HOME",
        "CLINE_DIR",
        "KILO_DB",
        "CLAUDE_CONFIG_DIR",
        "OPENCODE_DB",
        "PI_CODING_AGENT_DIR",
        "PI_CODING_AGENT_SESSION_DIR",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    assert "No harness has sessions in" in run("scan").stderr
    put(Path.home() / ".claude/projects/-p/a.jsonl", recorded("claude-code/loop.jsonl"))
    put(Path.home() / ".local/share/opencode/opencode.db", recorded("opencode/loop.db"))
    put(Path.home() / ".pi/agent/sessions/--p--/a.jsonl", recorded("pi/loop.jsonl"))
    put(tmp_path / "sessions/2026/01/01/rollout.jsonl", recorded("codex/loop.jsonl"))
    put(Path.home() / ".qwen/projects/-p/chats/a.jsonl", recorded("qwen-code/healthy.jsonl"))
    put(Path.home() / ".local/share/kilo/kilo.db", recorded("kilo/healthy.db"))
    put(Path.home() / ".cline/data/sessions/a/a.messages.json", recorded("cline/healthy.json"))
    put(Path.home() / ".config/mini-swe-agent/last_mini_run.traj.json", recorded("mini-swe-agent/healthy.json"))

    groups = scan("--by", "harness")["groups"]

    healthy = dict.fromkeys(("qwen-code", "kilo", "cline", "mini-swe-agent"), 0)
    looping = {"claude-code": 4, "codex": 1, "opencode": 1, "pi": 1}
    assert {group["name"]: group["loops"] for group in groups} == healthy | looping


@pytest.mark.parametrize(
    ("gates", "code"), [("lost", 3), ("loops", 0), ("loops,reasoning-only", 3), ("unread", 0), ("typo", 2)]
)
def test_fail_on(gates, code):
    assert run("scan", "-", "--fail-on", gates, stdin=pi(cut())).exit_code == code


def test_a_models_name_stays_text_in_a_table_and_in_csv(tmp_path):
    put(tmp_path / os.fsdecode(b"\xff.jsonl"), pi(cut(model="=1+1\x1b[2J[bold]")))
    put(tmp_path / "bad.jsonl", b"{")

    table = run("scan", tmp_path, "--by", "model").stdout
    session, unread = csv.DictReader(io.StringIO(run("scan", tmp_path, "--csv").stdout))

    assert "=1+1\\x1b[2J[bold]" in table
    assert (session["model"], session["cap_hits"], session["window"]) == ("'=1+1\\x1b[2J[bold]", "1", "")
    assert unread["unread"].startswith("not valid JSON")


def test_it_points_to_salvage_only_for_a_lost_thought_that_holds_code():
    draft = "I will write add.py:\n\n```python\ndef add(a, b):\n    return a + b\n```\n"

    lost, wordy, recovered = (
        run("scan", "-", stdin=pi(*turns)).stdout
        for turns in ([cut(draft)], [cut("Hm.")], [cut(draft), turn(call=WRITE), DONE])
    )

    assert "midthought salvage " in lost
    assert "salvage" not in wordy + recovered
