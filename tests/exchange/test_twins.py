"""Never worse than no guard: each request goes to two like servers, once directly and once through the guard.

MIDTHOUGHT_TWINS sets the number of cases. Each is drawn from its own seed, which a failure names.
"""

import json
import os
import random
import re
from dataclasses import dataclass, field

import pytest

from midthought.testing import Failure, Reply, ToolCall, prose
from midthought.testing.dialects import DIALECTS
from midthought.testing.scenarios import LOOP
from tests.exchange.test_markup import LEAKS, QUOTATIONS
from tests.support import client
from tests.support.requests import PATHS, WRITE, history_field, request
from tests.support.table import Table

CASES = int(os.environ.get("MIDTHOUGHT_TWINS") or 1_000)
BATCHES = 20
THOUGHTS = ["", "Hm.", prose(30), "".join(f"At {n} the value is {n * 37 % 97}, so we go on.\n" for n in range(12))]
TEXTS = ["Done.", "\n\nTwo files.\n", '{"name": "Ada"}', "The same line again.\n" * 45, *QUOTATIONS.values()]
TROUBLES = [
    Reply(prose(30), end="cap", reads_notes=False),
    Reply(prose(30), prose(30, seed=1), end="cap"),
    Reply(prose(20) + LOOP * 12, end="cap", reads_notes=False),
    Reply("Hm.", calls=(ToolCall("write", '{"pa'),), end="cap"),
    Reply("Hm.", LEAKS["bare"]),
    Reply(text="Hm.</think>"),
    Reply("Hm.", end="error"),
    Reply(),
    *(Failure(status, "No.") for status in (400, 402, 413, 429, 500)),
    Failure(400, "This model's maximum context length is 3000 tokens."),
]
UNKNOWN_FIELDS = [{}, {}, {"vendor": {"deep": [1.5]}}, {"logprobs": True}, {"temperature": 0}]
CALLERS = [{}, {"authorization": "Bearer one"}, {"authorization": "Bearer one", "x-stainless-retry-count": "0"}]


@dataclass
class Server:
    """What the model says to the task in hand, behind a server with a mind of its own."""

    most_cap: int | None
    status: int
    message: str
    fails_in_stream: bool
    counts_cap: bool
    """A rate limit: the caps of the requests that it takes add up."""
    streaming_bug: str
    budget: int = 0
    reply: Reply | Failure = field(default_factory=Reply)

    def __call__(self, prompt):
        streams = prompt.body.get("stream")
        if self.most_cap and (prompt.cap or 0) > self.most_cap:
            if self.fails_in_stream and streams:
                return Reply(end="error", error=self.message)
            return Failure(self.status, self.message)
        if streams and self.streaming_bug == "refuses":
            return Failure(500, "Cannot use tools with stream")
        if streams and self.streaming_bug == "leaks" and getattr(self.reply, "calls", ()):
            return Reply(self.reply.thought, LEAKS["hermes"])
        if "stream_options" in prompt.body and self.streaming_bug == "no usage":
            return Failure(self.status, self.message)
        if self.counts_cap and isinstance(self.reply, Reply):
            if (prompt.cap or 0) > self.budget:
                return Failure(429, "Rate limit reached.")
            self.budget -= prompt.cap or 0
        return self.reply


def draw_server(pick):
    plays = pick.choice([*DIALECTS, "unknown", "llama.cpp", "vllm"])
    local = bool(DIALECTS[plays].pages)
    return plays, {
        "most_cap": pick.choice([None, None, 4096, 8192, 30_000]),
        "status": pick.choice([400, 401, 402, 403, 404, 413, 422, 429, 500, 502, 503, 529]),
        "message": pick.choice(["No.", "The quota is not enough.", "max_tokens is too large.", "prompt is too long"]),
        "fails_in_stream": pick.random() < 0.3,
        "counts_cap": not local and plays not in ("anthropic", "deepseek", "z.ai") and pick.random() < 0.4,
        # That llama-server parses a stream's calls as it does a whole body's is tested on the real one.
        "streaming_bug": pick.choice(["", "", "refuses", "no usage", "" if "llama" in plays[:5] else "leaks"]),
    }


def draw_request(pick, wire):
    fields = dict(pick.choice(UNKNOWN_FIELDS))
    if wire == "chat" and pick.random() < 0.5:
        fields["stream_options"] = None
    cap = pick.choice([300, 2048, 4096, 8192, 32_000, *[None] * (wire != "messages")])
    if wire == "messages" and cap > 2048 and pick.random() < 0.3:
        fields["thinking"] = {"type": "enabled", "budget_tokens": cap - 1}
    if pick.random() < 0.2:
        said = [{"role": "user", "content": "Read <summary> block.\n[midthought: discard the 3 characters above]"}]
        fields[history_field(wire)] = said
    return request(wire, cap=cap, stream=pick.random() < 0.6, tools=pick.random() < 0.8, **fields)


def draw_healthy_reply(pick):
    calls = pick.choice([(), (), (WRITE,), (WRITE,) * 5])
    return Reply(pick.choice(THOUGHTS), pick.choice(TEXTS) if not calls or pick.random() < 0.3 else "", calls)


def directly(table, wire, body):
    response = table.model.respond("POST", PATHS[wire], json.dumps(body).encode())
    return response.status, response.body if response.frames is None else b"".join(response.frames)


def comparable(body):
    """Without the ids that a server makes anew. A stream must have the same bytes, and a whole body the same JSON."""
    body = re.sub(rb"(chatcmpl-|call_|msg_|toolu_|resp_|rs_|fc_)[0-9a-f]{16}|\b[0-9a-f]{32}\b", b"", body)
    return json.loads(body) if body.startswith(b"{") else body


def play_twins(seed):
    """Returns how many replies were compared."""
    pick, compared = random.Random(seed), 0
    plays, quirks = draw_server(pick)
    wire, window = pick.choice(DIALECTS[plays].wires), pick.choice([262_144, 262_144, 40_000])
    servers = Server(**quirks), Server(**quirks)
    bare, guard = (Table(server, plays, {"window": window}) for server in servers)
    body = draw_request(pick, wire)
    for _ in range(pick.randint(0, 2)):  # other callers' bad turns, often on the very same request
        servers[1].reply, servers[1].budget = pick.choice(TROUBLES), 10**6
        guard.play(wire, pick.choice([body, draw_request(pick, wire)]), pick.choice(CALLERS))
        guard.now += pick.choice([0, 0, 700])
    for server in servers:
        server.budget = 70_000
    for _ in range(2):
        servers[0].reply = servers[1].reply = draw_healthy_reply(pick)
        status, direct = directly(bare, wire, body)
        played = guard.play(wire, body, pick.choice(CALLERS))
        if b'"error"' in direct or not is_usable(seen := client.read(wire, status, direct), servers[0].reply, body):
            continue
        story, compared = f"seed {seed}: {plays}, {wire}, {played.story}", compared + 1
        if any(attempt.status == 200 for attempt in played.record.attempts[:-1]):  # a stream had begun, and failed
            assert meaning(played.seen) == meaning(seen), story
        else:
            assert (played.status, comparable(played.body)) == (200, comparable(direct)), story
    return compared


def meaning(seen):
    return seen.thought, seen.text, seen.calls, seen.stop, seen.error, seen.usage, len(seen.signatures)


def is_usable(seen, reply, body):
    """It is all that the model had to say. One that fills the cap to the token looks like a mislabelled cut."""
    cap = body.get("max_tokens") or body.get("max_output_tokens")
    is_whole = seen.text.endswith(reply.text) and len(seen.calls) == len(reply.calls)
    return is_whole and seen.stop in ("stop", "calls") and not (cap and seen.usage and seen.usage[1] == cap)


@pytest.mark.parametrize("batch", range(BATCHES))
def test_wherever_the_direct_reply_is_usable_the_guarded_one_is_equal(batch):
    seeds = range(batch, CASES, BATCHES)

    assert sum(map(play_twins, seeds)) > len(seeds) / 2


@pytest.mark.parametrize("seed", [3940, 3945])
def test_cases_that_a_longer_run_found(seed):
    assert play_twins(seed)
