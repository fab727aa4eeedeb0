"""A model that cannot be made to act must end in an error that the harness shows and does not retry."""

import pytest

from midthought.testing import ScriptedServer, scenario

ATTEMPTS_IN_ONE_TURN = 4


def agent_requests(server: ScriptedServer) -> int:
    return sum(bool(prompt.tools) for prompt in server.prompts)


def assert_one_visible_give_up(result) -> None:
    assert (result.code, result.wrote_file) == (3, False)
    assert "midthought: the model " in result.output
    assert "own exit code was 1" in result.output
    # A retry is failed at once and never reaches the server, so only the guard's own count would show it.
    assert " 1 give-up\n" in result.output


def test_bare_a_clean_empty_reply_passes_for_success(desk):
    with ScriptedServer(scenario("silent", None)) as server:
        desk.configure(server.url)
        result = desk.bare()
    assert (result.code, result.wrote_file) == (0, False)


@pytest.mark.parametrize("failure", ["silent", "cut-thought"])
def test_a_model_that_never_acts_ends_in_one_visible_error(desk, failure):
    with ScriptedServer(scenario(failure, None)) as server:
        desk.configure(server.url)
        result = desk.guarded()
    assert_one_visible_give_up(result)
    assert agent_requests(server) <= ATTEMPTS_IN_ONE_TURN


def test_a_model_that_thinks_on_past_a_closed_thought_ends_in_one_visible_error(desk):
    with ScriptedServer(scenario("cut-thought", None), plays="llama.cpp") as server:
        desk.configure(server.url, cap=4096)
        result = desk.guarded("--no-raise-cap", "--max-thinking", "8192")
    assert_one_visible_give_up(result)
