"""An interactive harness in a real terminal."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.real.rig.agents import KEY, MODEL, write
from tests.support.live import eventually

needs_terminal = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is the terminal")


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


def skip_claudes_questions(desk):
    accepted = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
    write(desk.home / ".claude.json", accepted | {"projects": {str(desk.project): {"hasTrustDialogAccepted": True}}})
