"""The rescue benchmark's tasks and plumbing, on the scripted model. It says nothing about any real one."""

import json

import pytest
from click.testing import CliRunner

from benchmarks.rescue.__main__ import main
from benchmarks.rescue.tasks import HALVES, SOLUTION, TASKS
from midthought.testing import Failure, Reply, ScriptedServer, ToolCall, prose

FILES = [task for task in TASKS if task.needs_call]
TASK = FILES[0]
THOUGHT = prose(1500)


def benchmark(url, out, *options):
    result = CliRunner().invoke(main, ["--upstream", url, "--out", str(out), "--task", TASK.name, *options])
    rows = json.loads((out / "results.json").read_text()) if result.exit_code == 0 else []
    return result, {row["arm"]: row for row in rows}


@pytest.mark.parametrize("task", FILES, ids=lambda task: task.name)
@pytest.mark.slow
def test_the_checks_pass_the_reference_and_fail_a_stub(task):
    name = task.reference.split("def ")[1].partition("(")[0]

    assert task.accepts_file(task.reference) and not task.accepts_file(f"def {name}(*arguments): pass")


def test_a_solution_that_just_exits_does_not_pass():
    assert not TASK.accepts_file("raise SystemExit(0)")


@pytest.mark.parametrize("half", HALVES)
def test_each_half_has_sixteen_tasks_or_more_and_a_fifth_need_no_call(half):
    tasks = [task for task in TASKS if task.half == half]

    assert len(tasks) >= 16 and sum(not task.needs_call for task in tasks) >= len(tasks) / 5


def test_each_request_is_made_once_and_a_second_run_needs_no_server(tmp_path):
    def model(prompt):
        source = "pass" if "chat_template_kwargs" in prompt.body and len(prompt.messages) == 2 else TASK.reference
        thought = "" if "chat_template_kwargs" in prompt.body else THOUGHT
        return Reply(thought, calls=(ToolCall("write_file", {"path": SOLUTION, "content": source}),))

    with ScriptedServer(model, plays="llama.cpp") as server:
        result, grades = benchmark(server.url, tmp_path)
    again, _ = benchmark(server.url, tmp_path)

    assert [arm for arm, grade in grades.items() if not grade["passed"]] == ["no-guard", "drop"]
    assert grades["resume"]["generated"] == grades["uncut"]["generated"] > 1500
    assert [grades[arm]["steps"][0] for arm in ("resume", "close", "hand-back")] == ["resume", "close", "hand_back"]
    assert len(server.prompts) == 6  # the first attempt, and five follow-ups: the uncut run is the resume
    assert again.stdout == result.stdout and "1/1 (21-100%)" in result.stdout


def test_a_call_in_the_text_is_a_false_success_with_no_guard_and_none_with_one(tmp_path):
    with ScriptedServer(Reply("So.", '{"name": "write_file", "arguments": {}}'), plays="llama.cpp") as server:
        _, grades = benchmark(server.url, tmp_path, "--arm", "no-guard", "--arm", "close")

    assert [grade["false_success"] for grade in grades.values()] == [True, False]


def test_a_server_that_fails_is_an_error_and_no_score(tmp_path):
    with ScriptedServer(lambda _: Failure(503)) as server:
        result, _ = benchmark(server.url, tmp_path)

    assert (result.exit_code, result.stdout) == (1, "") and "HTTP 503" in result.stderr
