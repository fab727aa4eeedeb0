"""The manual's examples run, and its lists match the code."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from midthought.cli import main
from midthought.core.servers.known import KNOWN
from midthought.settings import Settings, load_settings
from midthought.testing import SCENARIOS
from tests.support.live import MIDTHOUGHT, guard_for

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(language, pages=PAGES):
    return [
        pytest.param(found[1], id=f"{path.stem}-{number}")
        for path in pages
        for number, found in enumerate(re.finditer(rf"^```{language}\n(.*?)^```", path.read_text(), re.M | re.S))
    ]


def test_the_readme_shows_the_demos_real_output():
    output = subprocess.run([*MIDTHOUGHT, "demo"], capture_output=True, text=True, check=True).stdout

    assert f"```\n{output}```" in PAGES[0].read_text()


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_runs_and_prints_what_it_says(code, tmp_path):
    example, empty = tmp_path / "test_example.py", tmp_path / "empty"
    example.write_text(code)
    empty.mkdir()
    runner = ["-m", "pytest", "-q"] if "def test_" in code else []

    done = subprocess.run([sys.executable, *runner, example], cwd=empty, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert all(promised in done.stdout for promised in re.findall(r"print\(.*\)  # (.*)", code))


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_settings_example_loads(text, tmp_path):
    (tmp_path / "config.toml").write_text(text)

    assert load_settings({}, tmp_path / "config.toml") != Settings()


@pytest.mark.parametrize("script", blocks("sh"))
def test_a_shell_example_names_real_commands_and_flags(script):
    for line in re.findall(r"(?:^|[ (])midthought ([a-z].*)", script, re.M):
        name, *words = re.split(r" -- | [|>#&]|[;)']", line)[0].split()
        command = main.get_command(click.Context(main), name)
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_every_link_leads_somewhere(path):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", path.read_text())):
        headings = re.findall(r"^#+ (.*)", (path.parent / (target or path.name)).read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_lists_are_complete():
    assert re.findall(r"^\| `(\w+)` \|", page("settings.md"), re.M) == list(Settings.__struct_fields__)
    assert all(f"`{upstream.name}`" in page("servers.md") for upstream in KNOWN)
    assert all(f"`{name}`" in page("library.md") for name in SCENARIOS)


def test_the_alert_rules_use_metrics_that_exist():
    with guard_for("http://127.0.0.1:1") as guard:
        served = guard.send("/midthought/metrics").read().decode()

    assert all(f"\n{name}" in served for name in re.findall(r"midthought_\w+", page("alerts.yml")))


def test_shell_completion_offers_the_commands(monkeypatch):
    for name, value in {
        "_MIDTHOUGHT_COMPLETE": "bash_complete",
        "COMP_WORDS": "midthought sa",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)

    assert subprocess.run(MIDTHOUGHT, capture_output=True, text=True).stdout == "plain,salvage\n"
