"""Which runs are lost, from their turns alone."""

import pytest
from msgspec.structs import replace

from midthought.core.record import AttemptRecord, Outcome, Role, TurnRecord
from midthought.core.verdict import Verdict
from midthought.guard.launch import RunTotals
from midthought.guard.launch.result import judge_run


def record(started, outcome, verdict, role=Role.MAIN):
    attempts = [AttemptRecord(verdict=verdict, output_tokens=8_192)]
    fields = {"wire": "chat", "model": "m", "server": "unknown", "cap": 8_192, "tools": ["bash"]}
    return TurnRecord(id="a", started=started, outcome=outcome, role=role, attempts=attempts, **fields)


DONE = record(2, Outcome.PASSED, Verdict.ANSWERED)
GAVE_UP = record(3, Outcome.GAVE_UP, Verdict.CUT_DRAFT)
CUT_DELEGATE = record(1, Outcome.GAVE_UP, Verdict.LOOP, Role.DELEGATE)


@pytest.mark.parametrize(
    ("records", "wrote", "one_agent", "expected"),
    [
        ([DONE], False, True, ("ok", None)),
        ([record(1, Outcome.RESCUED, Verdict.CUT_DRAFT), DONE], False, True, ("ok", None)),
        ([CUT_DELEGATE, DONE], False, True, ("lost", "loop")),
        ([CUT_DELEGATE, DONE], True, True, ("ok", None)),
        ([CUT_DELEGATE, DONE], False, False, ("ok", None)),
        ([GAVE_UP, replace(GAVE_UP, started=4, attempts=[], repeated=True)], True, True, ("lost", "cut_draft")),
        ([CUT_DELEGATE], True, True, ("unguarded", "no_turn")),
        ([record(3, Outcome.CUT_SHORT, Verdict.CUT_TEXT)], True, False, ("lost", "cut_text")),
        ([DONE, record(1, Outcome.ABANDONED, Verdict.UNKNOWN)], False, True, ("ok", None)),
        ([DONE, record(3, Outcome.ABANDONED, Verdict.UNKNOWN)], True, True, ("lost", "dropped")),
    ],
)
def test_outcome_and_cause(records, wrote, one_agent, expected):
    totals = RunTotals()
    for each in records:
        totals.add(each)

    result = judge_run(totals, wrote, one_agent)

    assert (result.outcome, result.cause) == expected
