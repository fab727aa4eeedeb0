"""`run --resume` starts the first main turn from a lost thought."""

import json
import re

import pytest

from midthought.testing import Reply, prose
from tests.sessions import samples
from tests.support.requests import WRITE

pytestmark = pytest.mark.slow


LOST = prose(300, seed=5).strip()
GOES_ON = Reply(LOST + " So it is settled.", calls=(WRITE,))


def prefills(server):
    return [prompt.prefill and "".join(text for text, _ in prompt.prefill.thoughts) for prompt in server.prompts]


@pytest.mark.parametrize(
    "content",
    [
        f"{LOST}\n\n".encode(),
        LOST.replace("\n", "\r\n").encode("utf-8-sig"),
        LOST.encode("utf-16"),
        samples.pi(samples.turn(LOST, stop="length", tokens=1024)),
    ],
    ids=["text", "BOM and CRLF", "UTF-16", "session"],
)
def test_a_file_is_given_to_the_first_main_turn_alone(launcher, content):
    server = launcher.serve(GOES_ON, plays="llama.cpp")
    (launcher.project / "lost").write_bytes(content)

    code, errors = launcher.run("turn(); turn()", "--resume", "lost")

    assert (code, prefills(server)) == (0, [LOST, None]), errors


def test_the_account_prints_a_command_that_resumes_a_give_up(launcher):
    launcher.serve(Reply(LOST, end="cap", reads_notes=False))
    code, errors = launcher.run("turn()", "--max-recoveries", "0")
    cut = re.search(r"midthought run --resume (\w+) --", errors)[1]
    server = launcher.serve(GOES_ON, plays="llama.cpp")

    assert (code, launcher.run("turn()", "--resume", cut)[0], prefills(server)) == (3, 0, [LOST])
    lost, resumed = json.loads(launcher.ask("runs", "--json"))
    assert (lost["resume"], lost["resumed_by"], resumed["resumed_from"]) == (None, resumed["id"], cut)
    assert "already resumed" in launcher.ask("runs", "--lost")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--resume", "empty"], "is empty"),
        (["--resume", "damaged"], "no session that can be read"),
        (["--resume", "missing"], "missing"),
        (["--resume", "lost", "--observe"], "cannot go with"),
        (["--resume", "lost", "--no-carry"], "cannot go with"),
    ],
)
def test_what_cannot_be_resumed_is_refused_before_the_command_runs(launcher, options, message):
    server = launcher.serve(GOES_ON)
    (launcher.project / "empty").write_text("\n")
    (launcher.project / "damaged").write_bytes(samples.pi(samples.turn(LOST, stop="length")).replace(b"\n", b"\r"))
    (launcher.project / "lost").write_text(LOST)

    code, errors = launcher.run("turn()", *options)

    assert (code, server.prompts) == (2, []) and message in errors
