import os

import psutil
import pytest

from midthought.archives.sessions.finding import recent_cuts
from midthought.testing import Failure, Reply, ToolCall, prose, scenario, sequence
from tests.real.rig.tap import tapped
from tests.support.live import eventually

pytestmark = pytest.mark.slow


ANSWER = Reply("A short thought.", "Done.")
CALL = Reply("A short thought.", calls=(ToolCall("write", {}),))
LOOP = Reply(prose(100), end="repetition", reads_notes=False)


def test_a_rescued_run_keeps_its_own_code_and_gives_its_account(launcher):
    launcher.serve(sequence(Reply(prose(9000), "Done.")), plays="llama.cpp")

    code, errors = launcher.run("turn(); sys.exit(7)", "--no-raise-cap", "--label", "coder")

    assert code == 7 and "m (coder): the cap cut" in errors
    assert errors.startswith("midthought: set OPENAI_BASE_URL=http://127.0.0.1:")
    assert errors.endswith("midthought: 1 turn, 1 rescue, 8,192 thought tokens kept, 0 give-ups\n")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (scenario("silent", None), "gave no answer"),
        (scenario("overflow", None), "context window"),
        (sequence(Failure(401)), "error from the upstream"),
    ],
)
def test_a_last_turn_with_nothing_usable_is_3_even_if_a_title_follows(launcher, script, reason):
    launcher.serve(lambda prompt: script(prompt) if prompt.tools else ANSWER)
    code, errors = launcher.run("turn(); turn(tools=False)")
    assert code == 3
    assert reason in errors.splitlines()[-1]


def test_an_earlier_give_up_does_not_fail_the_run(launcher):
    launcher.serve(sequence(*[Reply("Hmm.")] * 4, ANSWER))
    code, errors = launcher.run("turn(); turn()")
    assert code == 0
    assert errors.endswith(" 1 give-up\n")


def test_a_script_with_no_tools_is_judged_on_its_last_turn(launcher):
    launcher.serve(Reply("Hmm."))
    assert launcher.run("turn(tools=False)")[0] == 3


@pytest.mark.parametrize(("work", "expected"), [("open('a.txt', 'w').close()", 0), ("pass", 3)])
def test_a_signing_models_empty_last_turn_fails_only_if_nothing_was_written(launcher, work, expected):
    launcher.serve(sequence(CALL, Reply("All done.")), plays="openai")
    assert launcher.run(f"turn(); {work}; turn()", "--server", "openai")[0] == expected


def test_no_request_is_5(launcher):
    launcher.serve(ANSWER)
    code, errors = launcher.run("sys.exit(1)")
    assert code == 5
    assert "no request came through the guard" in errors
    assert "own exit code was 1" in errors


def test_turns_lost_to_loops_stop_the_command_and_all_that_it_started(launcher):
    launcher.serve(LOOP)
    helper = "say(subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)']).pid)"
    process = launcher.start(f"{helper}; turn(); turn(); turn(); time.sleep(60)", "--max-loops", "3")
    started = psutil.Process(int(process.stdout.readline()))

    _, errors = process.communicate(timeout=30)

    assert process.returncode == 4
    assert "3 give-ups" in errors
    assert "lost to loops" in errors
    assert not started.is_running() or started.status() == psutil.STATUS_ZOMBIE


def test_a_loop_that_was_escaped_does_not_count(launcher):
    launcher.serve(sequence(LOOP, ANSWER))
    assert launcher.run("turn()", "--max-loops", "1")[0] == 0


@pytest.mark.parametrize(
    ("command", "variables", "reason"),
    [
        ("no-such-harness", {}, "check its name"),
        ("agent", {}, "--upstream URL"),
        ("agent", {"MIDTHOUGHT_UPSTREAM": "localhost:8080"}, "not an http or https URL"),
        ("opencode attach", {}, "opencode serve"),
    ],
)
def test_what_cannot_be_guarded_is_2_in_one_line_and_never_starts(launcher, tmp_path, command, variables, reason):
    (tmp_path / "bin").mkdir()
    for name in ("agent", "opencode"):
        (tmp_path / "bin" / name).write_text("#!/bin/sh\necho started")
        (tmp_path / "bin" / name).chmod(0o755)
    launcher.env |= variables

    process = launcher.midthought("--", *command.split())
    output, errors = process.communicate(timeout=30)

    assert (process.returncode, output, errors.count("\n")) == (2, "", 1)
    assert reason in errors


def test_a_give_up_points_to_salvage_only_if_the_thought_holds_code(launcher):
    code = "```python\ndef add(a, b):\n    return a + b\n```\n"
    server = launcher.serve(Reply(f"I will write add.py:\n\n{code}"))
    _, with_code = launcher.run("turn()")
    server.script = lambda _: Reply("Only words.")
    _, without = launcher.run("turn()")

    assert "midthought show " in with_code and "midthought salvage " in with_code
    assert "midthought show " in without and "salvage" not in without


@pytest.mark.parametrize(("tokens", "credited"), [(9000, True), (8000, False)])
def test_the_account_counts_a_cut_that_a_raised_cap_avoided(launcher, tokens, credited):
    launcher.serve(Reply(prose(tokens), "Done."), plays="llama.cpp")

    _, errors = launcher.run("turn()")

    assert ("1 cut avoided by a larger cap" in errors) == ("had raised the cap from 8,192" in errors) == credited


def test_any_other_command_may_be_a_runner_of_many_agents_so_loops_do_not_stop_it(launcher):
    launcher.serve(lambda prompt: LOOP if prompt.tools else ANSWER)

    assert "3 give-ups" in launcher.run("turn(); turn(); turn()")[1]


def test_killing_run_outright_kills_what_the_command_started(launcher):
    launcher.serve(ANSWER)
    process = launcher.start("agent = subprocess.Popen(['/bin/sleep', '60']); turn(); say(agent.pid); agent.wait()")
    command = psutil.Process(int(process.stdout.readline()))

    process.kill()

    eventually(lambda: not command.is_running() or command.status() == psutil.STATUS_ZOMBIE)


def test_a_command_that_hangs_up_in_mid_thought_is_3(launcher):
    launcher.serve(sequence(ANSWER, Reply(prose(600), "Done.", pause=(300, 60))))
    code, errors = launcher.run("turn(); turn(timeout=0.5)")
    assert code == 3 and "hung up" in errors


def test_one_that_catches_a_signal_in_mid_thought_does_not_exit_0(launcher):
    server = launcher.serve(Reply(prose(600), "Done.", pause=(300, 60)))
    process = launcher.start("signal.signal(signal.SIGTERM, lambda *_: os._exit(0)); turn()")
    eventually(lambda: server.prompts, 30)

    process.terminate()

    assert process.wait(30) == 143


@pytest.mark.parametrize(("agent", "expected"), [("script", 3), ("claude-cli/2", 0)])
def test_only_claude_code_asks_for_a_summary_with_its_words(launcher, agent, expected):
    launcher.serve(lambda prompt: Reply("Hmm.") if "<summary>" in prompt.text else CALL)
    words = "a summary of the conversation in a <summary> block"
    assert launcher.run(f"turn(); turn(said={words!r}, agent={agent!r})")[0] == expected


@pytest.mark.parametrize("redirect", ["> out.txt", "2> out.txt", "| tee out.txt"])
def test_the_runs_own_output_is_not_work(launcher, redirect):
    launcher.serve(sequence(CALL, Reply("All done.")), plays="openai")
    launcher.env["PATH"] = os.defpath
    shell = ("bash", "-o", "pipefail", "-c", f'"$@" {redirect}', "bash")

    assert launcher.start("turn(); say('working'); turn()", "--server", "openai", prefix=shell).wait(30) == 3


@pytest.mark.parametrize(
    "code",
    [
        "urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + '/models')",
        "turn(); urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', b'not JSON')",
        "turn(); turn(n=2)",
    ],
    ids=["no-turn", "unparsed", "unjudged"],
)
def test_a_last_turn_that_the_guard_did_not_read_is_5(launcher, code):
    launcher.serve(ANSWER)
    assert launcher.run(code)[0] == 5


def test_a_turn_is_listed_as_running_until_its_guard_is_killed(launcher, monkeypatch):
    monkeypatch.setenv("MIDTHOUGHT_HOME", launcher.env["MIDTHOUGHT_HOME"])
    launcher.serve(Reply(prose(600), "Done.", pause=(500, 60)))
    process = launcher.start("turn()")

    eventually(lambda: [cut.verdict for cut in recent_cuts()] == ["running"])
    process.kill()

    eventually(lambda: [cut.verdict for cut in recent_cuts()] == ["dropped"])


@pytest.mark.parametrize(
    ("key", "is_set", "is_sent"), [("sk-proj-1", False, False), ("sk-proj-1", True, True), ("sk-1", False, True)]
)
def test_a_key_that_openai_issued_goes_to_another_server_only_if_the_user_pointed_its_sdk_there(
    launcher, key, is_set, is_sent
):
    server = launcher.serve(Reply("So.", "Done."))
    with tapped(server.url) as tap:
        launcher.env |= {"MIDTHOUGHT_UPSTREAM": tap.url} | ({"OPENAI_BASE_URL": f"{tap.url}/v1"} if is_set else {})

        code, errors = launcher.run(f"turn(key='{key}')")

    assert code == 0 and (key.encode() in b"".join(tap.connections)) == is_sent
    assert ("set OPENAI_BASE_URL yourself" in errors) != is_sent
