"""Which runs a scan calls lost, and that every view of it agrees."""

import csv
import io
import json
import re

import pytest

from midthought.testing import Reply, prose
from tests.sessions.samples import DONE, DRAFT, LIST, LOOP, WRITE, claude, cut, lines, pi, put, run, scan, turn
from tests.support.live import eventually, guard_for
from tests.support.requests import PATHS, request

WORK, GAVE_UP = turn(call=WRITE), turn(text="I could not finish.")
TEXT, THINKING = {"type": "text", "text": "Done."}, {"type": "thinking", "thinking": DRAFT}
EDIT = {"type": "tool_use", "id": "t", "name": "Edit", "input": {}}
CUT_DELEGATE = claude(9, THINKING, "max_tokens", 1_024, isSidechain=True)
RUNS = {
    "answered-a-question": (pi(DONE), "ok", None),
    "cut-then-wrote": (pi(cut(), WORK, DONE), "ok", None),
    "cut-then-only-talked": (pi(cut(), GAVE_UP), "lost", "cut_draft"),
    "wrote-then-looped": (pi(WORK, cut(LOOP)), "lost", "loop"),
    "ended-inside-a-call": (pi(WORK, cut("", call=WRITE, failed=True)), "lost", "cut_call"),
    "ended-inside-text": (pi(WORK, cut(text="Half an")), "lost", "cut_text"),
    "ended-in-an-error": (pi(WORK, turn(stop="error", errorMessage="500", tokens=0)), "lost", "dropped"),
    "silent-then-answered": (pi(turn("Hm."), DONE), "ok", None),
    "killed": (pi(turn(call=LIST)), "killed", None),
    "delegate-cut-parent-wrote": (
        lines(claude(1, EDIT, "tool_use"), CUT_DELEGATE, claude(2, TEXT, "end_turn")),
        "ok",
        None,
    ),
    "delegate-cut-nobody-wrote": (lines(claude(1, TEXT, "end_turn"), CUT_DELEGATE), "lost", "cut_draft"),
    "delegate-alone": (lines(CUT_DELEGATE), None, None),
}


@pytest.mark.parametrize("name", RUNS)
def test_outcome_and_cause(name):
    content, *expected = RUNS[name]
    main = scan("-", stdin=content)["sessions"][0]
    assert [main["outcome"], main["cause"]] == expected


def test_headline_rows_groups_json_csv_and_page_agree(tmp_path):
    for name, (content, *_) in RUNS.items():
        put(tmp_path / "runs" / name / "s.jsonl", content.replace(b'"main"', json.dumps(name).encode()))
    lost, page = sum(outcome == "lost" for _, outcome, _ in RUNS.values()), tmp_path / "page.html"

    table = run("scan", tmp_path / "runs", "--html", page).stdout
    result = scan(tmp_path / "runs", "--by", "folder")
    rows = csv.DictReader(io.StringIO(run("scan", tmp_path / "runs", "--csv").stdout))

    assert f"{lost} of {len(RUNS)} runs lost: 2 cut_draft, " in table and "1 cannot be told" in table
    assert len(re.findall(r"  lost: \w+", table)) == page.read_text().count('<tr class="lost">') == lost
    assert result["totals"]["runs"]["lost"] == sum(group["runs"]["lost"] or 0 for group in result["groups"]) == lost
    assert sum(row["outcome"] == "lost" for row in rows) == lost


def test_a_run_whose_last_record_is_damaged_is_not_called_ok():
    assert scan("-", stdin=pi(DONE, cut()[:90] + b"\n"))["totals"]["runs"]["lost"] is None


def test_lost_runs_come_first_and_numbers_are_in_order(tmp_path):
    for number in (1, 2, 3, 10):
        put(tmp_path / f"run-{number}/s", pi(cut(), GAVE_UP) if number == 3 else pi(DONE))
    assert re.findall(r"^run-(\d+)", run("scan", tmp_path).stdout, re.M) == ["3", "1", "2", "10"]


def test_a_cut_belongs_to_the_model_that_it_happened_to(tmp_path):
    put(tmp_path / "s", pi(*[turn(call=LIST, model="first", tokens=900)] * 3, cut(model="second", tokens=1_024)))

    first, second = scan(tmp_path, "--by", "model")["groups"]

    assert (first["turns"], first["cap_hits"], first["near_misses"], first["runs"]["lost"]) == (3, 0, None, 0)
    assert (second["turns"], second["cap_hits"], second["runs"]["lost"]) == (1, 1, 1)
    assert "cut at" in second["recommended_cap"]["why"] and "cut at" not in first["recommended_cap"]["why"]
    assert re.search(r"^second +1 +1 ", run("scan", tmp_path).stdout, re.M)


def test_several_folders_are_each_a_group(tmp_path):
    for name in ("a/1", "a/2", "b/1"):
        put(tmp_path / name / "s", pi(cut()))

    groups = scan(tmp_path / "a", tmp_path / "b", "--by", "folder")["groups"]

    assert [(group["name"][-1], group["runs"]["lost"]) for group in groups] == [("a", 2), ("b", 1)]


@pytest.mark.parametrize(("content", "options"), [(pi(DONE), ["--cap", 32_000]), (pi(cut(LOOP)), [])], ids="ab")
def test_a_cap_that_cut_no_work_was_enough(content, options):
    assert "a cap of 32,000 was enough" in run("scan", "-", *options, stdin=content).stdout


def test_the_headline_counts_what_could_not_be_read(tmp_path):
    put(tmp_path / "good.jsonl", pi(DONE))
    for number in range(150):
        put(tmp_path / f"{number}.jsonl", b"")

    table = run("scan", tmp_path).stdout

    assert "0 of 1 run lost. 150 files could not be read." in table and table.count("Not read") == 1


@pytest.fixture
def journal(tmp_path, scripted_model, monkeypatch):
    """Sends each reply through a guard, and returns the records."""
    monkeypatch.setenv("MIDTHOUGHT_HOME", str(tmp_path / "state"))

    def send(*replies, headers=({},), tools=True):
        waiting = list(replies)
        with guard_for(scripted_model(lambda _: waiting.pop(0)).url, observe=True) as guard:
            for number in range(len(replies)):
                body = request("chat") | ({} if tools else {"tools": []})
                guard.send(PATHS["chat"], body, headers[number % len(headers)]).read()
                eventually(lambda number=number: len(guard.records) > number)
        return guard.records

    return send


ANSWER, CUT = Reply(prose(70), "B"), Reply(prose(200), end="cap")


def test_a_benchmark_with_no_tools_has_all_its_turns_counted(tmp_path, journal):
    journal(ANSWER, CUT, ANSWER, ANSWER, tools=False)
    totals = scan(tmp_path)["totals"]
    assert (totals["cap_hits"], totals["turns"]) == (1, 4)


def test_a_delegate_in_the_journal_is_no_run_of_its_own(tmp_path, journal):
    main = {"x-claude-code-session-id": "s"}
    journal(ANSWER, CUT, ANSWER, headers=(main, main | {"x-claude-code-agent-id": "a"}))
    runs = scan(tmp_path)["totals"]["runs"]
    assert (runs["total"], runs["with_cap_hit"], runs["lost"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("hours_later", "more_tokens", "runs", "note"),
    [(0, 0, 1, "Not counted twice"), (0, 5, 2, "Perhaps counted twice"), (1, 0, 2, "")],
    ids=["same-run", "same-time", "another-time"],
)
def test_a_journal_beside_its_session_counts_once(tmp_path, journal, hours_later, more_tokens, runs, note):
    (record,) = journal(ANSWER)
    when = {"timestamp": (record.started + 3_600 * hours_later) * 1_000, "durationMs": 10, "ended": None}
    put(tmp_path / "s.jsonl", pi(turn(text="B", tokens=record.billed_tokens + more_tokens, model=record.model, **when)))

    table = run("scan", tmp_path).stdout

    assert scan(tmp_path)["totals"]["runs"]["total"] == runs
    assert note in table and ("twice" in table) == bool(note)
