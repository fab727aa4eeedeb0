"""Which endings show that a harness left its job."""

import pytest


@pytest.mark.parametrize(
    ("program", "calls", "is_unfinished"),
    [
        ("cline", [], False),
        ("cline", ["run_commands"], True),
        ("cline", ["editor", "submit_and_exit"], False),
        ("claude", ["Bash"], True),
        ("claude", ["StructuredOutput"], False),
        ("claude", ["mcp__grader__submit"], False),
        ("pi", ["bash"], True),
        ("pi", ["hand_in"], False),
        ("python", ["bash"], False),
    ],
)
def test_a_job_may_end_only_on_a_call_that_hands_it_in(machine, program, calls, is_unfinished):
    assert bool(machine.harness(program).why_unfinished(calls)) == is_unfinished


@pytest.mark.parametrize(
    ("status", "arguments", "is_unfinished"),
    [
        ("Submitted", ["-t", "Fix it"], False),
        ("LimitsExceeded", ["-t", "Fix it"], True),
        ("RepeatedFormatError", ["-o", "~/.config/mini-swe-agent/last_mini_run.traj.json"], True),
        ("LimitsExceeded", ["-t", "Another run's task"], False),
        ("LimitsExceeded", ["-o", "/dev/null"], False),
    ],
)
def test_mini_swe_agent_tells_by_its_trajectory(machine, status, arguments, is_unfinished):
    trajectory = {"info": {"exit_status": status}, "messages": [{"role": "user", "content": "Please: Fix it."}]}
    machine.write("home/.config/mini-swe-agent/last_mini_run.traj.json", trajectory)

    assert bool(machine.harness("mini", *arguments).why_unfinished(["bash"])) == is_unfinished
