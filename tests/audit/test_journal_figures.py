"""What a scan and `show` say of the guard's own files."""

import json
from contextlib import closing

import pytest

from midthought.archives.journal.live import TurnStatus
from midthought.archives.journal.report import write_report
from midthought.archives.journal.runs import RunRecord
from midthought.archives.journal.store import default_path
from midthought.archives.journal.writer import Journal
from midthought.base import system
from midthought.core.record import AttemptRecord, Outcome, TurnRecord
from midthought.core.verdict import Verdict
from tests.sessions.samples import DONE, pi, put, run, scan


def write_turn(thought="", tokens_so_far=None, **fields):
    record = TurnRecord(id="0badcafe", started=2e9, wire="chat", model="m", server="unknown", cap=4_096, **fields)
    with closing(Journal(default_path())) as journal:
        journal.write(record, thought)
        if tokens_so_far:
            names = dict.fromkeys(("label", "upstream", "model", "role", "run", "process"), "")
            counts = {"tokens": 1, "cap": None, "tokens_per_second": 1, "started": 2e9, "seconds": 1}
            status = {"phase": "thinking", "turn_tokens": tokens_so_far, "can_resume": True}
            journal.write_live(TurnStatus(id=record.id, **names, **counts, **status))


@pytest.mark.parametrize("attempts", [[], [AttemptRecord(verdict=Verdict.CUT_DRAFT, output_tokens=100)]])
def test_a_running_turn_is_called_running_and_is_not_offered_for_resuming(attempts):
    write_turn("A thought.", process=system.process_token(), attempts=attempts)

    text = run("show").stdout

    assert text.splitlines()[1] == "running: the turn has not ended yet"
    assert "--resume" not in text
    assert json.loads(run("show", "--json").stdout)["verdict"] == "running"


@pytest.mark.parametrize(("so_far", "billed"), [(236, 236), (None, 200)], ids=["from-its-status", "from-its-thought"])
def test_a_killed_turn_is_billed_for_the_attempt_that_never_ended(so_far, billed):
    first = AttemptRecord(verdict=Verdict.CUT_DRAFT, input_tokens=9, output_tokens=100, thought_characters=400)
    write_turn("abc " * 200, so_far, attempts=[first])

    text = run("show").stdout

    assert f"billed: 9 in, about {billed} out" in text
    assert "--resume" in text


@pytest.mark.parametrize(
    ("verdict", "tokens", "sent_cap", "share", "shown"),
    [
        (Verdict.ANSWERED, 67, 65_536, "0%", "4,096->65,536"),
        (Verdict.ANSWERED, 67, 4_096, "2%", "4,096"),
        (Verdict.CUT_DRAFT, 8_192, 8_192, "100%", "4,096->8,192"),
    ],
)
def test_the_share_is_of_the_cap_that_the_row_shows(verdict, tokens, sent_cap, share, shown):
    write_turn(outcome=Outcome.PASSED, attempts=[AttemptRecord(verdict=verdict, output_tokens=tokens, cap=sent_cap)])

    table = run("scan", default_path()).stdout

    assert {share, shown} <= set(table.splitlines()[3].split())
    assert ("a cap that the guard raised" in table) == ("->" in shown)


def test_an_estimated_attempt_is_marked_in_every_view():
    attempt = AttemptRecord(verdict=Verdict.LOOP, output_tokens=289, estimated=True)
    write_turn("A thought.", outcome=Outcome.GAVE_UP, attempts=[attempt])

    assert " 289" not in run("scan", default_path()).stdout
    assert "~289" in run("show", "--list").stdout
    assert "about 289 tokens" in run("show").stdout


def test_a_healthy_run_with_no_recorded_cap_is_not_told_to_raise_it():
    table = run("scan", "-", stdin=pi(DONE)).stdout

    assert "a cap of 4,096 would be enough" in table
    assert "Recommended" not in table


def test_a_report_passes_quietly_and_other_json_does_not(tmp_path):
    session, report = put(tmp_path / "s", pi(DONE)), tmp_path / "result.jsonl"
    write_report(report, RunRecord(id="r", started=0))
    other = put(tmp_path / "report.json", b'{"outcome": "ok"}')

    assert [file["source"] for file in scan(tmp_path)["unread"]] == [str(other)]
    assert scan(session, report)["unread"] == []
    assert "a report of `midthought run`" in run("check", report).stdout
