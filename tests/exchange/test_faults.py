"""Whatever happens to the upstream, at whatever point, the promise holds."""

import itertools

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from midthought.core.record import Outcome
from midthought.testing import Failure, Reply, ToolCall, prose, sequence
from midthought.testing.dialects import DIALECTS
from midthought.testing.scenarios import LOOP
from tests.support.requests import WRITE, each_wire, next_request, request
from tests.support.table import Table

THOUGHT = prose(12)
CUT, GOOD = Reply(prose(6), end="cap"), Reply(THOUGHT, "Writing it.", (WRITE,))
FAULTS = {
    "reset": lambda frames, at: frames[:at],
    "torn": lambda frames, at: [*frames[:at], frames[at][: len(frames[at]) // 2]],
    "stall": lambda frames, at: [*frames[:at], 10**5],
    "garbage": lambda frames, at: [*frames[:at], b"data: {\xff\x00\n\n"],
}


def assert_promise(played):
    seen = played.seen
    assert seen.error or seen.usable or played.record.outcome is Outcome.EMPTY or seen.stop == "refusal"
    assert all(arguments == WRITE.arguments for _, arguments in seen.calls), "part of a call reached the client"
    assert bool(seen.error) == (played.record.outcome in (Outcome.GAVE_UP, Outcome.FAILED, Outcome.OVERFLOW))


def at_every_boundary(wire, plays, attempt, fault):
    for at in itertools.count():
        sizes = []

        def meddle(number, frames, at=at, sizes=sizes):
            frames = list(frames)
            sizes += [len(frames)] * (number == attempt)
            return fault(frames, at) if number == attempt and at < len(frames) else frames

        script = sequence(*[CUT] * (attempt - 1), GOOD)
        played = Table(script, plays, meddle=meddle, raise_cap=False, upstream_idle=200, max_thinking=9000).play(
            wire, request(wire)
        )
        if at >= sizes[0]:
            return
        yield played


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown", "anthropic"])
@pytest.mark.parametrize("attempt", [1, 2])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_every_event_boundary_of_every_attempt(wire, plays, attempt, fault):
    plays = "openai" if plays == "anthropic" and wire != "messages" else plays

    for played in at_every_boundary(wire, plays, attempt, FAULTS[fault]):
        played.body = played.body.replace(b"data: {\xff\x00\n\n", b"")  # a frame that does not parse is relayed
        if wire == "chat" and played.record.outcome is Outcome.PASSED and not played.body.endswith(b"[DONE]\n\n"):
            played.body += b"data: [DONE]\n\n"  # it broke after the finish reason, which is all that clients need
        assert_promise(played)
        if plays == "llama.cpp":
            assert (played.seen.thought, played.seen.text, len(played.seen.calls)) == (THOUGHT, "Writing it.", 1)


@each_wire
@pytest.mark.parametrize("attempt", [1, 2])
def test_a_corrupt_event_at_every_boundary_never_ends_as_an_empty_success(wire, attempt):
    def corrupt(frames, at):
        return [*frames[:at], frames[at].replace(b"data: ", b"data: #"), *frames[at + 1 :]]

    for played in at_every_boundary(wire, "llama.cpp", attempt, corrupt):
        assert played.record.outcome in (Outcome.PASSED, Outcome.RESCUED)
        assert played.record.tools == ["write"] or b"Writ" in played.body
        assert not played.record.tools or played.body.count(b"hello") >= 2, "a call lost a piece of its arguments"


@each_wire
def test_a_rescue_split_at_every_byte(wire):
    def bytewise(_, frames):
        return [bytes([byte]) for byte in b"".join(frames)]

    played = Table(sequence(CUT, GOOD), "llama.cpp", meddle=bytewise, raise_cap=False).play(wire, request(wire))

    assert (played.seen.thought, played.seen.text, len(played.seen.calls)) == (THOUGHT, "Writing it.", 1)


replies = st.builds(
    Reply,
    thought=st.one_of(st.just(""), st.builds(prose, st.integers(1, 60), st.integers(0, 9)), st.just(LOOP * 60)),
    text=st.sampled_from(["", "", "\n", "Here it is."]),
    calls=st.sampled_from([(), (), (WRITE,), (WRITE, ToolCall("write", '{"pa')), (ToolCall("write", "{"),)]),
    end=st.sampled_from(["stop", "stop", "cap", "cap", "limit", "drop", "eof", "error", "refusal"]),
    mislabelled=st.booleans(),
    copies_thought=st.booleans(),
).filter(lambda reply: reply.end != "refusal" or not reply.calls)
failures = st.builds(Failure, st.sampled_from([400, 429, 500]), st.sampled_from(["No.", "prompt is too long"]))


class Conversation(RuleBasedStateMachine):
    """An agent's turns against a model that does anything at all, with one guard remembering across them."""

    @initialize(server=st.sampled_from([(name, wire) for name, each in DIALECTS.items() for wire in each.wires]))
    def start(self, server):
        plays, self.wire = server
        self.guard = Table(Reply(), plays, max_thinking=6000, answer_room=3000)
        self.body = request(self.wire)

    @rule(script=st.lists(replies | replies | failures, min_size=1, max_size=5), pause_at=st.none() | st.integers(0, 9))
    def turn(self, script, pause_at):
        def pause(_, frames):
            frames = list(frames)
            return frames if pause_at is None else [*frames[:pause_at], 70, *frames[pause_at:]]

        self.guard.model.script, self.guard.meddle = sequence(*script), pause
        self.guard.now += 60
        played = self.guard.play(self.wire, self.body)

        assert_promise(played)
        assert len(played.asked) <= 12
        assert b"signature` in" not in b"".join(played.upstream) and b"is bound" not in b"".join(played.upstream)
        if played.seen.usable:
            self.body = next_request(self.wire, self.body, played.seen)


TestConversation = Conversation.TestCase
TestConversation.settings = settings(max_examples=120, stateful_step_count=4)
