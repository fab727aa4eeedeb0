"""A thought longer than the cap, on real llama-server."""

import pytest

from tests.real.rig.agents import CODEX, OPENCODE, PI
from tests.real.rig.desk import Desk
from tests.real.rig.gguf_model import Script
from tests.real.rig.installs import LLAMA_WITHOUT_PREFILL

CAP = 2048
THOUGHT_TOKENS = 3000
THOUGHT = Script(thought_tokens=THOUGHT_TOKENS).thought
MOST_EXTRA_TOKENS = 1.05
# The older build refuses a request that offers any other kind, as Codex does by default.
ONLY_FUNCTION_TOOLS = {
    "web_search": "disabled",
    "agents": {"enabled": False},
    "features": {"goals": False},
    "tools": {"experimental_request_user_input": {"enabled": False}},
}

both_ways = pytest.mark.parametrize("options", [(), ("--no-raise-cap",)], ids=["raised-cap", "own-cap"])


@pytest.fixture(scope="module")
def uncut_runs() -> dict[str, int]:
    return {}


@pytest.fixture
def uncut_tokens(uncut_runs, agent, llama, tmp_path) -> int:
    """What the server generates for this harness, unguarded, when the cap is large enough."""
    if agent.name not in uncut_runs:
        server, desk = llama(thought_tokens=THOUGHT_TOKENS), Desk(agent, tmp_path / "uncut")
        desk.configure(server.url)
        assert desk.bare().wrote_file
        uncut_runs[agent.name] = server.tokens_generated()
    return uncut_runs[agent.name]


def test_bare_the_file_is_never_written(desk, llama):
    server = llama(thought_tokens=THOUGHT_TOKENS, cap=CAP)
    desk.configure(server.url, cap=CAP)

    assert not desk.bare().wrote_file
    assert server.tokens_generated() >= CAP
    assert desk.audited() == ("lost", 3)


@both_ways
def test_guarded_the_file_is_written_and_the_thought_is_paid_for_once(desk, llama, uncut_tokens, options):
    server = llama(thought_tokens=THOUGHT_TOKENS, cap=CAP)
    desk.configure(server.url, cap=CAP)

    result = desk.guarded(*options)

    assert (result.code, result.wrote_file) == (0, True)
    assert server.tokens_generated() <= MOST_EXTRA_TOKENS * uncut_tokens
    assert desk.thoughts()[0].strip() == THOUGHT.strip()
    was_cut = bool(options) or not desk.agent.sends_cap
    assert desk.audited() == ("ok", 0)
    assert ("1 rescue," if was_cut else "0 rescues,") in result.output


# OpenCode cannot read llama-server's Responses events, cut or not.
@pytest.mark.parametrize(
    ("agent", "api"),
    [(OPENCODE, "messages"), (PI, "messages"), (PI, "responses")],
    ids=["opencode-messages", "pi-messages", "pi-responses"],
)
def test_a_harness_with_a_choice_is_rescued_on_its_other_protocols(desk, llama, api):
    server = llama(thought_tokens=THOUGHT_TOKENS)
    # With a thinking budget, the server would close the thought before the cap.
    desk.configure(server.url, cap=CAP, api=api, config={"defaultThinkingLevel": "off"} if desk.agent is PI else {})

    result = desk.guarded("--no-raise-cap")

    assert (result.code, result.wrote_file) == (0, True)
    assert "1 rescue," in result.output


def test_a_build_with_no_prefill_is_handed_its_thought_back(desk, llama, uncut_tokens):
    server = llama(thought_tokens=THOUGHT_TOKENS, cap=CAP, build=LLAMA_WITHOUT_PREFILL)
    desk.configure(server.url, cap=CAP, config=ONLY_FUNCTION_TOOLS if desk.agent is CODEX else {})

    result = desk.guarded("--no-raise-cap")

    assert (result.code, result.wrote_file) == (0, True)
    assert server.tokens_generated() <= MOST_EXTRA_TOKENS * uncut_tokens
    # The model says this only when it finds its thought in the visible history.
    assert "My notes above settle it." in "".join(desk.thoughts())


@both_ways
def test_a_model_that_would_think_for_ever_is_made_to_act_at_the_ceiling(desk, llama, options):
    ceiling = 5000
    server = llama(thought_tokens=20_000, cap=CAP)
    desk.configure(server.url, cap=CAP)

    result = desk.guarded("--max-thinking", str(ceiling), *options)

    assert (result.code, result.wrote_file) == (0, True)
    # This model writes thousands of tokens a second, so it runs on a little before the guard's hang-up lands.
    assert ceiling <= server.tokens_generated() <= 1.5 * ceiling
