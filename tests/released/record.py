"""Records what a release stores and documents, for the tests beside this file.

    RELEASE/bin/python tests/released/record.py CHECKOUT_OF_THAT_RELEASE

It needs that release installed with `openai` and `anthropic`, and uses only what the release's users could.
"""

import importlib.metadata
import json
import lzma
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import anthropic
import click
import openai

import midthought
from midthought.cli import main
from midthought.testing import SCENARIOS, Reply, ScriptedServer, prose, scenario

HERE = Path(__file__).parent
SESSION = HERE.parent / "sessions/fixtures/{}/cut-thought.jsonl.xz"
DRAFT = f"I will create `add.py`:\n\n```python\ndef add(a, b):\n    return a + b\n```\n\n{prose(3000)}"
ASK = {"model": "m", "messages": [{"role": "user", "content": "Write hello.txt"}], "max_tokens": 2048}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


def fill_journal():
    for script in [*map(scenario, SCENARIOS), scenario("loop", None), Reply(DRAFT, "Done.")]:
        with ScriptedServer(script) as model:
            chat = midthought.guarded(openai.OpenAI(base_url=f"{model.url}/v1", api_key="none", max_retries=0))
            with chat, suppress(openai.OpenAIError):
                tool = {"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}
                list(chat.chat.completions.create(**ASK, tools=[tool], stream=True))
    with ScriptedServer(scenario("cut-thought"), "llama.cpp") as model:
        client = anthropic.Anthropic(base_url=model.url, api_key="none")
        with midthought.guarded(client, label="coder") as messages:
            messages.messages.create(**ASK, tools=[{"name": "bash", "input_schema": SCHEMA}])


def command(*arguments, **options):
    done = subprocess.run([sys.executable, "-m", "midthought", *arguments], capture_output=True, check=True, **options)
    return done.stdout.decode()


def stored(home):
    """Fills the journal and `cuts.db`, and gives the release's own account of each cut in them."""
    fill_journal()
    (home / "session.jsonl").write_bytes(lzma.decompress(Path(str(SESSION).format("pi")).read_bytes()))
    command("scan", home / "session.jsonl")
    command("scan", "-", input=lzma.decompress(Path(str(SESSION).format("codex")).read_bytes()))
    ids = []
    for name, query in [("journal.db", "SELECT id FROM turns WHERE troubled"), ("cuts.db", "SELECT id FROM cuts")]:
        with closing(sqlite3.connect(home / name)) as database:
            ids += [each for (each,) in database.execute(query)]
    return {each: json.loads(command("show", each, "--json").replace(str(home), "HOME")) for each in ids}


def documented(checkout):
    pages = {path.stem: path.read_text() for path in [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]}
    commands = {name: main.get_command(click.Context(main), name) for name in main.list_commands(click.Context(main))}
    return {
        "pages": pages,
        "names": sorted(set(re.findall(r"\bmidthought(?:\.[a-z_]+)+(?=[(`])", "".join(pages.values())))),
        "exported": midthought.__all__,
        "flags": {name: flags_of(each) for name, each in commands.items()},
    }


def flags_of(command):
    """Each flag, and whether it takes a value."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {flag: not each.is_flag for each in options for flag in (*each.opts, *each.secondary_opts)}


def without_folder(home):
    with closing(sqlite3.connect(home / "cuts.db", isolation_level=None)) as cuts:
        cuts.execute("UPDATE cuts SET entry = CAST(replace(CAST(entry AS TEXT), ?, 'HOME') AS BLOB)", [str(home)])
        cuts.execute("VACUUM")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        os.environ["MIDTHOUGHT_HOME"] = str(home)
        release = {"cuts": stored(home), **documented(Path(sys.argv[1]))}
        release["totals"] = json.loads(command("scan", home / "journal.db", "--json"))["totals"]
        (home / "release.json").write_text(json.dumps(release))
        without_folder(home)
        with tarfile.open(HERE / f"{importlib.metadata.version('midthought')}.tar.xz", "w:xz") as archive:
            for name in ("journal.db", "cuts.db", "session.jsonl", "release.json"):
                archive.add(home / name, name)
