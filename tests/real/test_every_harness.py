"""All nine harnesses, found and redirected from their own files."""

import itertools
import json

import pytest

from midthought.core.policy import words
from midthought.testing import Reply, ScriptedServer, ToolCall, prose
from tests.real.rig.agents import CLAUDE, CODEX, OPENCODE, PI, only
from tests.real.rig.desk import MIDTHOUGHT
from tests.real.rig.more_agents import AIDER, CLINE, EVERY_AGENT, KILO, MINI, MORE_AGENTS, QWEN

CAP = 2048
ATTEMPTS_IN_ONE_TURN = 4
SCHEMA = json.dumps({"type": "object", "properties": {"done": {"type": "boolean"}}})
PLAIN_COMMANDS = {
    CLAUDE: ("mcp", "list"),
    OPENCODE: ("models", "local"),
    PI: ("list",),
    CODEX: ("login", "status"),
    QWEN: ("mcp", "list"),
    CLINE: ("version",),
    KILO: ("--version",),
    AIDER: ("--version",),
    MINI: ("--help",),
}


def reported(desk, *options):
    path = desk.home / "report.json"
    result = desk.guarded("--report", str(path), *options)
    return result, json.loads(path.read_text())


def is_main(desk, prompt):
    return desk.agent.tool in prompt.tools or desk.agent is AIDER


@only(QWEN, CLINE, KILO, MINI)
def test_a_cut_thought_is_rescued_on_llama_server(desk, llama):
    """test_cut_thought.py has the first four."""
    desk.configure(llama(thought_tokens=3000, cap=CAP).url, cap=CAP)

    result, report = reported(desk, "--no-raise-cap")

    assert (result.code, result.wrote_file, report["outcome"]) == (0, True, "ok")
    assert report["rescues"] >= 1
    assert not list((desk.home.parent / "tmp").glob("midthought-*"))
    assert desk.audited() == ("ok", 0)


@only(AIDER)
def test_a_cut_thought_is_rescued_with_no_tools(desk):
    replies = iter([Reply(prose(600), end="cap")])
    with ScriptedServer(lambda _: next(replies, Reply("Now write it.", AIDER.listing))) as server:
        desk.configure(server.url)
        result, report = reported(desk)

    assert (result.code, result.wrote_file, report["rescues"], report["changed_files"]) == (0, True, 1, 1)


@only(*MORE_AGENTS)
def test_a_model_that_never_stops_thinking_is_given_up_once(desk):
    """test_giving_up.py has the first four."""
    seeds = itertools.count()

    def script(prompt):
        return Reply(prose(600, seed=next(seeds)), end="cap") if is_main(desk, prompt) else Reply(text="A title")

    with ScriptedServer(script) as server:
        desk.configure(server.url)
        result, report = reported(desk)

    assert (result.code, report["outcome"], report["cause"]) == (3, "lost", "cut_draft")
    assert "kept thinking" in " ".join(result.output.split())
    assert sum(is_main(desk, prompt) for prompt in server.prompts) <= ATTEMPTS_IN_ONE_TURN
    if desk.agent is not AIDER:  # its history is not read
        assert desk.audited()[1] != 0


@only(*(agent for agent in EVERY_AGENT if agent not in (AIDER, QWEN, CLINE)))
def test_a_loop_across_turns_is_told_once_and_then_stopped(desk):
    """aider makes no calls. Qwen Code and Cline end such a loop themselves, after five."""
    name, key = {CLAUDE: ("Bash", "command"), CODEX: ("exec_command", "cmd")}.get(desk.agent, ("bash", "command"))
    with ScriptedServer(Reply("Again.", calls=(ToolCall(name, {key: "echo same"}),))) as server:
        desk.configure(server.url)
        result, report = reported(desk)

    assert (result.code, report["cause"]) == (4, "repeats")
    assert sum(words.STOP_REPEATING in prompt.text for prompt in server.prompts) == 1


@only(CLINE, MINI)
def test_a_harness_that_leaves_its_job_and_exits_0_has_lost_the_run(desk):
    """Cline ends a loop of five equal calls, and mini-swe-agent ends at its limit on steps."""
    call = ToolCall(desk.agent.tool, {"command": "true"} if desk.agent is MINI else dict(CLINE.arguments))
    with ScriptedServer(Reply("Again.", calls=(call,))) as server:
        desk.configure(server.url)
        if desk.agent is MINI:
            with (desk.home / "local.yaml").open("a") as settings:
                settings.write("agent: {step_limit: 2}\n")
        result, report = reported(desk)

    assert (result.code, report["cause"]) == (3, "unfinished")
    assert "own exit code was 0" in result.output


@pytest.mark.parametrize(
    ("agent", "arguments", "call"),
    [
        (CLAUDE, ("--json-schema", SCHEMA), ToolCall("StructuredOutput", {"done": True})),
        (QWEN, ("--json-schema", SCHEMA), ToolCall("structured_output", {"done": True})),
        (CLINE, ("--yolo",), ToolCall("submit_and_exit", {"summary": "The file is written.", "verified": True})),
    ],
    ids=["claude", "qwen", "cline"],
)
def test_a_job_may_end_on_the_call_that_hands_it_in(desk, arguments, call):
    with ScriptedServer(Reply("So.", calls=(call,))) as server:
        desk.configure(server.url)
        result = desk.guarded(arguments=arguments)

    assert result.code == 0
    assert sum(call.name in prompt.tools for prompt in server.prompts) == 1


@only(*EVERY_AGENT)
def test_a_command_that_calls_no_model_behaves_as_it_does_bare(desk):
    desk.configure("http://127.0.0.1:9")
    command = (desk.agent.name, *PLAIN_COMMANDS[desk.agent])

    bare, guarded = desk.run(*command), desk.run(*MIDTHOUGHT, "run", "--", *command)

    assert (guarded.code, guarded.output.splitlines()[-1]) == (bare.code, bare.output.splitlines()[-1])
