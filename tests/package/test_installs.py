"""Each way to install, in a new environment outside the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from midthought.testing import Reply, prose
from tests.support.requests import request

ROOT = Path(__file__).parents[2]
AGENT = """
import os, sys, urllib.request
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(urllib.request.urlopen(url, sys.argv[1].encode()).read().decode())
"""
# The home that the other tests make up would hide pip's own settings.
ENVIRONMENT = dict(os.environ)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **{"env": ENVIRONMENT} | options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    built = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", built, ROOT)
    return {"wheel": next(built.glob("*.whl")), "sdist": next(built.glob("*.tar.gz")), "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_install_runs_the_commands(kind, sources, scripted_model, tmp_path):
    def midthought(*arguments):
        return run(programs / "midthought", *arguments, cwd=tmp_path, env={"HOME": str(tmp_path), "PATH": os.defpath})

    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(programs / "pip", "install", "--quiet", sources[kind])
    thought = f"I will create `add.py`:\n\n```python\ndef add(a, b):\n    return a + b\n```\n\n{prose(3000)}"
    model = scripted_model(Reply(thought, "Forty-two."))

    output = midthought(
        "run",
        "--upstream",
        model.url,
        "--",
        programs / "python",
        "-c",
        AGENT,
        json.dumps(request("chat", stream=False)),
    )

    assert "Forty-two." in output and "1 rescue" in output
    assert "tests   pass" in midthought("demo")
    assert "def add" in midthought("show")
    assert "+def add" in midthought("salvage", re.search(r"midthought: (\w{8}) ", output)[1])
    midthought("scan", next(tmp_path.rglob("journal.db")), "--html", "report.html")
    assert "def add" in (tmp_path / "report.html").read_text()
    assert midthought("--version") == run(programs / "python", "-m", "midthought", "--version")
    assert list(tmp_path.glob("venv/lib/*/site-packages/midthought/py.typed"))
