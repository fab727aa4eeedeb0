"""Checks on a manual's examples, for today's pages and for those of earlier releases."""

import re
import subprocess
import sys

import click
import pytest

from midthought.cli import main
from midthought.settings import Settings, load_settings


def blocks(language, pages):
    """`pages` has each page's text by its name."""
    return [
        pytest.param(found[1], id=f"{name}-{number}")
        for name, text in pages.items()
        for number, found in enumerate(re.finditer(rf"^```{language}\n(.*?)^```", text, re.M | re.S))
    ]


def flags_of(name):
    """Each flag of a command, and whether it takes a value."""
    options = [each for each in main.get_command(click.Context(main), name).params if isinstance(each, click.Option)]
    return {flag: not each.is_flag for each in options for flag in (*each.opts, *each.secondary_opts)}


def assert_runs_and_prints_what_it_says(code, folder):
    example, empty = folder / "test_example.py", folder / "empty"
    example.write_text(code)
    empty.mkdir()
    runner = ["-m", "pytest", "-q"] if "def test_" in code else []

    done = subprocess.run([sys.executable, *runner, example], cwd=empty, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert all(promised in done.stdout for promised in re.findall(r"print\(.*\)  # (.*)", code))


def assert_loads_as_settings(text, folder):
    (folder / "config.toml").write_text(text)

    assert load_settings({}, folder / "config.toml") != Settings()


def assert_names_real_commands_and_flags(script):
    for line in re.findall(r"(?:^|[ (])midthought ([a-z].*)", script, re.M):
        name, *words = re.split(r" -- | [|>#&]|[;)']", line)[0].split()
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags_of(name).keys()
