"""The task benchmark's plumbing, on the scripted model. It says nothing about any real one."""

import json
import shutil
import sys

import pytest
from click.testing import CliRunner

from benchmarks.tasks.__main__ import main
from benchmarks.tasks.problem import PROBLEMS, SOLUTION
from midthought.testing import Reply, ScriptedServer, prose

CAP, THOUGHT_TOKENS = 4096, 5000
# The least that a harness can be: one request, whose text is the solution.
HARNESS = f"""
import json, os, sys, urllib.request
body = {{"model": "m", "max_tokens": {CAP}, "messages": [{{"role": "user", "content": sys.argv[1]}}]}}
reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
with open("{SOLUTION}", "w") as solution:
    solution.write(json.load(reply)["choices"][0]["message"]["content"] or "")
"""

each_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)


def benchmark(url, out, *options, harness=HARNESS, **streams):
    arguments = ["--task", "cron", "--repeats", "1", "--upstream", url, "--out", str(out), *options]
    return CliRunner().invoke(main, [*arguments, "--", sys.executable, "-c", harness], **streams)


@each_problem
def test_the_reference_passes_the_hidden_tests(problem, tmp_path):
    shutil.copy(problem.folder / "reference.py", tmp_path / SOLUTION)
    assert problem.is_solved_in(tmp_path)


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("calculator", ' + (token == "^")', ""),
        ("cron", "moment > after", "moment >= after"),
        ("dominoes", "(bit | bit >> 1)", "bit"),
        ("edits", 'entry[0] == "+"', 'entry[0] == "-"'),
        ("pattern", '("*", "+")', '("*",)'),
    ],
)
def test_one_small_mistake_fails_them(name, right, wrong, tmp_path):
    (tmp_path / SOLUTION).write_text((PROBLEMS[name].folder / "reference.py").read_text().replace(right, wrong))
    assert not PROBLEMS[name].is_solved_in(tmp_path)


def test_a_solution_that_just_exits_does_not_pass(tmp_path):
    (tmp_path / SOLUTION).write_text("raise SystemExit(0)")
    assert not PROBLEMS["cron"].is_solved_in(tmp_path)


def test_a_thought_longer_than_the_cap_fails_bare_and_passes_guarded(tmp_path):
    reply = Reply(prose(THOUGHT_TOKENS), (PROBLEMS["cron"].folder / "reference.py").read_text())
    with ScriptedServer(reply, plays="llama.cpp") as server:
        result = benchmark(server.url, tmp_path, "--yes", "--guard-options", "--no-raise-cap")

    bare, guarded = json.loads((tmp_path / "results.json").read_text())["totals"].values()
    assert (bare["pass_rate"], bare["rescues"], bare["mean_output_tokens"]) == (0, 0, CAP)
    assert (guarded["pass_rate"], guarded["rescues"]) == (1, 1)
    assert bare["mean_output_tokens"] + guarded["mean_output_tokens"] == server.generated
    assert server.prompts[0].text == PROBLEMS["cron"].prompt
    assert ["all", "guarded", "1/1", "(100%)"] in [line.split()[:4] for line in result.stdout.splitlines()]


def test_nothing_runs_until_the_warning_is_accepted(tmp_path):
    with ScriptedServer(Reply(text="Done.")) as server:
        result = benchmark(server.url, tmp_path, input="n\n")

    assert "run the model's commands as you" in result.stderr
    assert (result.exit_code, server.prompts) == (1, [])


def test_a_harness_that_never_reaches_the_model_is_an_error_and_no_score(tmp_path):
    with ScriptedServer(Reply(text="Done.")) as server:
        result = benchmark(server.url, tmp_path, "--yes", harness="pass")

    assert (result.exit_code, result.stdout) == (1, "")
    assert "The model generated nothing" in result.stderr


def test_a_run_that_outlasts_the_limit_is_stopped_and_fails(tmp_path):
    with ScriptedServer(Reply(text="Done.", pause=(0, 3600))) as server:
        benchmark(server.url, tmp_path, "--yes", "--minutes", "0.01")

    totals = json.loads((tmp_path / "results.json").read_text())["totals"]
    assert [(side["passed"], side["timeouts"]) for side in totals.values()] == [(0, 1), (0, 1)]
