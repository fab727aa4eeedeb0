import json
import os
import shlex
import subprocess
import sys
import venv

import psutil
import pytest
from click.testing import CliRunner

from midthought.cli import main
from midthought.testing import prose
from tests.salvage.bundles import read_tree, write_tree

FILES = {"prices.py": "def total(net):\n    return net\n"}
ONLY_ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")
TESTS = shlex.join([sys.executable, "-S", "-c", "import prices; assert prices.total(10) == 12"])


def draft(expression):
    return f"Next try:\n\n```python\ndef total(net):\n    return {expression}\n```\n\nLet me see.\n\n"


@pytest.fixture
def repo(tmp_path):
    return write_tree(tmp_path / "repo", FILES)


def run(repo, thought, *options, source="-"):
    arguments = ["salvage", str(source), "--repo", str(repo), *map(str, options)]
    return CliRunner().invoke(main, arguments, input=thought, catch_exceptions=False)


def test_the_default_prints_a_marked_patch_and_touches_nothing(repo):
    done = run(repo, draft("net + 2") + "```python\ndef test_")
    assert done.exit_code == 0
    assert done.stdout.startswith("# Salvaged by midthought")
    assert done.stdout.endswith("-    return net\n+    return net + 2\n")
    assert "1. total -> prices.py: replaces total" in done.stderr
    assert "left out: the cut interrupted it" in done.stderr
    assert read_tree(repo) == FILES


@pytest.mark.parametrize("thought", ["", "Only words.", draft("net"), "```python\ndef total(net):\n    return net +"])
def test_no_usable_code_exits_3_with_nothing_on_stdout(repo, thought):
    done = run(repo, thought)
    assert (done.exit_code, done.stdout) == (3, "")
    assert "The thought holds no code" in done.stderr
    assert ("midthought run --resume FILE -- " in done.stderr) == bool(thought)


def test_the_resume_command_is_printed_only_when_something_is_left(repo, tmp_path):
    (source := tmp_path / "my thought.txt").write_text(draft("net + 2"))
    assert "--resume" not in run(repo, "", source=source).stderr
    source.write_text(draft("net + 2") + "And:\n\n```python\n    rate = lookup(region)\n```\n\nSo.")
    done = run(repo, "", source=source)
    assert done.exit_code == 0
    assert shlex.split(done.stderr.splitlines()[-1])[:5] == ["midthought", "run", "--resume", str(source), "--"]


def test_apply_writes_and_keeps_the_mode(repo):
    (repo / "prices.py").chmod(0o755)
    assert run(repo, draft("net + 2"), "--apply").exit_code == 0
    assert read_tree(repo) == {"prices.py": "def total(net):\n    return net + 2\n"}
    assert (repo / "prices.py").stat().st_mode & 0o777 == 0o755


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="only root can write another user's file")
def test_apply_keeps_the_owner(repo):
    os.chown(repo / "prices.py", 4321, 4321)
    assert run(repo, draft("net + 2"), "--apply").exit_code == 0
    assert ((repo / "prices.py").stat().st_uid, (repo / "prices.py").stat().st_gid) == (4321, 4321)


@pytest.mark.parametrize("way", ["cd linked", "cd {repo}", 'cd "$PROJECT"', "cd ../repo"])
def test_no_way_back_leads_the_check_to_the_original(repo, way, monkeypatch):
    (repo / "linked").symlink_to(repo)
    monkeypatch.setenv("PROJECT", str(repo))
    done = run(repo, draft("net + 2"), "--check", f"{way.format(repo=repo)} && touch ran && {TESTS}")
    assert done.exit_code == 0
    assert sorted(each.name for each in repo.iterdir()) == ["linked", "prices.py"]


def test_the_check_can_read_through_a_link_that_leaves_the_project(repo, tmp_path):
    (tmp_path / "rates.txt").write_text("2")
    (repo / "rates.txt").symlink_to("../rates.txt")
    assert run(repo, draft("net + 2"), "--check", "cat rates.txt").exit_code == 0


@pytest.mark.parametrize("escape", ["os.chdir('/')", "os.setsid()", "os.setsid(); os.chdir('/')"])
@pytest.mark.parametrize("prefix", ["", pytest.param("env -i", marks=ONLY_ON_LINUX)])
def test_a_check_leaves_nothing_running(repo, tmp_path, escape, prefix):
    server = f"import os, time; {escape}; print(os.getpid(), flush=True); time.sleep(60)"
    started = shlex.join([sys.executable, "-S", "-c", server])
    assert (
        run(repo, draft("net + 2"), "--check", f"({prefix} {started} &) | head -1 >> {tmp_path / 'pids'}").exit_code
        == 0
    )
    pids = [int(each) for each in (tmp_path / "pids").read_text().split()]
    assert len(pids) == 2
    assert [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"] == []


FINDER = """
import importlib.util, sys

class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, {file!r}) if name == "prices" else None

sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("by_finder", [False, True])
@pytest.mark.parametrize(
    ("home", "start"),
    [("repo/.venv", "{python} -I"), ("repo/.venv", "{python}"), ("env", "{python}"), ("env", "PYTHONPATH=x {python}")],
)
@pytest.mark.slow
def test_an_editable_install_imports_the_patched_copy(tmp_path, home, start, by_finder):
    repo = write_tree(tmp_path / "repo", {"src/prices.py": FILES["prices.py"]})
    venv.create(tmp_path / home, symlinks=True)
    (packages,) = (tmp_path / home).glob("lib/*/site-packages")
    (packages / "_editable_finder.py").write_text(FINDER.format(file=str(repo / "src/prices.py")))
    (packages / "prices.pth").write_text("import _editable_finder" if by_finder else str(repo / "src"))
    python = start.format(python=tmp_path / home / "bin/python")

    done = run(repo, draft("net + 2"), "--check", f"{python} -c 'import prices; assert prices.total(10) == 12'")

    assert "no patch: fails" in done.stderr
    assert done.exit_code == 0
    assert [each.name for each in (repo / "src").iterdir()] == ["prices.py"]


def test_the_projects_own_sitecustomize_still_runs(repo, monkeypatch):
    (repo / "sitecustomize.py").write_text("import sys; sys.customized = True")
    monkeypatch.setenv("PYTHONPATH", str(repo))
    check = shlex.join([sys.executable, "-c", "import sys; sys.customized"])
    assert run(repo, draft("net + 2"), "--check", check).exit_code == 0


def test_check_runs_a_control_and_falls_back_to_an_earlier_draft(repo):
    done = run(repo, draft("net + 2") + draft("net + 3") + draft("net + 4"), "--check", TESTS)
    assert [line for line in done.stderr.splitlines() if line.startswith("check")] == [
        "check, with no patch: fails (exit 1)",
        "check, with the patch: fails (exit 1)",
        "check, with the patch less block 3: fails (exit 1)",
        "check, with the patch less block 3, 2: passes",
    ]
    assert done.exit_code == 0
    assert done.stdout.endswith("+    return net + 2\n")
    assert read_tree(repo) == FILES


def test_a_failed_check_exits_1_and_is_not_applied(repo):
    done = run(repo, draft("net + 3"), "--check", TESTS, "--apply")
    assert done.exit_code == 1
    assert "AssertionError" in done.stderr
    assert read_tree(repo) == FILES


def test_a_check_that_hangs_is_stopped(repo):
    hangs = shlex.join([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
    done = run(repo, draft("net + 2"), "--check", hangs, "--check-timeout", 0.05)
    assert done.exit_code == 1
    assert "ran out of time" in done.stderr


def test_out_saves_every_block_and_a_marked_report(repo, tmp_path):
    out = tmp_path / "out"
    done = run(repo, draft("net + 1") + draft("net + 2") + "```\n# ../../up.py\nx = 1\n```\n", "--out", out, "--json")
    saved = read_tree(out)
    assert sorted(saved) == [
        *("001-superseded-total.txt", "002-placed-total.txt", "003-doubtful-up-py.txt"),
        *("salvaged.json", "salvaged.patch"),
    ]
    report = json.loads(done.stdout)
    assert report == json.loads(saved["salvaged.json"])
    assert (report["salvaged"], report["files"], report["patch"]) == (True, ["prices.py"], saved["salvaged.patch"])
    assert run(repo, draft("net + 2"), "--out", out).exit_code == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_may_be_unicode_in_any_form(repo, tmp_path, encoding):
    (tmp_path / "thought.txt").write_text(draft('f"{net} € café"'), encoding=encoding)
    assert run(repo, "", source=tmp_path / "thought.txt").stdout.endswith('+    return f"{net} € café"\n')


def test_a_split_character_at_the_cut_is_fine_and_an_old_encoding_is_refused(repo):
    assert run(repo, (draft("net + 2") + "é").encode()[:-1]).exit_code == 0
    done = run(repo, draft('"café"').encode("cp1252"))
    assert done.exit_code == 2
    assert "Save the thought as UTF-8" in done.stderr


def test_bad_usage_exits_2(repo, tmp_path):
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    assert run(repo, "", source=tmp_path / "picture.png").exit_code == 2
    assert run(repo, "", source=tmp_path / "missing.txt").exit_code == 2
    assert run(tmp_path / "missing", draft("net + 2")).exit_code == 2


def test_a_pipe_gets_exact_bytes_and_a_terminal_only_text(repo, tmp_path):
    pty = pytest.importorskip("pty")
    thought = draft('"\x1b[2J"') + "```\n\x1b]0;title\x07 = 1\n```\n"
    done = run(repo, thought)
    assert b"\x1b[2J" in done.stdout_bytes
    assert "\\x1b]0;title\\x07" in done.stderr

    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stdout:  # noqa: PTH123
        command = [sys.executable, "-m", "midthought", "salvage", "-", "--repo", repo]
        subprocess.run(command, input=thought.encode(), stdout=stdout, stderr=subprocess.DEVNULL, check=True)
        assert b'"\\x1b[2J"' in shown.read(4096)


def session(*replies):
    def line(number, stop, content):
        usage = {"input_tokens": 10, "output_tokens": 32_000 if stop == "max_tokens" else 50}
        message = {"id": f"m{number}", "role": "assistant", "model": "m", "stop_reason": stop, "usage": usage}
        entry = {"type": "assistant", "sessionId": "s", "uuid": f"u{number}", "cwd": "/box"}
        stamp = {"timestamp": f"2026-01-01T00:00:0{number}Z"}
        return json.dumps(entry | stamp | {"message": message | {"content": [content]}}) + "\n"

    return "".join(line(number, *reply) for number, reply in enumerate(replies))


DONE = "end_turn", {"type": "text", "text": "Done."}


def cut(thought):
    return "max_tokens", {"type": "thinking", "thinking": thought}


def wrote(path):
    return "tool_use", {"type": "tool_use", "id": "t", "name": "Write", "input": {"file_path": path, "content": ""}}


@pytest.mark.parametrize("piped", [False, True])
def test_a_session_gives_its_latest_cut(repo, tmp_path, piped):
    text = session(cut(draft("net + 1")), wrote("/box/other.py"), cut(draft("net + 2")))
    (tmp_path / "s.jsonl").write_text(text)
    done = run(repo, text) if piped else run(repo, "", source=tmp_path / "s.jsonl")
    assert done.stdout.endswith("+    return net + 2\n")


def test_a_file_that_the_session_wrote_later_is_listed(repo, tmp_path):
    (tmp_path / "s.jsonl").write_text(session(cut(draft("net + 2")), wrote("/box/prices.py"), DONE))
    done = run(repo, "", source=tmp_path / "s.jsonl")
    assert (done.exit_code, done.stdout) == (3, "")
    assert "the session wrote prices.py after the cut" in done.stderr


def commit(repo, date):
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    for arguments in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
        subprocess.run(["git", *arguments], cwd=repo, env=os.environ | dates, capture_output=True, check=True)


@pytest.mark.parametrize(
    ("committed", "edited", "is_later"),
    [(None, False, True), ("2025", False, False), ("2025", True, True), ("2026", False, True)],
)
def test_apply_never_overwrites_work_done_after_the_cut(repo, tmp_path, committed, edited, is_later):
    (source := tmp_path / "s.jsonl").write_text(session(cut(draft("net + 2"))))
    if committed:
        commit(repo, f"{committed}-06-01T00:00:00Z")
    if edited:
        (repo / "prices.py").write_text("def total(net):\n    return round(net)\n")
    os.utime(repo / "prices.py", (2e9, 2e9))
    before = read_tree(repo)

    assert ("prices.py changed after the cut" in run(repo, "", source=source).stderr) == is_later
    assert run(repo, "", "--apply", source=source).exit_code == (2 if is_later else 0)
    assert (read_tree(repo) == before) == is_later


def test_apply_writes_a_file_that_is_older_than_the_cut(repo, tmp_path):
    (source := tmp_path / "s.jsonl").write_text(session(cut(draft("net + 2"))))
    os.utime(repo / "prices.py", (1e9, 1e9))
    assert run(repo, "", "--apply", source=source).exit_code == 0
    assert read_tree(repo) == {"prices.py": "def total(net):\n    return net + 2\n"}


@pytest.mark.parametrize(("changed", "exit_code"), [(1e9 - 60, 0), (1e9 + 60, 2)])
def test_a_text_file_dates_its_thought(repo, tmp_path, changed, exit_code):
    (source := tmp_path / "thought.txt").write_text(draft("net + 2"))
    os.utime(source, (1e9, 1e9))
    os.utime(repo / "prices.py", (changed, changed))
    assert run(repo, "", "--apply", source=source).exit_code == exit_code
    assert (read_tree(repo) == FILES) == bool(exit_code)


def test_a_thought_with_no_date_never_overwrites_uncommitted_work(repo):
    commit(repo, "2025-06-01T00:00:00Z")
    assert run(repo, draft("round(net)"), "--apply").exit_code == 0
    done = run(repo, draft("net + 2"), "--apply")
    assert (done.exit_code, read_tree(repo)) == (2, {"prices.py": "def total(net):\n    return round(net)\n"})
    assert "uncommitted" in done.stderr


@pytest.mark.parametrize("rest", [prose(3000), "Wait, is the sum right? " * 50, "Hmm, but what if the list is"])
def test_a_draft_outlasts_other_topics_a_loop_and_a_cut_sentence(repo, rest):
    assert run(repo, draft("net + 2") + rest).exit_code == 0
