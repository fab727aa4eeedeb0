"""What counts as a changed file, however long the folder takes to read."""

import os
import time

import pytest

from midthought.guard.stall import Workspace
from midthought.guard.stall.workspace import MOST_FILES

pytestmark = pytest.mark.slow


def fill(folder, count):
    files = [folder / f"{number}.py" for number in range(count)]
    for file in files:
        file.write_text("old")
        os.utime(file, (1, 1))
    return files


def test_the_same_bytes_are_no_change_even_if_written_before_they_were_read(tmp_path):
    files = fill(tmp_path, 20)
    workspace = Workspace(tmp_path)
    for file in files:
        file.write_text("old")
    files[0].write_text("longer")

    workspace.remember_contents()

    assert workspace.changed_files() == 1


@pytest.mark.parametrize("count", [5, MOST_FILES + 1])
def test_other_bytes_of_the_same_length_are_a_change(tmp_path, count):
    same, edited, removed, *_ = fill(tmp_path, count)
    workspace = Workspace(tmp_path)
    workspace.remember_contents(even_if_large=True, seconds=60)

    same.write_text("old")
    assert workspace.changed_files() == 0
    edited.write_text("new")
    removed.unlink()
    assert workspace.changed_files() == 2


def test_a_link_changes_when_it_leads_elsewhere(tmp_path):
    link = tmp_path / "current"
    link.symlink_to("v1")
    os.utime(link, (1, 1), follow_symlinks=False)
    workspace = Workspace(tmp_path)
    workspace.remember_contents(seconds=60)

    for target, changes in [("v1", 0), ("v2", 1)]:
        link.unlink()
        link.symlink_to(target)
        assert workspace.changed_files() == changes


def test_what_is_written_while_a_large_folder_is_still_being_listed_is_a_change(tmp_path, monkeypatch):
    fill(tmp_path, MOST_FILES + 1)
    workspace, scandir = Workspace(tmp_path), os.scandir

    def slow_scandir(folder):
        monkeypatch.undo()
        time.sleep(0.05)
        (tmp_path / "solution.py").write_text("done")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", slow_scandir)
    workspace.remember_contents(even_if_large=True, seconds=0)

    assert workspace.changed_files() == 1
