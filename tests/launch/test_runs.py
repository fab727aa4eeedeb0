"""Every run has a result: in its report, and in `runs`."""

import csv
import io
import json
import signal

import pytest

from midthought.testing import Failure, Reply, prose, scenario, sequence
from tests.support.live import eventually

pytestmark = pytest.mark.slow


DONE = Reply("Easy.", "Done.")
THINKS_ON = Reply(prose(600), "Done.", pause=(500, 60))
# For each label: the model, the agent, and the outcome, cause and exit code.
ENDINGS = {
    "rescued": (sequence(Reply(prose(600), end="cap"), DONE), "turn(); open('a.py', 'w')", ("ok", None, 0)),
    "given up": (scenario("cut-thought", None), "turn()", ("lost", "cut_draft", 3)),
    "looping": (scenario("loop", None), "turn(); turn(); time.sleep(60)", ("stopped", "loop", 4)),
    "503": (Failure(503), "turn()", ("lost", "dropped", 3)),
    "=own failure": (DONE, "turn(); sys.exit(7)", ("failed", "command", 7)),
    "no turn": (DONE, "", ("unguarded", "no_turn", 5)),
}
SIGNALS = {signal.SIGTERM: ("killed", "SIGTERM", 143), signal.SIGKILL: ("killed", "guard_killed", None)}


def runs(launcher, *options):
    return {run["label"]: run for run in json.loads(launcher.ask("runs", "--json", *options))}


def ending(run):
    return run["outcome"], run["cause"], run["exit_code"]


def test_a_matrix_of_runs_that_end_in_every_way(launcher):
    reports = {}
    for label, (model, agent, (_, _, code)) in ENDINGS.items():
        launcher.serve(model)
        assert launcher.run(agent, "--label", label, "--max-loops", "2", "--report", "out/report.json")[0] == code
        reports[label] = json.loads((launcher.project / "out/report.json").read_text())
    launcher.serve(THINKS_ON)
    thinking = {each: launcher.start("turn()", "--label", each.name) for each in (*SIGNALS, signal.SIGHUP)}
    eventually(lambda: launcher.ask("show", "--list", "--json").count('"id"') >= 7)
    eventually(lambda: sum(turn["seconds"] > 4 for turn in json.loads(launcher.ask("status", "--json"))["turns"]) == 3)
    for each in SIGNALS:
        thinking[each].send_signal(each)
        thinking[each].wait(30)

    listed, lost = runs(launcher), runs(launcher, "--lost")

    expected = {label: end for label, (_, _, end) in ENDINGS.items() if label != "rescued"}
    assert {label: ending(run) for label, run in lost.items()} == expected | {k.name: v for k, v in SIGNALS.items()}
    assert ending(listed["SIGHUP"]) == ("running", None, None)
    assert {label: listed[label] for label in reports} == reports
    assert [reports["rescued"][key] for key in ("turns", "rescues", "changed_files", "cut")] == [1, 1, 1, None]
    assert reports["rescued"]["output_tokens"] > 8192 and reports["503"]["changed_files"] == 0
    assert {label for label, run in lost.items() if run["cut"]} == {"given up", "looping", "SIGTERM", "SIGKILL"}

    table, rows = launcher.ask("runs", "--lost"), list(csv.DictReader(io.StringIO(launcher.ask("runs", "--csv"))))
    assert f"midthought run --resume {lost['given up']['cut']} '--label=given up' -- COMMAND" in table
    assert table.endswith("9 runs, 7 lost.\n")
    assert (rows[4]["label"], rows[4]["exit_code"]) == ("'=own failure", "7")

    model = launcher.serve(DONE)
    assert launcher.run("turn()", "--resume", lost["SIGKILL"]["cut"])[0] == 0
    assert THINKS_ON.thought[:500] in model.prompts[0].text


def test_a_report_that_cannot_be_written_is_refused_before_the_run(launcher):
    model = launcher.serve(DONE)

    code, errors = launcher.run("turn()", "--report", ".")

    assert (code, model.prompts) == (2, []) and "Cannot write the report" in errors


def test_a_scan_of_the_journal_tells_unlabelled_runs_apart(launcher):
    launcher.serve(DONE)
    launcher.run("turn()"), launcher.run("turn()")

    scan = json.loads(launcher.ask("scan", "--json", launcher.env["MIDTHOUGHT_HOME"] + "/journal.db"))

    assert len(scan["sessions"]) == 2


@pytest.mark.parametrize(
    ("agent", "expected"),
    [("for _ in range(9): turn()", 4), ("turn(); turn(); time.sleep(60)", 4), ("turn(); turn()", 0)],
    ids=["asks-again", "goes-quiet", "is-done"],
)
def test_at_the_token_limit_the_turn_finishes_and_then_the_command_is_stopped(launcher, agent, expected):
    model = launcher.serve(Reply(prose(300), "Done."))

    code, _ = launcher.run(agent, "--token-limit", "500", "--on-event", "/bin/cat >> ../events")

    events = launcher.project.parent / "events"
    assert (code, len(model.prompts), model.hang_ups) == (expected, 2, [])
    assert (json.loads(events.read_text())["reason"] == "token_limit") if expected else not events.exists()
