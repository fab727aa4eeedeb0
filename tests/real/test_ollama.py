"""The guard and `doctor` in front of a real Ollama."""

import json
import subprocess

import pytest

from tests.real.rig import models, ollama
from tests.real.rig.desk import MIDTHOUGHT
from tests.real.rig.direct import guarded
from tests.real.rig.gguf_model import ANSWER
from tests.support.requests import WRITE, each_wire, request

CAP, WINDOW = 1024, 4096


@pytest.fixture(scope="module")
def long_thinker(tmp_path_factory):
    with ollama.serve(models.caller(tmp_path_factory.mktemp("ollama"), thought_tokens=1500), WINDOW) as url:
        yield url


@pytest.fixture(scope="module")
def long_talker(tmp_path_factory):
    model, text = models.talker(tmp_path_factory.mktemp("ollama"), thought_tokens=200, text_tokens=1500)
    with ollama.serve(model, WINDOW) as url:
        yield url, text.strip()


def test_the_server_is_recognised_and_so_is_the_window_of_a_loaded_model(long_thinker):
    for _ in range(2):  # The first turn loads the model.
        with guarded(long_thinker) as client:
            turn = client.ask("chat", request("chat", CAP))

    assert (turn.record.server, turn.record.window) == ("ollama", WINDOW)


@each_wire
@pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])
def test_a_cut_thought_ends_in_the_call(long_thinker, wire, stream):
    with guarded(long_thinker, raise_cap=False) as client:
        turn = client.ask(wire, request(wire, CAP, stream))
        after = client.ask_next(wire, turn)

    assert turn.story[-2:] == [("cut_draft", "close" if wire == "chat" else "hand_back"), ("answered", "deliver")]
    assert turn.seen.calls == [(WRITE.name, WRITE.arguments)]
    assert (after.story, after.seen.text) == ([("answered", "deliver")], ANSWER)


@pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])
def test_on_chat_it_is_first_resumed_to_its_end(long_thinker, stream):
    with guarded(long_thinker, raise_cap=False) as client:
        whole = client.ask("chat", request("chat", 2 * CAP))
    with guarded(long_thinker, raise_cap=False) as client:
        turn = client.ask("chat", request("chat", CAP, stream))

    assert turn.story == [("cut_draft", "resume"), ("cut_draft", "close"), ("answered", "deliver")]
    assert (turn.seen.thought.strip(), turn.seen.calls) == (whole.seen.thought.strip(), whole.seen.calls)
    assert turn.record.billed_tokens <= 1.01 * whole.record.billed_tokens


@each_wire
def test_a_raised_cap_lets_the_thought_finish(long_thinker, wire):
    with guarded(long_thinker) as client:
        turn = client.ask(wire, request(wire, CAP))

    assert (turn.story, turn.seen.calls) == ([("answered", "deliver")], [(WRITE.name, WRITE.arguments)])


def test_cut_text_is_continued_on_chat(long_talker):
    url, text = long_talker
    with guarded(url, raise_cap=False) as client:
        turn = client.ask("chat", request("chat", CAP))

    assert turn.story == [("cut_text", "continue"), ("answered", "deliver")]
    assert (turn.seen.text.strip(), turn.seen.stop) == (text, "stop")


@pytest.mark.parametrize("wire", ["messages", "responses"])
def test_cut_text_is_labelled_as_cut_where_there_is_no_prefill(long_talker, wire):
    url, text = long_talker
    with guarded(url, raise_cap=False) as client:
        turn = client.ask(wire, request(wire, CAP))

    assert (turn.story, turn.seen.stop) == ([("cut_text", "pass_cut")], "length")
    assert turn.seen.usable and text.startswith(turn.seen.text.strip())


def test_doctor_finds_the_small_window(tmp_path):
    with ollama.serve(models.caller(tmp_path), WINDOW) as url:
        command = [*MIDTHOUGHT, "doctor", "--upstream", url, "--json"]
        done = subprocess.run(command, env={"HOME": str(tmp_path)}, cwd=tmp_path, stdout=subprocess.PIPE)
    report = json.loads(done.stdout)

    assert (done.returncode, report["server"], report["window"], report["recovery"]) == (1, "ollama", WINDOW, "resume")
    assert [finding["check"] for finding in report["findings"]] == ["window", "budget_ignored"]
    assert "OLLAMA_CONTEXT_LENGTH" in report["findings"][0]["fix"]
    assert "On Messages" in report["findings"][1]["problem"]
