"""The guard in front of a real vLLM. Each class has one server, since a start takes a quarter of a minute."""

import json
import subprocess
from functools import partial

import pytest

from tests.real.rig import vllm
from tests.real.rig.agents import CLAUDE, CODEX
from tests.real.rig.desk import MIDTHOUGHT, Desk
from tests.real.rig.direct import guarded
from tests.support.requests import WRITE, each_wire, request

CUT = 1_100
CALLED = [(WRITE.name, WRITE.arguments)]
A_CALL = {"id": "call_1", "type": "function", "function": {"name": "write", "arguments": "{}"}}
AFTER_A_CALL = [
    {"role": "user", "content": "Write hello.txt\n"},
    {"role": "assistant", "content": "", "reasoning": "Start small.", "tool_calls": [A_CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": [{"type": "text", "text": "Written.\n"}]},
]
either_way = pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])


def serving(*options, **keywords):
    @pytest.fixture(scope="class")
    @staticmethod
    def started(tmp_path_factory):
        with vllm.serve(tmp_path_factory.mktemp("v"), *options, **keywords) as running:
            yield running

    return started


@pytest.fixture
def server(started):
    started.script()
    return started


def cut_and_uncut(server, stream=True, **fields):
    with guarded(server.url, raise_cap=False) as client:
        whole = client.ask("chat", request("chat", 8_000, **fields))
        return client.ask("chat", request("chat", CUT, stream, **fields)), whole


def assert_resumed_exactly(server, stream=True, **fields):
    before = server.tokens_generated()
    cut, whole = cut_and_uncut(server, stream, **fields)

    assert cut.story == [("cut_draft", "resume")] * 2 + [("answered", "deliver")]
    assert (cut.seen.thought, cut.seen.calls) == (whole.seen.thought, whole.seen.calls) and cut.seen.calls
    assert server.tokens_generated() - before <= (1 + 1.05) * whole.record.billed_tokens


class TestQwen:
    started = serving("--max-model-len", "32768")

    @either_way
    @pytest.mark.parametrize("fields", [{}, {"messages": AFTER_A_CALL}], ids=["first", "after-a-call"])
    def test_a_cut_thought_is_resumed_exactly_and_from_the_cache(self, server, stream, fields):
        server.script(results_before_call=len(fields))

        assert_resumed_exactly(server, stream, **fields)
        assert server.prompts()[-1]["cached_tokens"] > 2 * CUT - 32

    @each_wire
    @either_way
    def test_at_the_ceiling_the_model_acts_on_its_thought(self, server, wire, stream):
        with guarded(server.url, raise_cap=False, max_thinking=CUT) as client:
            turn = client.ask(wire, request(wire, CUT, stream))

        assert [name for name, _ in turn.seen.calls] == [WRITE.name]
        assert turn.story[0] == ("cut_draft", "hand_back" if wire == "messages" else "close")
        assert turn.seen.thought[:200].strip() in server.prompts()[-1]["prompt"]

    @each_wire
    def test_a_cap_above_the_window_is_lowered(self, server, wire):
        with guarded(server.url) as client:
            assert client.ask(wire, request(wire, 64_000)).seen.calls

    def test_text_is_continued_exactly_after_white_space(self, server):
        server.script(answer_characters=9_000)
        asking = partial(request, "chat", messages=AFTER_A_CALL)
        with guarded(server.url, raise_cap=False) as client:
            whole = client.ask("chat", asking(8_000)).seen.text
            # The template trims the prefill, so the model writes such white space again.
            cap = next(cap for cap in range(1_024, 1_400) if server.text_for(asking(cap, stream=False)).endswith("\n"))

            assert client.ask("chat", asking(cap)).seen.text == whole

    def test_doctor_names_each_protocols_step_and_a_cap_that_is_refused(self, server, tmp_path):
        command = [*MIDTHOUGHT, "doctor", "--upstream", server.url, "--json", "--cap", "64000"]
        report = json.loads(subprocess.run(command, env={"HOME": str(tmp_path)}, stdout=subprocess.PIPE).stdout)

        assert report["recoveries"] == {"chat": "resume", "messages": "hand_back", "responses": "close"}
        assert "cap_too_large" in [finding["check"] for finding in report["findings"]]


class TestHarnesses:
    """The operator's limit cuts every reply, so a raised cap cannot prevent it."""

    started = serving("--override-generation-config", json.dumps({"max_new_tokens": 2048}))

    @pytest.fixture(scope="class")
    @staticmethod
    def unlimited(tmp_path_factory):
        with vllm.serve(tmp_path_factory.mktemp("v")) as running:
            yield running

    def test_each_writes_its_file_for_the_tokens_of_an_uncut_run(self, server, unlimited, desk, agent, tmp_path):
        def cost(on, desk, run):
            on.script(tool=agent.tool, arguments=dict(agent.arguments))
            desk.configure(on.url, window=131_072)
            before, result = on.tokens_generated(), run()
            assert (result.code, result.wrote_file) == (0, True)
            return on.tokens_generated() - before

        bare = Desk(agent, tmp_path / "uncut")
        uncut, rescued = cost(unlimited, bare, bare.bare), cost(server, desk, desk.guarded)

        print(f"{agent.name}: {rescued} tokens, and {uncut} uncut")
        scene = {CLAUDE: "handed back", CODEX: "closed"}.get(agent, "resumed")
        assert scene in [prompt["scene"] for prompt in server.prompts()]
        assert rescued <= 1.05 * uncut
        assert scene != "resumed" or desk.thoughts()[0] == bare.thoughts()[0]


class TestWithNoReasoningParser:
    started = serving("--reasoning-parser", "")

    def test_a_thought_that_the_prompt_opened_is_not_taken_for_the_answer(self, server):
        cut, whole = cut_and_uncut(server)

        assert (cut.story[0], cut.seen.calls) == (("cut_draft", "resume"), whole.seen.calls)
        assert cut.seen.text.strip() == whole.seen.text.strip()


class TestDeepSeek:
    """Its own encoder continues no user's message, and leaves an assistant's thought open."""

    started = serving(family="deepseek")

    @pytest.mark.parametrize("fields", [{}, {"messages": AFTER_A_CALL}], ids=["first", "after-a-call"])
    def test_a_cut_thought_is_resumed_exactly(self, server, fields):
        server.script(results_before_call=len(fields))

        assert_resumed_exactly(server, chat_template_kwargs={"thinking": True}, **fields)

    def test_a_close_closes(self, server):
        with guarded(server.url, raise_cap=False, max_thinking=CUT) as client:
            turn = client.ask("chat", request("chat", CUT, chat_template_kwargs={"thinking": True}))

        assert (server.prompts()[-1]["scene"], turn.seen.calls) == ("closed", CALLED)


class TestKimi:
    """Its template drops an assistant's thought, and the model opens its own."""

    started = serving(family="kimi", template=vllm.PARTS / "forgetful.jinja")

    def test_a_cut_thought_is_resumed_exactly(self, server):
        assert_resumed_exactly(server)

    def test_on_responses_it_is_handed_back_since_a_close_would_drop_it(self, server):
        with guarded(server.url, raise_cap=False) as client:
            turn = client.ask("responses", request("responses", CUT))

        assert (turn.story[0], server.prompts()[-1]["scene"]) == (("cut_draft", "hand_back"), "handed back")

    @either_way
    def test_an_answer_whose_closing_marker_the_parser_lost_is_not_repeated(self, server, stream):
        with guarded(server.url) as client:
            turn = client.ask("chat", request("chat", 8_000, stream, messages=AFTER_A_CALL))

        assert (turn.story, turn.seen.text.count("The file is written")) == ([("answered", "deliver")], 1)


class TestRustFrontEnd:
    started = serving(VLLM_USE_RUST_FRONTEND="1")

    def test_a_cut_thought_is_resumed_exactly(self, server):
        assert_resumed_exactly(server)
