import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from midthought.cli import COMMANDS, main
from midthought.testing import Reply, prose
from tests.support import client
from tests.support.live import MIDTHOUGHT, Guard, journal, served
from tests.support.requests import PATHS, WRITE, request


def test_the_demo_fails_bare_and_passes_guarded_and_leaves_the_users_journal_alone():
    output = subprocess.run([*MIDTHOUGHT, "demo"], capture_output=True, text=True, check=True).stdout

    intro, bare, guarded = (" ".join(part.split()) for part in output.split("\n\n"))
    assert "scripted" in intro
    assert "diff empty tests fail" in bare
    assert "resumed the thought" in guarded and "tests pass" in guarded
    assert not journal()


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_every_help_has_an_example(name):
    result = CliRunner().invoke(main, [*name.split(), "--help"])

    assert result.exit_code == 0
    assert f"midthought {name}" in result.output.partition("Example")[2]


def test_help_imports_no_command():
    code = "import sys; from midthought.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert not {"msgspec", "aiohttp", "rich"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ([], "pass --upstream"),
        (["--upstream", "localhost:8080"], "like http://localhost:8080"),
        (["--upstream", "http://localhost:99999"], "like http://localhost:8080"),
        (["--upstream", "http://localhost:1", "--port", "TAKEN"], "another with --port"),
        (["--upstream", "http://localhost:1", "--max-thinking", "many"], "max_thinking"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
@pytest.mark.slow
def test_serve_names_the_fix_in_one_line(arguments, fix):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = [word.replace("TAKEN", str(taken.getsockname()[1])) for word in arguments]
        done = subprocess.run([*MIDTHOUGHT, "serve", *arguments], capture_output=True, text=True, timeout=60)

    assert done.returncode == 2
    assert fix in done.stderr and done.stderr.count("\n") == 1


def test_serve_logs_one_line_for_an_intervention_and_none_for_a_healthy_turn(scripted_model):
    with served(scripted_model(Reply(prose(3000), calls=(WRITE,))).url) as guard:
        guard.send(PATHS["chat"], request("chat", cap=4000)).read()
        guard.send(PATHS["chat"], request("chat", model="a\x1b[2J\nb")).read()
        guard.process.terminate()
        line, _stopping = guard.process.stderr.read().splitlines()

    assert line.endswith(
        r"a\x1b[2J\nb: the cap cut a thought that was still progressing (cut_draft, 2,048 tokens); "
        "handed the thought back"
    )


def test_the_scripted_model_runs_as_a_command():
    with subprocess.Popen([*MIDTHOUGHT, "scripted", "cut-thought"], stdout=subprocess.PIPE, text=True) as process:
        try:
            model = Guard(process.stdout.readline().strip())
            first, second = (client.read("chat", 200, model.send(PATHS["chat"], request("chat")).read()) for _ in "12")
        finally:
            process.kill()

    assert (first.stop, second.stop) == ("length", "calls")
