"""The stall alarm, told the story of a team."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midthought.guard.stall import Action, StallAlarm, StallLimits, Workspace
from midthought.guard.stall.cycles import Cycle

TALKERS = ("lead", "planner", "reviewer", "tester")
TALK_TOKENS = 113_000 // len(TALKERS)


def action(name, result="ok", failed=False, **arguments):
    return Action(name, json.dumps(arguments), result, failed)


def write(number=0):
    return action("Write", file_path="a.py", content=str(number))


def act(alarm, *actions, seat="coder", now=0, tokens=10, prompt=0):
    """One turn for each action. Returns the alarms."""
    stalls = [(alarm.turn(seat, now, prompt, tokens), alarm.acted(seat, now, [each])) for each in actions]
    return [stall for pair in stalls for stall in pair if stall]


@pytest.mark.parametrize("tool", ["SendMessage", "Read"])
def test_the_stalled_team_is_caught_early_and_its_coder_is_named(tool):
    alarm, stalls = StallAlarm(), []
    act(alarm, write())
    for minute in range(25):
        if minute < 4:
            stalls.append(alarm.turn("coder", 60 * minute, 20_000, 16_384, "cut_draft"))
        for seat in TALKERS:
            stalls += act(alarm, action(tool, text=f"{seat} {minute}"), seat=seat, now=60 * minute, prompt=TALK_TOKENS)

    first, second, *_ = filter(None, stalls)
    assert (first.kind, first.seat) == ("tokens", "coder")
    assert first.why == "ended 4 turns in a row with nothing usable (cut_draft)"
    assert 500_000 < first.tokens < 700_000
    assert second.tokens > first.tokens + 500_000


def test_a_team_that_reads_for_a_while_and_then_writes_raises_none():
    alarm = StallAlarm()
    for minute in range(120):
        for seat in TALKERS:
            reading = action("Read", f"file {minute}", file_path=f"{minute}.py")
            assert not act(alarm, reading, seat=seat, now=60 * minute, prompt=TALK_TOKENS + 1_000 * (minute % 20))
        if minute % 20 == 19:
            assert not act(alarm, write(minute), now=60 * minute)


def test_talk_is_not_progress_even_when_every_turn_is_usable():
    alarm = StallAlarm()
    act(alarm, write())

    (stall,) = act(alarm, *(action("SendMessage", text=str(n)) for n in range(24)), seat="lead", prompt=TALK_TOKENS)

    assert (stall.seat, stall.why) == ("coder", "was the last to change a file, and has stopped")
    assert stall.tokens < 700_000


@pytest.mark.parametrize("tool", ["", "TodoWrite", "Read", "mcp__chat__read_messages"])
def test_a_long_context_that_is_sent_again_is_no_stall(tool):
    alarm = StallAlarm()
    act(alarm, write())
    for n in range(60):
        assert not (act(alarm, action(tool, n=n), prompt=900_000) if tool else alarm.turn("coder", 0, 900_000, 150))


def test_prompts_count_only_while_a_seat_has_stopped():
    alarm = StallAlarm()
    assert not act(alarm, *(action("Read", n=n) for n in range(30)), prompt=150_000)
    assert not any(alarm.turn("delegate", 0, 20_000, 32_000, "loop") for _ in range(2))
    assert not act(alarm, write(), *(action("Read", n=n) for n in range(30)), prompt=150_000)


def test_the_same_call_is_caught_whatever_its_label_and_timing():
    calls = [action("Bash", f"1 failed in 0.{n}s", command="pytest", description=f"try {n}") for n in range(8)]

    (stall,) = act(StallAlarm(), *calls)

    assert (stall.kind, stall.why) == ("repeats", "called Bash 8 times with the same result")


TEST = action("Bash", "1 failed", command="pytest")


@pytest.mark.parametrize(
    ("actions", "stalls"),
    [
        ([TEST, action("Read", file_path="a")] * 8, True),
        ([write()] * 10, True),
        ([TEST, action("Edit", failed=True, old="x")] * 8, True),
        ([each for n in range(20) for each in (write(n), TEST)], False),
        ([action("Bash", "pending", command="sleep 30; gh run view")] * 20, False),
        ([action("Bash", command="until ls a; do sleep 1; done")] * 20, False),
        ([action("Bash", command="bash -c 'sleep 1; ls'")] * 20, False),
        ([action("Bash", command="grep -rnE 'a|wait' src/ watch")] * 20, True),
        ([action("write_stdin", "", chars="")] * 20, False),
        ([action("Bash", f"{n} jobs left", command="squeue") for n in range(20)], False),
    ],
    ids=["cycle", "same-write", "failed-edit", "rerun-after-edit", "sleep", "do", "sh", "grep", "poll", "new-results"],
)
def test_which_repeats_are_a_stall(actions, stalls):
    assert bool(act(StallAlarm(), *actions)) is stalls


@pytest.mark.parametrize(
    ("result", "rounds"),
    [("elapsed {}0s", 1), ("1 failed in 0.{}s", 20), ("Chunk ID: a{0}\nWall time: 1.{0} seconds", 20)],
)
def test_a_clock_in_the_result_ends_no_run_but_jitter_hides_no_loop(result, rounds):
    cycle = Cycle()
    for n in range(20):
        cycle.add([action("Bash", result.format(n), command="check")])

    assert cycle.rounds == rounds


def test_minutes_count_while_the_run_is_alive_but_not_overnight():
    idle, alive = StallAlarm(), StallAlarm()
    for alarm in (idle, alive):
        alarm.turn("coder", 0, 0, 10)

    assert idle.turn("coder", 12 * 3_600, 0, 10) is None
    assert [(stall.kind, stall.minutes) for n in range(60) if (stall := alive.tick(60 * n))] == [("minutes", 46)]


@pytest.mark.parametrize(
    ("seats", "calls", "fault", "sounds"),
    [("a", False, "", False), ("ab", False, "", True), ("a", True, "", True), ("a", False, "silent", True)],
    ids=["a-person-asks", "two-agents-talk", "calls", "empty-turns"],
)
def test_the_time_that_a_person_takes_to_reply_is_no_stall(seats, calls, fault, sounds):
    alarm, stalls = StallAlarm(), []
    for n in range(30):
        seat, now = seats[n % len(seats)], 240 * n
        alarm.acted(seat, now, [action("Read", n=n)] if calls else [])
        stalls.append(alarm.turn(seat, now, 1_000, 100, fault))

    assert any(stalls) is sounds


def test_where_the_workspace_is_seen_only_it_shows_progress():
    alarm = StallAlarm(StallLimits(tokens=100), sees_workspace=True)
    assert not act(alarm, write(1), tokens=90)
    alarm.progressed(0)
    assert not act(alarm, write(2), tokens=90)
    assert act(alarm, write(3), tokens=90)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 60), st.integers(0, 10**6), st.booleans())))
def test_output_alarms_exactly_when_the_limit_is_passed_again(turns):
    alarm, unwarned = StallAlarm(StallLimits(tokens=100, minutes=0)), 0
    for now, (seat, tokens, prompt, progress) in enumerate(turns):
        unwarned += tokens
        assert bool(alarm.turn(seat, now * 10_000, prompt, tokens)) == (unwarned > 100)
        if progress:
            alarm.progressed(now * 10_000)
        unwarned = 0 if progress or unwarned > 100 else unwarned


def test_the_workspace_sees_work_and_not_by_products(tmp_path):
    source, state = tmp_path / "a.py", tmp_path / "state"
    source.write_text("1")
    workspace = Workspace(tmp_path, ignore=[state])
    for folder in (state, tmp_path / ".git", tmp_path / "__pycache__"):
        folder.mkdir()
        (folder / "file").write_text("x")
    (tmp_path / "run.log").write_text("x")
    assert not workspace.changed()

    os.utime(source, (1, 1))
    assert (workspace.changed(), workspace.changed()) == (True, False)
    source.unlink()
    assert workspace.changed()
    (tmp_path / "b.py").write_text("2")
    assert workspace.changed_files() == 2
    assert not Workspace(tmp_path / "missing").visible
