"""The manual's examples run, and its lists match the code."""

import re
import subprocess
from pathlib import Path

import pytest

from midthought.core.servers.known import KNOWN
from midthought.settings import Settings
from midthought.testing import SCENARIOS
from tests.docs import reference
from tests.sessions.samples import cut, pi, run
from tests.support import manual
from tests.support.live import MIDTHOUGHT, guard_for

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {path.stem: path.read_text() for path in PAGES}


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_readme_shows_the_demos_real_output():
    output = subprocess.run([*MIDTHOUGHT, "demo"], capture_output=True, text=True, check=True).stdout

    assert f"```\n{output}```" in PAGES[0].read_text()


def test_the_command_reference_is_what_help_prints():
    assert page("commands.md") == reference.page(), "run `make docs`"


@pytest.mark.slow
@pytest.mark.parametrize("code", manual.blocks("python", TEXTS))
def test_a_python_example_runs_and_prints_what_it_says(code, tmp_path):
    manual.assert_runs_and_prints_what_it_says(code, tmp_path)


@pytest.mark.parametrize("text", manual.blocks("toml", TEXTS))
def test_a_settings_example_loads(text, tmp_path):
    manual.assert_loads_as_settings(text, tmp_path)


@pytest.mark.parametrize("script", manual.blocks("sh", TEXTS))
def test_a_shell_example_names_real_commands_and_flags(script):
    manual.assert_names_real_commands_and_flags(script)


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


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sa", "plain,salvage"),
        ("scan --fail-on los", "plain,lost"),
        ("serve --server vl", "plain,vllm"),
        ("run -- cod", "plain,codex"),
        ("show ./", "file,./"),
        ("salvage ", "plain,[0-9a-f]{8}"),
    ],
)
@pytest.mark.slow
def test_shell_completion_offers_commands_and_values(typed, offered, monkeypatch):
    run("scan", "-", stdin=pi(cut()))
    monkeypatch.setenv("_MIDTHOUGHT_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"midthought {typed}")
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ") + 1))

    assert re.fullmatch(f"{offered}\n", subprocess.run(MIDTHOUGHT, capture_output=True, text=True).stdout)
