import pytest

from midthought.testing import Reply, ToolCall, prose

pytestmark = pytest.mark.slow


TALK = Reply(text=prose(300))
LIMIT = ("--stall-tokens", "1500")


def test_talk_with_no_change_on_disk_warns(launcher):
    launcher.serve(TALK)

    code, errors = launcher.run("for _ in range(6): turn()", *LIMIT)

    assert code == 0 and "stall: no progress" in errors


def test_it_can_stop_the_run(launcher):
    launcher.serve(TALK)

    code, errors = launcher.run("for _ in range(6): turn()\ntime.sleep(60)", *LIMIT, "--stop-on-stall")

    assert code == 4 and "stopped the command: no progress" in errors


def test_a_changing_workspace_is_progress(launcher):
    launcher.serve(Reply(text=prose(300), pause=(0, 0.1)))

    code, errors = launcher.run("for n in range(8): open(f'{n}.py', 'w').close(); turn()", *LIMIT, "--stop-on-stall")

    assert code == 0 and "stall" not in errors


def test_a_conversation_with_no_tools_is_an_agents_but_separate_questions_are_not(launcher):
    launcher.serve(TALK)
    history = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "I will."}]

    assert "stall" in launcher.run(f"for _ in range(6): turn(tools=False, history={history})", *LIMIT)[1]
    assert "stall" not in launcher.run("for _ in range(6): turn(tools=False)", *LIMIT)[1]


@pytest.mark.parametrize(
    ("agent", "options", "expected"),
    [
        ("go_round(40); time.sleep(60)", (), 4),
        ("go_round(40, lambda n: (open('a.py', 'w').write('same'), time.sleep(0.02))); time.sleep(60)", (), 4),
        ("go_round(40, lambda n: (open('a.py', 'w').write(str(n)), time.sleep(0.02)))", (), 0),
        ("go_round(17); time.sleep(0.3)", (), 0),
        ("go_round(3); go_round(40)", (), 0),
        ("go_round(40)", ("--max-loops", "0"), 0),
        ("go_round(40)", ("--interactive",), 0),
    ],
    ids=["goes-on", "same-bytes", "new-bytes", "gets-out", "one-sample-of-many", "turned-off", "interactive"],
)
def test_a_loop_across_turns_stops_a_headless_run(launcher, agent, options, expected):
    launcher.serve(Reply(calls=(ToolCall("write", {}),)))

    code, errors = launcher.run(agent, *options)

    assert (code, "though told to stop" in errors) == (expected, expected == 4)
