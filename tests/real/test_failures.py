"""The other ways in which a turn fails: real harnesses on the scripted server, then plain HTTP on real llama-server."""

import itertools
from contextlib import closing
from pathlib import Path

import pytest

from midthought.archives.journal.store import Store
from midthought.core.record import Outcome, Role
from midthought.testing import Failure, Prompt, Reply, Script, ScriptedServer, prose, scenario
from midthought.testing.scenarios import shell_call
from tests.real.rig import models
from tests.real.rig.agents import CLAUDE, CODEX, OPENCODE, PI, only
from tests.real.rig.direct import guarded
from tests.real.rig.gguf_model import ANSWER
from tests.real.rig.installs import LLAMA_WITH_PREFILL, LLAMA_WITHOUT_PREFILL
from tests.real.rig.llama import serve
from tests.support.requests import WRITE, each_wire, request

DONE = Reply("The work is done.", "Done.")
MOST_REQUESTS = 6
ATTEMPTS_IN_ONE_TURN = 4

each_cut = pytest.mark.parametrize("failure", ["cut-call", "cut-call-mislabelled", "cut-early"])
each_build = pytest.mark.parametrize("build", [LLAMA_WITH_PREFILL, LLAMA_WITHOUT_PREFILL])


def outcomes(desk) -> list[Outcome]:
    """Of the main agent's turns, in order."""
    with closing(Store.for_reading(Path(desk.env["MIDTHOUGHT_HOME"]) / "journal.db")) as store:
        records = sorted(store.records(), key=lambda record: record.started)
    return [record.outcome for record in records if record.role is Role.MAIN]


@only(PI)
@pytest.mark.parametrize("largest_cap", [131_072, 16_384], ids=["larger-cap", "no-larger-cap"])
@pytest.mark.parametrize("options", [(), ("--server", "z.ai")], ids=["gateway", "z.ai"])
def test_pi_acts_on_a_long_glm_thought_with_no_prefill(desk, largest_cap, options):
    thought = prose(20_000)[:57_000]

    def script(prompt: Prompt) -> Reply:
        if prompt.results:
            return DONE
        if thought in prompt.text or prompt.cap > 16_384:
            return Reply(thought, calls=(shell_call(prompt),))
        return Reply(thought, end="cap")

    with ScriptedServer(script, plays="z.ai", max_cap=largest_cap) as server:
        desk.configure(server.url, cap=16_384, window=200_000, model={"compat": {"thinkingFormat": "zai"}})
        result = desk.guarded(*options)

    assert (server.prompts[0].cap, server.prompts[0].body["thinking"]["type"]) == (16_384, "enabled")
    assert (result.code, result.wrote_file) == (0, True)
    assert outcomes(desk) == [Outcome.RESCUED, Outcome.PASSED]
    assert server.generated < 1.05 * 16_384, "the thought was paid for twice"


@each_cut
def test_a_cut_that_happens_once_is_survived(desk, failure):
    with ScriptedServer(scenario(failure)) as server:
        desk.configure(server.url)
        result = desk.guarded()

    assert (result.code, result.wrote_file) == (0, True)
    assert outcomes(desk) == [Outcome.RESCUED, Outcome.PASSED]
    assert not (desk.project / "notes.txt").exists(), "half a call was run"


@each_cut
def test_a_cut_that_never_ends_fails_visibly(desk, failure):
    with ScriptedServer(scenario(failure, None)) as server:
        desk.configure(server.url)
        result = desk.guarded()

    assert (result.code, result.wrote_file) == (3, False)
    assert ("kept thinking" if failure == "cut-early" else "tool call never arrived whole") in result.output
    assert outcomes(desk) == [Outcome.GAVE_UP]
    assert len(server.prompts) <= MOST_REQUESTS


def test_a_drop_that_outlasts_recovery_is_retried_by_the_harness(desk):
    with ScriptedServer(scenario("dropped", ATTEMPTS_IN_ONE_TURN)) as server:
        desk.configure(server.url)
        result = desk.guarded()

    assert (result.code, result.wrote_file) == (0, True)
    retry = Outcome.PASSED if desk.agent is CODEX else Outcome.RESCUED  # Codex's retry after an error starts afresh
    assert outcomes(desk) == [Outcome.FAILED, retry, Outcome.PASSED]


WINDOW = 15_000
OVERFLOWS = {
    "while-thinking": lambda: Reply(prose(WINDOW)),
    # In llama-server's words.
    "refused": lambda: Failure(
        400,
        f"request ({WINDOW + 9} tokens) exceeds the available context size ({WINDOW} tokens), try increasing it",
        fields={"code": 400, "type": "exceed_context_size_error", "n_prompt_tokens": WINDOW + 9, "n_ctx": WINDOW},
    ),
}
SUMMARY = "So far, two commands were run."


def overflowing(how: str, times: int) -> Script:
    """Two calls, so that there is history to compact. Then the overflows, then the call that writes the file."""
    turns = itertools.count(-2)

    def script(prompt: Prompt) -> Reply | Failure:
        # Claude Code asks for its summary with tools.
        if not prompt.tools or "create a detailed summary" in prompt.text:
            return Reply(text=f"<summary>{SUMMARY}</summary>")
        turn = next(turns)
        if turn < 0:
            return Reply(text=prose(300, -turn), calls=(shell_call(prompt, f"echo {turn}"),))
        return OVERFLOWS[how]() if turn < times else Reply(calls=(shell_call(prompt),)) if turn == times else DONE

    return script


def run_into_overflow(desk, how: str, times: int):
    with ScriptedServer(overflowing(how, times), plays="llama.cpp-old", window=WINDOW) as server:
        desk.configure(server.url, config={"compaction": {"keepRecentTokens": 100}} if desk.agent is PI else {})
        return desk.guarded(), server


@only(CLAUDE, OPENCODE, PI)
@pytest.mark.parametrize("how", OVERFLOWS)
def test_an_overflow_makes_the_harness_compact_and_go_on(desk, how):
    result, server = run_into_overflow(desk, how, times=1)

    assert result.wrote_file
    assert SUMMARY in server.prompts[-1].text
    assert outcomes(desk)[2:] == [Outcome.OVERFLOW, Outcome.PASSED, Outcome.PASSED]


@only(CLAUDE, OPENCODE, PI)
@pytest.mark.parametrize("how", OVERFLOWS)
def test_a_second_overflow_in_a_row_ends_the_run(desk, how):
    result, _ = run_into_overflow(desk, how, times=20)

    assert (result.code, result.wrote_file) == (3, False)
    assert outcomes(desk)[2:] == [Outcome.OVERFLOW, Outcome.GAVE_UP]


@only(CODEX)
@pytest.mark.parametrize("how", OVERFLOWS)
def test_codex_does_not_compact_so_its_first_overflow_ends_the_run(desk, how):
    result, _ = run_into_overflow(desk, how, times=1)

    assert (result.code, result.wrote_file) == (3, False)
    assert outcomes(desk)[2:] == [Outcome.OVERFLOW]


CAP = 1024
SMALL_WINDOW = ("--ctx-size", "3072", "--parallel", "1")


def assert_next_turn_is_answered(client, wire, turn) -> None:
    after = client.ask_next(wire, turn)
    # A stream that may not add up to the whole body is hung up on, and the client's own request is sent.
    started_over = "the stream may differ" in after.record.attempts[0].note
    assert after.story[started_over:] == [("answered", "deliver")]
    assert after.seen.text.endswith(ANSWER)


@each_build
@each_wire
@pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])
def test_a_cut_call_arrives_whole(tmp_path, build, wire, stream):
    arguments = {"path": "hello.txt", "content": prose(600)}
    model, body = models.caller(tmp_path, thought_tokens=CAP - 100, arguments=arguments), request(wire, CAP, stream)
    with serve(model, build=build) as server, guarded(server.url, raise_cap=False) as client:
        turn = client.ask(wire, body)

        step = "close" if build == LLAMA_WITH_PREFILL else "hand_back"
        assert turn.story == [("cut_call", step), ("answered", "deliver")]
        assert (turn.seen.calls, turn.seen.stop) == ([("write", arguments)], "calls")
        assert_next_turn_is_answered(client, wire, turn)


@each_build
@each_wire
def test_cut_text_is_continued_or_labelled_as_cut(tmp_path, build, wire):
    (model, text), body = models.talker(tmp_path, thought_tokens=200, text_tokens=1500), request(wire, CAP)
    with serve(model, build=build) as server, guarded(server.url, raise_cap=False) as client:
        turn = client.ask(wire, body)
        after = client.ask_next(wire, turn)

    if build == LLAMA_WITH_PREFILL:
        assert turn.story == [("cut_text", "continue"), ("answered", "deliver")]
        assert (turn.seen.text.strip(), turn.seen.stop) == (text.strip(), "stop")
    else:
        assert (turn.story, turn.seen.stop) == ([("cut_text", "pass_cut")], "length")
        assert turn.seen.usable and text.strip().startswith(turn.seen.text.strip())
    assert (after.story, after.seen.text.strip()) == ([("answered", "deliver")], text.strip())


@each_build
@each_wire
def test_a_thought_that_arrives_as_text_is_carried_on(tmp_path, build, wire):
    model, body = models.caller(tmp_path, thought_tokens=1500), request(wire, CAP)
    with (
        serve(model, "--reasoning-format", "none", build=build) as server,
        guarded(server.url, raise_cap=False) as client,
    ):
        turn = client.ask(wire, body)

        step = "resume" if build == LLAMA_WITH_PREFILL else "hand_back"
        assert turn.story == [("cut_draft", step), ("answered", "deliver")]
        assert turn.seen.calls == [(WRITE.name, WRITE.arguments)]
        assert_next_turn_is_answered(client, wire, turn)


@each_wire
@pytest.mark.parametrize("cap", [CAP, 32_000])
def test_in_a_small_window_the_thought_is_closed_while_the_call_still_fits(tmp_path, wire, cap):
    model, body = models.caller(tmp_path, thought_tokens=6000), request(wire, cap)
    with serve(model, *SMALL_WINDOW) as server, guarded(server.url) as client:
        turn = client.ask(wire, body)

        assert turn.story[-2:] == [("cut_draft", "close"), ("answered", "deliver")]
        assert turn.seen.calls == [(WRITE.name, WRITE.arguments)]
        assert_next_turn_is_answered(client, wire, turn)


@each_wire
def test_with_no_prefill_a_full_window_is_an_overflow_and_a_second_is_final(tmp_path, wire):
    model = models.caller(tmp_path, thought_tokens=6000)
    with serve(model, *SMALL_WINDOW, build=LLAMA_WITHOUT_PREFILL) as server, guarded(server.url) as client:
        first, second = (client.ask(wire, request(wire, 32_000), {"X-Midthought-Session": "one"}) for _ in range(2))

    assert (first.story, first.seen.error["code"]) == ([("context_full", "overflow")], "context_length_exceeded")
    assert (second.story, second.seen.gave_up) == ([("context_full", "give_up")], True)
