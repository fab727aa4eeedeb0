"""`run` as an alias, in a session that someone types into."""

import json
import re
import shlex
import time

import pytest

from midthought.testing import Reply, ScriptedServer, prose, sequence
from tests.real.rig.agents import CLAUDE, MODEL, OPENCODE, PI, only, write
from tests.real.rig.desk import MIDTHOUGHT
from tests.real.rig.more_agents import QWEN
from tests.real.rig.terminal import needs_terminal, say, skip_claudes_questions, terminal
from tests.support.live import eventually, journal

pytestmark = needs_terminal
SECONDS_TO_RELOAD = 4


def cut_then(answer):
    return ScriptedServer(sequence(Reply(prose(600), end="cap"), Reply("So.", answer)))


def shows(tmux, pattern):
    return eventually(lambda: re.search(pattern, tmux("capture-pane", "-p", "-J")), 60)


@only(PI)
def test_pi_switches_between_two_providers_and_both_are_guarded(desk, monkeypatch):
    monkeypatch.setenv("MIDTHOUGHT_HOME", desk.env["MIDTHOUGHT_HOME"])
    with cut_then("From the first.") as first, cut_then("From the second.") as second:
        desk.configure(first.url)
        path = desk.home / ".pi/agent/models.json"
        models = json.loads(path.read_text())
        lab = {"baseUrl": second.url, "api": "anthropic-messages", "apiKey": "lab-key", "models": [{"id": "other"}]}
        write(path, {"providers": models["providers"] | {"lab": lab}})
        desk.env["GEMINI_API_KEY"] = "unused"

        with terminal(desk, *MIDTHOUGHT, "run", "--", "pi") as tmux:
            shows(tmux, "`google` is not guarded")
            say(tmux, "Say something.")
            shows(tmux, "From the first")
            say(tmux, "/model lab/other")
            tmux("send-keys", "Enter")  # the first only took the completion
            shows(tmux, "Model: other")
            tmux("send-keys", "Say more.", "Enter")
            shows(tmux, "From the second")
            eventually(lambda: len(journal()) == 2)

    assert [(each.upstream, each.outcome) for each in journal()] == [
        (f"{first.url}/v1", "rescued"),
        (second.url, "rescued"),
    ]
    assert {prompt.headers["authorization"] for prompt in first.prompts} == {"Bearer dummy-key"}
    assert {prompt.headers["x-api-key"] for prompt in second.prompts} == {"lab-key"}


@only(PI, OPENCODE)
def test_a_model_at_another_address_of_the_same_provider_keeps_it(desk):
    with cut_then("From near.") as near, ScriptedServer(Reply(text="From far.")) as far:
        desk.configure(near.url)
        if desk.agent is PI:
            path, arguments = desk.home / ".pi/agent/models.json", ("-e", "switch.mjs", "First.")
            settings = json.loads(path.read_text())
            settings["providers"]["local"]["models"].append({"id": "far", "baseUrl": f"{far.url}/v1"})
            switch = 'pi.on("agent_end", (_, c) => pi.setModel(c.modelRegistry.find("local", "far")))'
            write(desk.project / "switch.mjs", f"export default (pi) => {{ {switch} }};")
        else:
            path, arguments = desk.home / ".config/opencode/opencode.json", ()
            settings = json.loads(path.read_text()) | {"small_model": "local/far"}
            local = settings["provider"]["local"]
            local["api"] = local["options"].pop("baseURL")
            local["models"]["far"] = {"provider": {"api": f"{far.url}/v1"}}
        write(path, settings)
        result = desk.guarded(arguments=arguments)

    # OpenCode asks the other for a title, and pi for its last turn.
    assert result.code == (5 if desk.agent is PI else 0) and "1 rescue" in result.output
    assert [{prompt.body["model"] for prompt in each.prompts} for each in (near, far)] == [{MODEL}, {"far"}]


@only(CLAUDE)
def test_a_key_saved_with_a_new_address_in_mid_session_never_reaches_the_old_one(desk):
    skip_claudes_questions(desk)
    with ScriptedServer(Reply("So.", "It is noted.")) as server:
        desk.configure(server.url)
        with terminal(desk, *MIDTHOUGHT, "run", "--", "claude", "--model", MODEL) as tmux:
            say(tmux, "Say something.")
            shows(tmux, "It is noted")
            moved = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_AUTH_TOKEN": "new-key"}
            desk.configure(server.url, config={"env": moved})
            time.sleep(SECONDS_TO_RELOAD)
            say(tmux, "Say more.")
            shows(tmux, "providers have changed")

    assert not any("new-key" in value for prompt in server.prompts for value in prompt.headers.values())


@only(QWEN)
def test_qwen_code_switches_provider_and_its_key_is_not_held_back(desk):
    with ScriptedServer(Reply("So.", "From the first.")) as first, ScriptedServer(Reply("So.", "From the lab.")) as lab:
        desk.configure(first.url)
        path = desk.home / ".qwen/settings.json"
        settings = json.loads(path.read_text()) | {"env": {"LAB_KEY": "lab-key"}}
        settings["modelProviders"]["openai"].append({"id": "other", "envKey": "LAB_KEY", "baseUrl": f"{lab.url}/v1"})
        write(path, settings)
        with terminal(desk, *MIDTHOUGHT, "run", "--", "qwen") as tmux:
            shows(tmux, "Update check")  # it drops keys that are typed before this
            say(tmux, "/model")
            shows(tmux, "other")
            tmux("send-keys", "Down")
            time.sleep(1)
            tmux("send-keys", "Enter")
            shows(tmux, "project . other")
            tmux("send-keys", "-l", "Say something.")
            shows(tmux, "Say something")
            tmux("send-keys", "Enter")
            shows(tmux, "From the lab")

    assert {prompt.headers["authorization"] for prompt in lab.prompts} == {"Bearer lab-key"}


@only(CLAUDE)
@pytest.mark.parametrize("own", [(), ("--settings", "own.json")], ids=["usual", "own-settings"])
def test_the_resume_hint_that_claude_code_prints_works_afterwards(desk, own, tmp_path_factory):
    desk.env["MIDTHOUGHT_HOME"] = str(tmp_path_factory.mktemp("m"))  # it leaves the flags out of a long hint
    skip_claudes_questions(desk)
    with ScriptedServer(Reply("So.", "It is noted.")) as server:
        desk.configure(server.url)
        if own:
            (desk.home / ".claude/settings.json").rename(desk.project / "own.json")
        command = shlex.join([*MIDTHOUGHT, "run", "--", "claude", "--model", MODEL, *own])
        with terminal(desk, "sh", "-c", f"{command}; sleep 60") as tmux:
            say(tmux, "Remember the word walnut.")
            shows(tmux, "It is noted")
            say(tmux, "/exit")
            shows(tmux, "give-ups")
            hint = shlex.split(shows(tmux, r"claude .*--resume.*")[0])
        server.prompts.clear()

        bare = desk.run(*hint, "-p", "Which word?")
        guarded = desk.run(*MIDTHOUGHT, "run", "--", *hint, "-p", "Which word?")

    assert "--settings" in hint
    assert (bare.code, guarded.code) == (0, 0)
    assert "walnut" in server.prompts[-1].text
