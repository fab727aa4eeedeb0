"""What a team lead has on `serve`: `status`, events and a token limit."""

import json
import subprocess

import pytest

from midthought.core.policy import words
from midthought.testing import Reply, prose, sequence
from tests.support import client
from tests.support.live import MIDTHOUGHT, eventually, guard_for, served
from tests.support.requests import PATHS, WRITE, request


def send(guard, label, route="", **fields):
    return guard.send(route + PATHS["chat"], request("chat", **fields), {"X-Midthought-Label": label})


def turn(guard, label, **fields):
    done = len(guard.records)
    seen = client.read("chat", 200, send(guard, label, **fields).read())
    eventually(lambda: len(guard.records) > done)
    return seen


def status(*options):
    return subprocess.run([*MIDTHOUGHT, "status", *options], capture_output=True, text=True, check=True).stdout


def live(count):
    def listed():
        turns = json.loads(status("--json"))["turns"]
        return len(turns) == count and [{each["label"]: each for each in turns}]

    return eventually(listed)[0]


@pytest.mark.slow
def test_status_shows_the_turns_of_every_guard_until_they_end_or_their_guard_dies(scripted_model):
    thinker = scripted_model(Reply(prose(600), "Done.", pause=(300, 60)))
    talker = scripted_model(Reply("So.", prose(600), pause=(300, 60)))
    second = scripted_model(sequence(Reply(prose(600), end="cap"), Reply(prose(600), pause=(5, 60), reads_notes=False)))
    assert status() == "No turn is running.\n"

    with guard_for(thinker.url, upstreams={"lab": second.url}) as one, served(talker.url) as other:
        replies = [send(one, "coder", model="m\x1b[2J"), send(one, "cut", "/to/lab"), send(other, "writer")]
        turns, table = live(3), status()
        other.process.kill()
        replies[0].close()
        assert list(live(1)) == ["cut"]

    assert [(each["phase"], each["upstream"]) for _, each in sorted(turns.items())] == [
        ("thinking", thinker.url),
        ("recovering", "lab"),
        ("answering", talker.url),
    ]
    coder = turns["coder"]
    assert (coder["model"], coder["cap"]) == ("m\x1b[2J", 2048) and 250 < coder["tokens"] < 500 and coder["seconds"] > 0
    assert "m\\x1b[2J" in table and "2,048" in table


def test_a_label_at_its_token_limit_gets_no_more_turns_and_others_do(scripted_model):
    model = scripted_model(Reply(prose(300), calls=(WRITE,)))
    with guard_for(model.url, token_limit=500) as guard:
        calls = [len(turn(guard, "coder").calls) for _ in range(2)]
        refused, stayed_out, other = turn(guard, "coder"), turn(guard, "coder", n=2), turn(guard, "tester")

    assert (calls, len(other.calls), len(model.prompts)) == ([1, 1], 1, 3)
    assert refused.error == stayed_out.error == words.give_up(words.LIMIT_REACHED)


def test_each_event_reaches_the_command(scripted_model, tmp_path):
    model = scripted_model(sequence(Reply(prose(600), end="cap"), Reply("So.", "Done."), Reply(prose(200))))
    command = f'(echo "$MIDTHOUGHT_EVENT"; cat) >> {tmp_path}/events'
    with guard_for(model.url, on_event=command, token_limit=2200, stall_tokens=2200) as guard:
        turn(guard, "$(coder)"), turn(guard, "$(coder)")

    lines = (tmp_path / "events").read_text().splitlines()
    events = list(map(json.loads, lines[1::2]))
    assert lines[::2] == [each["event"] for each in events] == ["rescue", "give_up", "stop", "stall"]
    assert (events[0]["id"], events[0]["label"], events[2]["reason"]) == (
        guard.records[0].id,
        "$(coder)",
        "token_limit",
    )


def test_an_event_calls_its_upstream_by_name(scripted_model, tmp_path):
    model = scripted_model(sequence(Reply(prose(600), end="cap"), Reply("So.", "Done.")))
    with guard_for(None, upstreams={"lab": model.url}, on_event=f"cat > {tmp_path}/event") as guard:
        send(guard, "coder", "/to/lab").read()

    assert json.loads((tmp_path / "event").read_text())["upstream"] == "lab"
