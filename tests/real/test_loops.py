"""A model that repeats itself, on real llama-server."""

import pytest

from midthought.testing import ScriptedServer, scenario
from tests.real.rig import models
from tests.real.rig.agents import AGENTS, OPENCODE, PI
from tests.real.rig.direct import guarded
from tests.real.rig.gguf_model import ANSWER, LOOP
from tests.real.rig.installs import LLAMA_WITH_PREFILL, LLAMA_WITHOUT_PREFILL
from tests.real.rig.llama import serve
from tests.real.rig.tap import tapped
from tests.support.requests import WRITE, each_wire, request

REPEATED = LOOP.split(".")[0]
MOST_CHARACTERS_OF_LOOP = 4000
OTHER_PROTOCOLS = [(OPENCODE, "messages"), (PI, "messages"), (PI, "responses")]


@each_wire
@pytest.mark.parametrize("build", [LLAMA_WITH_PREFILL, LLAMA_WITHOUT_PREFILL])
def test_a_loop_is_stopped_and_the_turn_ends_in_the_call(tmp_path, wire, build):
    with serve(models.caller(tmp_path, loop=True), build=build) as server, guarded(server.url) as client:
        turn = client.ask(wire, request(wire, 4096))
        after = client.ask_next(wire, turn)

    first = turn.record.attempts[0]
    assert turn.story[0] == ("loop", "rewind" if build == LLAMA_WITH_PREFILL else "hand_back")
    assert first.thought_characters - turn.record.thought.index(REPEATED) <= MOST_CHARACTERS_OF_LOOP
    assert turn.seen.calls == [(WRITE.name, WRITE.arguments)]
    assert after.seen.text == ANSWER


@pytest.mark.parametrize(
    ("agent", "api"),
    [*((agent, "chat") for agent in AGENTS), *OTHER_PROTOCOLS],
    ids=[*(agent.name for agent in AGENTS), *(f"{agent.name}-{api}" for agent, api in OTHER_PROTOCOLS)],
)
def test_the_harness_keeps_the_loop_but_the_server_never_sees_it_again(desk, llama, api):
    with tapped(llama(loop=True).url) as tap:
        desk.configure(tap.url, api=api)
        # A turn that recovered does not count against this limit.
        result = desk.guarded("--max-loops", "1")

    assert (result.code, result.wrote_file) == (0, True)
    assert "".join(desk.thoughts()).count(REPEATED) > 5
    after_the_call = tap.requests_for_replies()[-1]
    assert after_the_call.count(REPEATED) <= 2, "each rewind keeps one copy"
    assert "midthought: discard" not in after_the_call


@pytest.mark.parametrize(("limit", "code"), [("1", 4), ("2", 3)])
def test_a_turn_lost_to_loops_counts_against_the_limit(desk, limit, code):
    with ScriptedServer(scenario("loop", None)) as server:
        desk.configure(server.url)
        result = desk.guarded("--max-loops", limit)

    assert (result.code, result.wrote_file) == (code, False)
    assert ("turns lost to loops" in result.output) == (code == 4)
