"""A conversation is known by what was said in it, however a harness writes it out."""

import json
import random

import pytest

from midthought.core.wire.protocols import wire_for
from midthought.core.wire.said import Voice, sayings, with_text_before
from tests.support.requests import PATHS, each_wire, history_field

WORDS = ["Fix it.", "é\n😀", "Go on.", "{}"]
JUNK = [None, 1, [], {}, "", [[]], {"type": "tool_result"}, {"type": "tool_use"}, {"text": 3}, {"function": None}]


def read(wire, history):
    return wire_for(PATHS[wire]).request(json.dumps({"model": "m", history_field(wire): history}).encode())


def written(pick, role, text):
    blocks = [{"type": "text", "text": text + pick.choice(["", "\n"])} | pick.choice([{}, {"cache_control": {}}])]
    blocks.insert(pick.randint(0, 1), {"type": "text", "text": f"<system-reminder>{pick.random()}</system-reminder>"})
    thought = [{"type": "thinking", "thinking": str(pick.random())}] * (role == "assistant")
    system = [{"role": "system", "content": str(pick.random())}] * pick.randint(0, 1)
    return [*system, {"role": role, "content": pick.choice([text, thought + blocks])}]


@each_wire
@pytest.mark.parametrize("seed", range(20))
def test_any_writing_gives_the_same_sayings_and_notes_change_only_their_own(wire, seed):
    pick = random.Random(seed)
    said = [(pick.choice(["user", "assistant"]), pick.choice(WORDS)) for _ in range(pick.randrange(6))]
    said.append(("user", "Last."))
    request = read(wire, [message for role, text in said for message in written(pick, role, text)])

    found = sayings(request)
    noted = request.edited({}, with_text_before(request.history, found[-1], "Notes.", "text"))
    after = [each.text for each in sayings(wire_for(PATHS[wire]).request(noted))]

    assert [(each.voice, each.text) for each in found] == said
    assert after[: len(said) - 1] == [text for _, text in said[:-1]]
    assert " ".join(after[len(said) - 1 :]).split() == ["Notes.", "Last."]


@pytest.mark.parametrize("seed", range(40))
def test_a_malformed_history_hides_nothing_that_follows_it(seed):
    pick = random.Random(seed)
    junk = [
        {"role": pick.choice(["user", "assistant", "tool", None])}
        | {name: pick.choice([*JUNK, [pick.choice(JUNK)]]) for name in ("content", "tool_calls", "type")}
        for _ in range(5)
    ]

    last = sayings(read("chat", [*junk, pick.choice(JUNK), {"role": "user", "content": "Last."}]))[-1]

    assert (last.voice, last.text) == (Voice.USER, "Last.")
