"""Esc in mid-thought and then "go on", typed into the interactive harnesses in a real terminal."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.real.rig.agents import CLAUDE, CONTENT, FILE, KEY, MODEL, PI, only, write
from tests.real.rig.desk import MIDTHOUGHT, PROMPT
from tests.support.live import eventually, journal

THOUGHT_TOKENS = 10_000
COMMANDS = {CLAUDE: ("claude", "--model", MODEL), PI: ("pi",)}

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is the terminal")


@contextmanager
def terminal(desk, *command):
    def tmux(*arguments):
        program = [shutil.which("tmux"), "-S", desk.home / "tmux", *arguments]
        return subprocess.run(program, cwd=desk.project, env=desk.env, capture_output=True, text=True).stdout

    tmux("new-session", "-d", "-x", "160", "-y", "50", *command)
    try:
        yield tmux
    finally:
        print(tmux("capture-pane", "-p"))
        tmux("kill-server")


def say(tmux, words):
    eventually(lambda: MODEL in tmux("capture-pane", "-p"), 60)
    tmux("send-keys", "-l", words)
    eventually(lambda: words in tmux("capture-pane", "-p"))
    tmux("send-keys", "Enter")


@only(CLAUDE, PI)
def test_go_on_after_esc_does_not_think_it_all_again(desk, llama, monkeypatch):
    monkeypatch.setenv("MIDTHOUGHT_HOME", desk.env["MIDTHOUGHT_HOME"])
    server, written = llama(thought_tokens=THOUGHT_TOKENS), desk.project / FILE
    desk.configure(server.url)
    accepted = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
    write(desk.home / ".claude.json", accepted | {"projects": {str(desk.project): {"hasTrustDialogAccepted": True}}})

    with terminal(desk, *MIDTHOUGHT, "run", "--", *COMMANDS[desk.agent]) as tmux:
        say(tmux, PROMPT)
        eventually(lambda: server.tokens_generated() > THOUGHT_TOKENS / 2, 150)
        tmux("send-keys", "Escape")
        eventually(lambda: any(record.outcome == "abandoned" for record in journal()))
        say(tmux, " Go on.")  # Claude Code has put the first message back in the editor, so this is added to it
        eventually(lambda: written.exists() and written.read_text() == CONTENT, 150)

    print("tokens generated:", server.tokens_generated())
    assert server.tokens_generated() <= 1.05 * THOUGHT_TOKENS
