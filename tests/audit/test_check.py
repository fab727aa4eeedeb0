"""`midthought check`: did the last turn produce anything?"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sessions.samples import DONE, DRAFT, LIST, claude, cut, lines, pi, put, recorded, run, server_log, turn

TEXT, THINKING = {"type": "text", "text": "Done."}, {"type": "thinking", "thinking": DRAFT}
PROMPT = {"type": "user", "message": {"role": "user", "content": "Now the tests."}, "sessionId": "main"}
COMMAND = PROMPT | {"message": {"role": "user", "content": "<command-name>/exit</command-name>"}}


@pytest.mark.parametrize("file", ["claude-code/%s.jsonl", "codex/%s.jsonl", "pi/%s.jsonl", "opencode/%s.db"])
@pytest.mark.parametrize(("name", "code"), [("healthy", 0), ("cut-thought", 3), ("loop", 3), ("clean-empty", 3)])
def test_recorded_sessions(file, name, code):
    assert run("check", "-", stdin=recorded(file % name)).exit_code == code


CASES = {
    "recovered": (pi(cut(), DONE), 0),
    "cut-text": (pi(cut(text="Half an")), 0),
    "a-delegate-was-cut": (lines(claude(1, TEXT, "end_turn"), claude(2, THINKING, "max_tokens", isSidechain=True)), 0),
    "a-local-command": (lines(claude(1, TEXT, "end_turn"), COMMAND), 0),
    "no-stop-reason": (lines(claude(1, TEXT)), 0),
    "only-a-thought": (lines(claude(1, THINKING)), 3),
    "a-thought-that-the-prompt-opened": (pi(turn(text="I wonder.</think>")), 3),
    "a-thought-in-the-text-too": (pi(turn("First.", "<think>\nAnd more.</think>")), 3),
    "a-special-token": (pi(turn("First.", "<|im_end|>")), 3),
    "an-answer-about-a-marker": (pi(turn("First.", "<think> opens a thought.")), 0),
    "an-error": (pi(DONE, turn(stop="error", errorMessage="500", tokens=0)), 3),
    "killed-after-a-call": (pi(turn(call=LIST)), 2),
    "an-unanswered-prompt": (lines(claude(1, TEXT, "end_turn"), PROMPT), 2),
    "a-torn-reply": (pi(DONE, DONE[:90]), 2),
    "a-damaged-last-reply": (pi(DONE, DONE[:90] + b"\n"), 2),
    "a-damaged-earlier-reply": (pi(DONE[:90] + b"\n", DONE), 0),
    "no-reply": (pi(), 2),
    "a-server-log": (server_log(50), 2),
    "no-session": (b"hello\n", 2),
}


@pytest.mark.parametrize("case", CASES)
def test_other_endings(case):
    content, code = CASES[case]
    assert run("check", "-", stdin=content).exit_code == code


def test_it_names_a_cut_that_show_can_open(tmp_path):
    path = put(tmp_path / "s", pi(cut(), name="a") + pi(DONE, name="b"))

    answer = json.loads(run("check", path, "--session", "a", "--json").stdout)

    assert (answer["usable"], answer["verdict"]) == (False, "cut_draft")
    assert DRAFT in run("show", answer["cut"]).stdout
    assert run("check", path).exit_code == 0


@pytest.mark.parametrize(("ending", "advice"), [(DONE, "relay the result"), (cut(), "retry")], ids=["done", "cut"])
def test_the_manuals_example(tmp_path, ending, advice):
    manual = (Path(__file__).parents[2] / "docs/auditing.md").read_text(encoding="utf-8")
    example = re.search(r"```sh\n(pi -p .*?)```", manual, re.DOTALL)[1]
    put(tmp_path / "recorded", pi(ending))
    commands = 'pi() { cat recorded; }; midthought() { "$PYTHON" -m midthought "$@"; }\n'

    env = os.environ | {"PYTHON": sys.executable}
    output = subprocess.check_output(["sh", "-c", commands + example], cwd=tmp_path, env=env, text=True)

    assert output.splitlines()[-1].startswith(advice)
