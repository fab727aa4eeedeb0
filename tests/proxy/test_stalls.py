"""The stall alarm, as the server feeds it."""

import itertools
import time

import pytest

from midthought.core.policy import words
from midthought.testing import Failure, Reply, ToolCall, prose
from tests.support import client
from tests.support.live import eventually, guard_for
from tests.support.requests import PATHS, WRITE, each_wire, next_request, request


def work(guard, wire, turns, headers=None, tool_seconds=0):
    """An agent's loop. Returns the last reply."""
    body = request(wire)
    for _ in range(turns):
        done = len(guard.records)
        seen = client.read(wire, 200, guard.send(PATHS[wire], body, headers).read())
        eventually(lambda done=done: len(guard.records) > done)
        if seen.error:
            break
        time.sleep(tool_seconds)
        body = next_request(wire, body, seen)
    return seen


@each_wire
def test_the_same_call_with_the_same_result_raises_the_alarm_and_only_warns(scripted_model, wire, caplog):
    model = scripted_model(Reply("Look.", calls=(ToolCall("read", {"path": "a"}),)))
    with guard_for(model.url, stall_repeats=3) as guard:
        seen = work(guard, wire, 5, {"X-Midthought-Label": "reader"})

    assert "reader called read 3 times with the same result" in caplog.text
    assert seen.calls


@each_wire
def test_an_agent_that_writes_raises_none(scripted_model, wire, caplog):
    numbers = itertools.count()
    model = scripted_model(lambda _: Reply(prose(200), calls=(ToolCall("write", {"path": str(next(numbers))}),)))
    with guard_for(model.url, stall_repeats=3, stall_tokens=1000) as guard:
        work(guard, wire, 8)

    assert "stall" not in caplog.text


def test_it_names_the_seat_that_stopped_and_can_refuse_that_team_its_turns(scripted_model, caplog):
    def script(prompt):
        return Reply("Hm.") if prompt.headers["x-session-id"] == "coder" else Reply(text=prose(300))

    model = scripted_model(script)
    with guard_for(model.url, stall_tokens=3000, stop_on_stall=True) as guard:
        work(guard, "chat", 1, {"x-session-id": "coder", "X-Midthought-Label": "coder"})
        talker = work(guard, "chat", 20, {"x-session-id": "talker"})
        model.script = lambda _: Reply(calls=(WRITE,))
        newcomer = work(guard, "chat", 1, {"x-session-id": "new"})

    assert "coder ended its last turn with nothing usable (silent)" in caplog.text
    assert talker.error == words.give_up(words.STALLED)
    assert newcomer.calls


def converse(guard, turns):
    """An agent with no native tools: it passes each command's output as the user's words."""
    messages = [{"role": "user", "content": "Fix the test."}]
    for done in range(turns):
        body = {"model": "m", "stream": True, "messages": messages}
        seen = client.read("chat", 200, guard.send(PATHS["chat"], body).read())
        eventually(lambda done=done: len(guard.records) > done)
        messages += [{"role": "assistant", "content": seen.text}, {"role": "user", "content": "1 failed"}]


@pytest.mark.parametrize(
    ("text", "alarm"),
    [
        ("Again.\n```bash\npytest\n```", "called bash 3 times"),
        ("<execute_bash>cat {n}.py</execute_bash>", "has spent the most"),
        ("```mswea_bash_command\necho {n} > a.py\n```", ""),
        ("a.py\n```python\nx = {n}\n```", ""),
        ("Rye bakes well at that heat.", ""),
    ],
    ids=["repeats", "only-reads", "writes", "edits", "plain-chat"],
)
def test_actions_in_text(scripted_model, caplog, text, alarm):
    model = scripted_model(lambda prompt: Reply(prose(200), text.format(n=len(prompt.messages))))
    with guard_for(model.url, stall_repeats=3, stall_tokens=1000) as guard:
        converse(guard, 8)

    assert alarm in caplog.text and ("stall" in caplog.text) == bool(alarm)


READ = Reply("Look.", calls=(ToolCall("read", {"path": "a"}),))


def told(model):
    return [number for number, prompt in enumerate(model.prompts) if words.STOP_REPEATING in prompt.text]


@pytest.mark.parametrize(
    ("wire", "plays"),
    [("chat", "llama.cpp"), ("messages", "llama.cpp"), ("messages", "anthropic"), ("responses", "openai")],
)
def test_a_model_that_goes_round_is_told_once_and_its_reply_can_be_replayed(scripted_model, wire, plays):
    model = scripted_model(READ, plays=plays)
    with guard_for(model.url) as guard:
        seen = work(guard, wire, 20)

    assert seen.calls and told(model) == [8] and len(model.prompts) == 20


def test_a_server_that_refuses_the_reminder_gets_the_clients_own_request(scripted_model):
    model = scripted_model(lambda prompt: Failure(400, "Bad role.") if words.STOP_REPEATING in prompt.text else READ)
    with guard_for(model.url, stall_repeats=3) as guard:
        work(guard, "chat", 6)

    assert told(model) == [3] and [record.outcome for record in guard.records] == ["passed"] * 6


@pytest.mark.parametrize(
    "call",
    [
        lambda n: ToolCall("bash", {"command": "sleep 5; cat status"}),
        lambda n: ToolCall("read", {"path": "a" if n % 2 else str(n)}),
        lambda n: ToolCall("read", {"path": "a" if n < 7 else str(n)}),
    ],
    ids=["polling", "new-calls-between", "gets-out-just-in-time"],
)
def test_work_that_repeats_a_call_is_left_alone(scripted_model, call):
    model = scripted_model(lambda prompt: Reply("Look.", calls=(call(prompt.results),)))
    with guard_for(model.url) as guard:
        work(guard, "chat", 20)

    assert told(model) == []


def test_a_call_that_takes_long_is_a_wait(scripted_model, monkeypatch, caplog):
    monkeypatch.setattr("midthought.archives.sessions.actions._SECONDS_OF_A_WAIT", 0.02)
    model = scripted_model(READ)
    with guard_for(model.url, stall_repeats=3) as guard:
        work(guard, "chat", 8, tool_seconds=0.05)

    assert told(model) == [] and "stall" not in caplog.text


@pytest.mark.parametrize("settings", [{"observe": True}, {"detect_loops": False}, {"stall_repeats": 0}])
def test_the_reminder_can_be_turned_off(scripted_model, settings):
    model = scripted_model(READ)
    with guard_for(model.url, **settings) as guard:
        work(guard, "chat", 10)

    assert told(model) == []


def test_many_agents_that_start_alike_are_not_one_loop(scripted_model):
    model = scripted_model(READ)
    with guard_for(model.url, stall_repeats=3) as guard:
        for _ in range(8):
            work(guard, "chat", 2)

    assert told(model) == []


@pytest.mark.parametrize(
    ("system", "role"),
    [
        ("Act as an expert software developer.\nTake requests for changes to the supplied code.", "main"),
        ("Act as an expert software developer. Review this.", "side"),
        ("You are an expert software engineer that generates concise, one-line Git commit messages", "side"),
    ],
)
def test_aider_has_main_turns_though_it_offers_no_tools(scripted_model, system, role):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "Go."}]
    with guard_for(scripted_model(Reply(text="Done.")).url) as guard:
        guard.send(PATHS["chat"], {"model": "m", "messages": messages}).read()
        assert eventually(lambda: guard.records)[0].role == role
