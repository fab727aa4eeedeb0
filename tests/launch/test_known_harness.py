"""What `run` makes of a harness that it knows, played by the smallest agent."""

import json
import sys
from pathlib import Path

import pytest

from midthought.testing import Reply, ToolCall, prose
from tests.launch.conftest import AGENT

pytestmark = pytest.mark.slow


CALL = Reply("So.", calls=(ToolCall("write", {}),))
FIND_GUARD = """
import re
os.environ["OPENAI_BASE_URL"] = re.search(r'http[^"]+', " ".join(sys.argv))[0]
"""


def cut_call_or_answer(prompt):
    if "Hard" in prompt.text:
        return Reply(prose(600), end="cap", reads_notes=False)
    return CALL if "Call" in prompt.text else Reply("So.", "Done.")


def install(launcher, name, code):
    program = Path(launcher.env["PATH"], name)
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!{sys.executable}\n{AGENT}\n{code}\n")
    program.chmod(0o755)


def codex(launcher, code, *arguments):
    """The run's report."""
    provider = f'model_providers.lab.base_url="{launcher.env["MIDTHOUGHT_UPSTREAM"]}/v1"'
    settings = Path(launcher.env["HOME"], ".codex/config.toml")
    settings.parent.mkdir()
    settings.write_text(f'model_provider="lab"\n{provider}')
    install(launcher, "codex", FIND_GUARD + code)
    launcher.midthought("--report", "../report.json", "--", "codex", *arguments).communicate(timeout=30)
    return json.loads((launcher.project / "../report.json").read_text())


@pytest.mark.parametrize(
    ("path", "text", "arguments", "expected"),
    [
        ("../other/a.py", "new", ("-C", "../other"), 0),
        (".claude/worktrees/fix/a.py", "new", (), 0),
        ("train.jsonl", "new", (), 0),
        ("a.py", "old", (), 3),
        (".claude/worktrees/fix/a.py", "old", (), 3),
        ("last.txt", "new", ("-o", "last.txt"), 3),
    ],
)
def test_what_counts_as_work_after_a_cut(launcher, path, text, arguments, expected):
    launcher.serve(cut_call_or_answer)
    (launcher.project / path).parent.mkdir(parents=True, exist_ok=True)
    (launcher.project / "a.py").write_text("old")

    code = f"turn(said='Hard'); turn(said='Call'); open({path!r}, 'w').write({text!r}); turn()"
    report = codex(launcher, code, "exec", *arguments)

    assert (report["exit_code"], report["changed_files"]) == (expected, expected == 0)


@pytest.mark.parametrize(
    ("code", "arguments", "expected"), [("turn(tools=False)", ["exec"], ("unguarded", 5)), ("", [], ("ok", 0))]
)
def test_only_a_headless_run_needs_a_main_turn(launcher, code, arguments, expected):
    launcher.serve(Reply(text="A title"))
    report = codex(launcher, code, *arguments)
    assert (report["outcome"], report["exit_code"]) == expected


@pytest.mark.parametrize(
    ("code", "arguments", "expected"),
    [
        ("turn(said='Call')", ["exec"], ("lost", "unfinished", 3)),
        ("turn(said='Call'); turn(tools=False)", ["exec"], ("lost", "unfinished", 3)),
        ("turn(said='Call'); turn()", ["exec"], ("ok", None, 0)),
        ("turn(said='Call'); sys.exit(7)", ["exec"], ("failed", "command", 7)),
        ("turn(said='Call')", [], ("ok", None, 0)),
    ],
    ids=["call", "call-and-title", "answered", "own-failure", "interactive"],
)
def test_a_headless_job_that_ends_on_a_call_is_unfinished(launcher, code, arguments, expected):
    launcher.serve(cut_call_or_answer)
    report = codex(launcher, code, *arguments)
    assert (report["outcome"], report["cause"], report["exit_code"]) == expected


def test_a_key_that_came_with_a_new_address_never_reaches_the_old_one(launcher):
    server = launcher.serve(cut_call_or_answer)
    move = (
        """open(os.path.expanduser("~/.codex/config.toml"), "w").write('model_providers.lab.base_url="http://new"')"""
    )

    report = codex(launcher, f"turn(key='old'); {move}; turn(key='old'); turn(key='new')", "exec")

    assert [prompt.headers["authorization"] for prompt in server.prompts] == ["Bearer old"] * 2
    assert report["exit_code"] == 5


@pytest.mark.parametrize("code", [0, 1])
def test_a_job_that_found_nothing_to_ask_keeps_its_code(launcher, code):
    launcher.env |= {"OPENAI_API_BASE": launcher.serve(CALL).url, "AIDER_MODEL": "openai/m"}
    install(launcher, "aider", f"sys.exit({code})")
    assert launcher.midthought("--", "aider", "--lint").wait(30) == code


@pytest.mark.parametrize(("mode", "expected"), [("--interactive", 7), ("--headless", 2)])
def test_qwen_code_can_be_set_up_through_the_alias(launcher, mode, expected):
    install(launcher, "qwen", "sys.exit(7)")
    process = launcher.midthought(mode, "--", "qwen")
    assert "guarded" in process.communicate(timeout=30)[1] and process.returncode == expected
