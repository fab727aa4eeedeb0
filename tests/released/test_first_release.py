"""What 0.1.0 stored still opens, and what its manual showed still works. `record.py` made the archive."""

import json
import pkgutil
import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

import midthought
from midthought.archives.journal.store import MIGRATIONS
from midthought.base.system import state_folder
from midthought.cli import main
from midthought.core.servers.profile import ServerProfile
from midthought.settings import Settings, load_settings
from midthought.testing import SCENARIOS
from tests.support import manual
from tests.support.live import guard_for, journal
from tests.support.requests import PATHS, request

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
with tarfile.open(ARCHIVE) as _archive:
    RELEASE = json.load(_archive.extractfile("release.json"))
PAGES = RELEASE["pages"]


@pytest.fixture
def home():
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(state_folder())
    with closing(sqlite3.connect(state_folder() / "cuts.db", isolation_level=None)) as cuts:
        move = "UPDATE cuts SET entry = CAST(replace(CAST(entry AS TEXT), 'HOME', ?) AS BLOB)"
        cuts.execute(move, [str(state_folder())])
    return state_folder()


def printed(*arguments):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout.replace(str(state_folder()), "HOME")


def as_far_as(old, new):
    """`new`, less the keys that later releases have added."""
    if isinstance(old, dict):
        return {key: as_far_as(value, new[key]) for key, value in old.items()}
    return [as_far_as(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def assert_every_cut_opens_as_it_did():
    for name, cut in RELEASE["cuts"].items():
        shown = json.loads(printed("show", name, "--json"))
        shown["evidence"] = [line.removeprefix("about ") for line in shown["evidence"]]  # it marked no estimate
        assert as_far_as(cut, shown) == cut


def version_of(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_its_journal_and_its_cuts_open_whole_and_unchanged(home):
    totals = json.loads(printed("scan", str(home / "journal.db"), "--json"))["totals"]

    assert as_far_as(RELEASE["totals"], totals) == RELEASE["totals"]
    assert_every_cut_opens_as_it_did()
    assert (json.loads(printed("runs", "--json")), json.loads(printed("status", "--json"))) == ([], {"turns": []})
    assert version_of(home / "journal.db") == 1


def test_they_do_after_a_guard_has_migrated_the_journal(home, scripted_model):
    before = journal()

    with guard_for(scripted_model("healthy").url, journal_days=36_500) as guard:
        guard.send(PATHS["chat"], request("chat")).read()

    assert version_of(home / "journal.db") == len(MIGRATIONS)
    assert len(journal()) == len(before) + 1 and all(record in journal() for record in before)
    assert_every_cut_opens_as_it_did()


def test_a_thought_that_it_saved_can_be_salvaged(home, tmp_path):
    (name,) = (name for name, cut in RELEASE["cuts"].items() if "add.py" in cut["thought"])

    assert "+def add(a, b):" in printed("salvage", name, "--repo", str(tmp_path))


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_its_flags_are_all_taken(command):
    assert RELEASE["flags"][command].items() <= manual.flags_of(command).items()


def test_its_public_names_can_be_imported():
    in_loops = re.findall(r"^\| `(\w+)\(", PAGES["loops"], re.M)
    names = [*(f"midthought.loops.{each}" for each in in_loops), *RELEASE["names"]]

    assert in_loops and all(pkgutil.resolve_name(name) for name in names)
    assert all(getattr(midthought, name) for name in RELEASE["exported"])


def test_its_settings_profiles_and_scenarios_are_all_there():
    def first_column(page, after, before):
        table = PAGES[page].partition(after)[2].partition(before)[0]
        names = re.findall(r"`([\w.-]+)`", "".join(re.findall(r"^\| ([^|]*)", table, re.M)))
        assert names
        return {name.removesuffix(".PROTOCOL") for name in names}

    assert first_column("settings", "| Setting", "\n\n") <= set(Settings.__struct_fields__)
    assert first_column("servers", "| Field", "\n\n") <= set(ServerProfile.__struct_fields__)
    assert first_column("library", "| Scenario", "\n\n") <= set(SCENARIOS)
    for name in first_column("servers", "| Profile", "\n\n"):
        assert load_settings({"server": name}, None).chosen_profile().name == name


@pytest.mark.slow
@pytest.mark.parametrize("code", manual.blocks("python", PAGES))
def test_its_python_examples_run(code, tmp_path):
    manual.assert_runs_and_prints_what_it_says(code, tmp_path)


@pytest.mark.parametrize("text", manual.blocks("toml", PAGES))
def test_its_settings_examples_load(text, tmp_path):
    manual.assert_loads_as_settings(text, tmp_path)


@pytest.mark.parametrize("script", manual.blocks("sh", PAGES))
def test_its_shell_examples_name_real_commands_and_flags(script):
    manual.assert_names_real_commands_and_flags(script)
