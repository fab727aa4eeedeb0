"""`midthought run -- HARNESS` as the harness's everyday name."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.live import eventually

pytestmark = pytest.mark.slow


def install(launcher, name, script):
    program = Path(launcher.env["PATH"], name)
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


def test_a_subcommand_runs_as_it_does_bare_even_with_no_model_set_up(launcher):
    install(launcher, "pi", 'echo "$@" $$; echo warning >&2; exit 7')

    process = launcher.midthought("--", "pi", "list", "-l")

    assert (*process.communicate(timeout=30), process.returncode) == (f"list -l {process.pid}\n", "warning\n", 7)
    assert json.loads(launcher.ask("runs", "--json")) == []


def test_no_open_file_holds_a_key_while_the_command_runs(launcher):
    launcher.env |= {"OPENAI_API_BASE": "http://127.0.0.1:9", "AIDER_MODEL": "openai/m", "OPENAI_API_KEY": "walnut"}
    install(launcher, "aider", "/bin/sleep 0.5; echo started; exec /bin/sleep 60")
    process = launcher.midthought("--", "aider")
    process.stdout.readline()

    children = psutil.Process(process.pid).children(recursive=True)
    files = [path for child in children for path in Path(f"/proc/{child.pid}/fd").glob("*") if path.is_file()]

    assert len(children) > 1  # the command, and the watchdog
    assert not [path for path in files if b"walnut" in path.read_bytes()]


def test_a_private_copy_is_merged_and_removed_even_if_run_is_killed(launcher):
    saved = {"lastUsedProvider": "lab", "providers": {"lab": {"settings": {"baseUrl": "http://127.0.0.1:9"}}}}
    (launcher.project / "providers.json").write_text(json.dumps(saved))
    launcher.env["CLINE_PROVIDER_SETTINGS_PATH"] = "providers.json"
    install(launcher, "cline", '/bin/sleep 0.5; echo "$CLINE_PROVIDER_SETTINGS_PATH"; exec /bin/sleep 60')
    process = launcher.midthought("--", "cline", "fix it")
    copy = Path(process.stdout.readline().strip())
    copy.write_text(copy.read_text().replace('"baseUrl"', '"apiKey": "new", "baseUrl"'))

    process.send_signal(signal.SIGKILL)

    eventually(lambda: not copy.parent.exists())
    kept = json.loads((launcher.project / "providers.json").read_text())
    assert kept["providers"]["lab"]["settings"] == {"apiKey": "new", "baseUrl": "http://127.0.0.1:9"}
