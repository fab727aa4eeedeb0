"""Opening a cut: `midthought show`, and `find_cut` behind it."""

import gzip
import json
from contextlib import closing

import pytest

from midthought.archives.journal.store import default_path
from midthought.archives.journal.writer import Journal
from midthought.archives.sessions import find_cut
from midthought.base.errors import UsageError
from midthought.core.record import TurnRecord
from midthought.testing import Reply, prose
from tests.sessions.samples import DONE, DRAFT, LOOP, WRITE, claude, cut, lines, pi, put, recorded, run, scan, tar, turn
from tests.support import client, requests
from tests.support.live import guard_for


def cut_ids(*arguments, **given):
    return [each["id"] for session in scan(*arguments, **given)["sessions"] for each in session["cuts"]]


def test_a_scanned_cut_opens_by_the_start_of_its_id(tmp_path):
    archive = put(tmp_path / "runs.tgz", gzip.compress(tar({"a/s.jsonl": pi(cut(), turn(call=WRITE), DONE)})))
    (cut_id,) = cut_ids(archive)

    text = run("show", cut_id[:4]).stdout

    assert "cut_draft: the cap cut a thought that was still progressing" in text
    assert "32,000 tokens in 60 s, 100% of the inferred cap of 32,000" in text
    assert "the next turn called write" in text
    assert "it then wrote merge.py" in text
    assert "100% unique 8-grams" in text
    assert f"line {DRAFT.partition('```')[0].count(chr(10)) + 1}: python, 3 lines" in text
    assert f"`midthought salvage {cut_id}`" in text
    assert DRAFT in text
    assert cut_id in run("show", "--list").stdout


def test_a_loop_in_json():
    scan("-", stdin=pi(cut(LOOP)))

    shown = json.loads(run("show", "--json").stdout)

    assert (shown["verdict"], shown["thought"], shown["holds_code"]) == ("loop", LOOP, False)
    assert len(prose(300)) <= shown["loop"]["onset"] < len(prose(300)) + 200
    assert shown["classic"]["unique_8grams"] < 0.6
    assert shown["classic"]["chars_per_token"] == len(LOOP) / 32_000


def test_an_id_survives_exporting_and_continuing():
    assert cut_ids("-", stdin=recorded("opencode/loop.db")) == cut_ids("-", stdin=recorded("opencode/loop.json"))
    first, second = cut_ids("-", stdin=pi(cut(), cut(), DONE))
    assert [first] == cut_ids("-", stdin=pi(cut())) != [second]


def test_a_cut_that_rests_on_a_given_cap_opens_again(tmp_path):
    (cut_id,) = cut_ids(put(tmp_path / "s", pi(turn(DRAFT, tokens=777))), "--cap", 777)
    assert find_cut(cut_id).verdict == "cut_draft"


def test_a_scan_skips_the_thoughts_of_routine_calls_but_a_cut_one_opens_whole(tmp_path):
    blocks = {"type": "thinking", "thinking": DRAFT}, {"type": "tool_use", "input": {"__unparsedToolInput": "{"}}
    path = put(tmp_path / "s", lines(*(claude(1, block, "tool_use", 777) for block in blocks)))

    assert find_cut(*cut_ids(path)).thought == DRAFT


def test_a_file_gives_its_latest_cut_that_was_not_recovered(tmp_path):
    path = put(tmp_path / "s", pi(cut("First."), name="a") + pi(cut("Second."), turn(call=WRITE), DONE, name="b"))

    found = find_cut(str(path))

    assert (found.thought, found.directory, found.written_after) == ("First.", "/project", [])


def test_each_failure_says_what_to_do(tmp_path):
    with pytest.raises(UsageError, match="No cut is on record"):
        find_cut()
    with pytest.raises(UsageError, match="show --list"):
        find_cut("abc123")
    with pytest.raises(UsageError, match=r"No turn in .* was cut"):
        find_cut(str(put(tmp_path / "healthy", pi(DONE))))
    (cut_id,) = cut_ids(put(tmp_path / "s", pi(cut())))
    (tmp_path / "s").unlink()
    with pytest.raises(UsageError, match="where it is now"):
        find_cut(cut_id)


def test_a_thought_cannot_drive_the_terminal(tmp_path):
    path = put(tmp_path / "s", pi(cut("a\x1b]0;title\x07\x1b[2Jb\u202e")))
    assert run("show", path, "--thought").stdout == "a\\x1b]0;title\\x07\\x1b[2Jb\\u202e\n"


def test_a_rescued_turn_shows_each_attempt_and_both_ledgers(scripted_model):
    model = scripted_model(Reply(prose(3_000), calls=(requests.WRITE,)), plays="llama.cpp")
    with guard_for(model.url, raise_cap=False, max_recoveries=1) as guard:
        body = guard.send(requests.PATHS["chat"], requests.request("chat")).read()
    told = client.read("chat", 200, body).usage

    text, shown = run("show").stdout, json.loads(run("show", "--json").stdout)

    assert "1. cut_draft (" in text
    assert "2. answered (" in text
    assert "max_recoveries=1" in text
    assert (shown["reported"]["input_tokens"], shown["reported"]["output_tokens"]) == told
    assert shown["billed"]["input_tokens"] > shown["reported"]["input_tokens"] + 2_048
    assert shown["thought"] == prose(3_000)
    totals = scan(default_path())["totals"]
    assert (totals["turns"], totals["cap_hits"], totals["tokens_lost"], totals["runs"]["recovered"]) == (1, 1, 0, 1)


def test_a_checkpoint_of_a_killed_guard():
    with closing(Journal(default_path())) as journal:
        journal.write(TurnRecord(id="0badcafe", started=2e9, wire="chat", model="m", server="unknown"), DRAFT)

    text = run("show", "0bad").stdout

    assert "This is its last checkpoint" in text
    assert DRAFT in text
