"""What the journal holds, and that it never gets in a turn's way."""

import json
import os
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest

from midthought.archives.journal.store import MIGRATIONS, JournalError, Store, default_path
from midthought.archives.journal.writer import Journal
from midthought.archives.sessions.finding import recent_cuts
from midthought.core.record import TurnRecord
from midthought.testing import Failure, Reply, prose, sequence
from tests.support import client
from tests.support.live import MIDTHOUGHT, eventually, guard_for, journal, journal_bytes, served
from tests.support.requests import PATHS, WRITE, request

CHAT = PATHS["chat"]
LONG = Reply(prose(3000), calls=(WRITE,))


def rescued(guard, **headers):
    return client.read("chat", 200, guard.send(CHAT, request("chat", ask="a private prompt"), headers).read()).calls


def test_a_cut_thought_is_on_disk_for_its_owner_alone_before_recovery_starts(scripted_model):
    on_disk = []
    model = scripted_model(lambda _: on_disk.append([each.thought for each in journal()]) or LONG)
    with guard_for(model.url, label="nightly", max_thinking=9000) as guard:
        assert rescued(guard)

    (record,) = journal()
    assert on_disk[1] == [prose(2048)]
    assert (record.outcome, record.label, record.settings["max_thinking"]) == ("rescued", "nightly", 9000)
    assert record.thought == prose(2048) + "My notes above settle it."
    paths = [default_path().parent, *default_path().parent.iterdir()]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)


@pytest.mark.slow
def test_a_checkpoint_is_erased_when_the_turn_ends_well(scripted_model):
    model = scripted_model(Reply(prose(400), calls=(WRITE,), pause=(390, 4)))
    with guard_for(model.url) as guard:
        response = guard.send(CHAT, request("chat"))
        (unfinished,) = eventually(journal)
        response.read()
        eventually(lambda: prose(20).encode() not in journal_bytes())

    assert (unfinished.outcome, unfinished.thought) == ("unfinished", prose(389))
    assert [(record.outcome, record.thought) for record in journal()] == [("passed", "")]


@pytest.mark.slow
def test_kill_9_in_the_middle_of_a_thought_leaves_it_in_a_journal_that_opens(scripted_model):
    model = scripted_model(Reply(prose(2000), calls=(WRITE,), pace=0.003, pause=(1000, 600)))
    with served(model.url) as guard, guard.send(CHAT, request("chat")):
        eventually(lambda: [record.thought for record in journal()] == [prose(999)])
        guard.process.kill()
        guard.process.wait()

    assert [record.thought for record in journal()] == [prose(999)]


def test_a_client_that_is_killed_leaves_its_thought(scripted_model):
    model = scripted_model(Reply(prose(2000), pause=(31, 600)))
    with guard_for(model.url) as guard:
        with guard.send(CHAT, request("chat")) as response:
            for _ in range(62):
                response.readline()
        eventually(lambda: guard.records)

    assert [(record.outcome, record.thought) for record in journal()] == [("abandoned", prose(30))]


def test_no_thoughts_keeps_the_counts_alone(scripted_model):
    with guard_for(scripted_model(LONG).url, thoughts=False) as guard:
        assert rescued(guard)

    assert [record.attempts[0].output_tokens for record in journal()] == [2048]
    assert prose(8).encode() not in journal_bytes()


def test_no_credential_or_prompt_reaches_a_log_a_metric_or_the_journal(scripted_model):
    script = sequence(LONG, Failure(400, "Bad key sk-header-secret in a private prompt"), LONG)
    upstream = scripted_model(script).url.replace("//", "//me:url-secret@") + "/v1?key=query-secret"
    with served(upstream, "--log-format", "json") as guard:
        assert rescued(guard, **{"x-api-key": "sk-header-secret", "x-session-id": "session-secret"})
        metrics = guard.send("/midthought/metrics").read()
        guard.process.terminate()
        log = guard.process.stderr.read()

    assert "hand_back" in [json.loads(line).get("step") for line in log.splitlines()]
    for place in (log.encode(), metrics, journal_bytes()):
        assert b"secret" not in place and b"private" not in place


def test_a_journal_that_cannot_be_written_is_reported_once_and_fails_no_turn(scripted_model, caplog):
    default_path().parent.write_text("a file where the folder should be")
    with guard_for(scripted_model(LONG).url, raise_cap=False) as guard:
        assert rescued(guard) and rescued(guard)

    assert caplog.text.count("Cannot write the journal") == 1


def test_a_full_disk_fails_no_turn(scripted_model):
    resource = pytest.importorskip("resource")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    with served(scripted_model(LONG).url, "--no-raise-cap", preexec_fn=little_room) as guard:
        assert all(rescued(guard) for _ in range(5))
        guard.process.terminate()
        assert "Cannot write the journal" in guard.process.stderr.read()


def test_a_locked_journal_holds_up_no_turn_and_catches_up_afterwards(scripted_model):
    Store.for_writing(default_path()).close()
    with closing(sqlite3.connect(default_path())) as other, guard_for(scripted_model(LONG).url) as guard:
        other.execute("BEGIN IMMEDIATE")
        assert rescued(guard)
        other.rollback()

        eventually(lambda: [record.outcome for record in journal()] == ["rescued"])


@pytest.mark.slow
def test_several_processes_share_one_journal(scripted_model):
    url = scripted_model(LONG).url
    with served(url, "--no-raise-cap") as first, served(url, "--no-raise-cap") as second:
        assert all(rescued(guard) for guard in (first, second, first, second))

        eventually(lambda: [record.outcome for record in journal()] == ["rescued"] * 4)


@pytest.mark.slow
def test_sigterm_lets_a_running_turn_finish_but_not_for_ever(scripted_model):
    model = scripted_model(sequence(Reply(prose(9), "Done.", pause=(3, 1.5)), Reply(prose(9), pause=(3, 600))))
    with served(model.url, "--drain", "2.5") as guard:
        quick, endless = guard.send(CHAT, request("chat")), guard.send(CHAT, request("chat"))
        guard.process.send_signal(signal.SIGTERM)

        assert client.read("chat", 200, quick.read()).text == "Done."
        assert guard.process.wait(30) == 0
        assert guard.process.stderr.read().count("cut off by the stop") == 1
        endless.close()

    assert [record.outcome for record in journal()] == ["passed", "abandoned"]


def test_it_prunes_by_age_and_by_size():
    def record(number, days_old=0):
        return TurnRecord(
            id=f"{number:08x}", started=time.time() - days_old * 86_400, wire="chat", model="m", server="s"
        )

    roomy = Journal(default_path())
    eventually(default_path().exists)
    roomy.write(record(0, days_old=31), "old")
    for number in range(1, 41):
        roomy.write(record(number), "x" * 100_000)
    roomy.close()

    Journal(default_path(), megabytes=1).close()

    kept = [int(each.id, 16) for each in journal()]
    assert 5 <= len(kept) <= 10 and kept[-1] == 40
    assert default_path().stat().st_size <= 2**20


def test_half_an_emoji_survives(scripted_model):
    with guard_for(scripted_model(sequence(Reply("So \ud83d", end="cap"), Reply(calls=(WRITE,)))).url) as guard:
        assert rescued(guard)

    assert journal()[0].thought == "So \ud83d"


def test_the_schema_has_a_version_and_a_newer_one_is_left_alone():
    with closing(Store.for_writing(default_path())) as store:
        assert store.connection.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
        store.connection.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")

    with pytest.raises(JournalError, match="newer midthought"):
        Store.for_writing(default_path())


def cut_short(writer, name="one"):
    record = TurnRecord(id=name, started=time.time(), wire="chat", model="m", server="unknown")
    return writer.write_now(record, f"Thought {name}.").result(10)


@pytest.mark.parametrize(
    "damage",
    [lambda old: old[:5000], lambda old: b"not a database " * 400, lambda old: old[:4096] + bytes(len(old) - 4096)],
    ids=["cut short", "overwritten", "zeroed"],
)
def test_a_damaged_journal_is_set_aside_whole_and_a_new_one_begun(damage, caplog):
    with closing(Journal(default_path())) as first:
        cut_short(first)
    default_path().write_bytes(damaged := damage(default_path().read_bytes()))

    with closing(Journal(default_path())) as second:
        assert cut_short(second, "two")

    (aside,) = default_path().parent.glob("journal-damaged-*.db")
    assert aside.read_bytes() == damaged and str(aside) in caplog.text
    assert [record.thought for record in journal()] == ["Thought two."]


@pytest.mark.parametrize("pattern", ["journal.db", "journal.db*"])
def test_a_journal_that_is_deleted_under_two_guards_is_begun_again_by_both(pattern):
    with closing(Journal(default_path())) as one, closing(Journal(default_path())) as other:
        cut_short(one, "secret"), cut_short(other, "secret too")
        for path in default_path().parent.glob(pattern):
            path.unlink()
        assert cut_short(one, "a") and cut_short(other, "b")

    assert [record.thought for record in journal()] == ["Thought a.", "Thought b."] and b"secret" not in journal_bytes()


@pytest.mark.slow
def test_a_forked_worker_that_just_exits_has_its_turns_written():
    script = """
import multiprocessing, time
from midthought.archives.journal.store import default_path
from midthought.archives.journal.writer import Journal
from midthought.core.record import TurnRecord

def write(name):
    journal.write(TurnRecord(id=name, started=time.time(), wire="chat", model="m", server="unknown"), name)

journal = Journal(default_path())
write("before")
workers = [multiprocessing.get_context("fork").Process(target=write, args=(name,)) for name in "ab"]
[worker.start() for worker in workers], [worker.join() for worker in workers], write("after")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)

    assert sorted(record.thought for record in journal()) == ["a", "after", "b", "before"]


def test_a_clock_that_steps_neither_prunes_a_thought_nor_hides_the_latest(monkeypatch):
    now = time.time()
    monkeypatch.setattr("midthought.archives.journal.writer._PRUNE_SECONDS", -1)
    with closing(Journal(default_path())) as kept:
        for name, step in (("aa", 0), ("bb", 400 * 86_400), ("cc", -3600)):
            monkeypatch.setattr(time, "time", lambda step=step: now + step)
            cut_short(kept, name)

    assert [entry.id for entry in recent_cuts()] == ["cc", "bb", "aa"]


@pytest.mark.parametrize(
    ("thoughts", "writable", "says_so"), [(True, True, True), (False, True, False), (True, False, False)]
)
def test_a_give_up_says_that_the_thought_is_saved_only_if_it_is(scripted_model, thoughts, writable, says_so):
    if not writable:
        default_path().mkdir(parents=True)
    with guard_for(scripted_model("silent", times=None).url, thoughts=thoughts) as guard:
        seen = client.read("chat", 200, guard.send(CHAT, request("chat")).read())

    assert seen.gave_up and ("is saved" in seen.error["message"]) == says_so


@pytest.mark.parametrize(
    "meddle",
    [lambda path: [each.unlink() for each in path.parent.glob("journal.db-*")], lambda path: os.truncate(path, 0)],
    ids=["log deleted", "emptied"],
)
def test_what_is_called_saved_can_be_read_after_the_files_were_meddled_with(meddle):
    with closing(Journal(default_path())) as writer:
        cut_short(writer)
        meddle(default_path())

        assert cut_short(writer, "two")
        assert (
            subprocess.run([*MIDTHOUGHT, "show", "--thought"], capture_output=True, text=True).stdout
            == "Thought two.\n"
        )
