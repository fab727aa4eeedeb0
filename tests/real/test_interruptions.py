"""A thought that something other than the cap ends, on real llama-server."""

import re
import signal
import time

import openai

from midthought.testing import Failure, Reply, prose
from midthought.testing.scenarios import shell_call
from tests.real.rig import models
from tests.real.rig.agents import CLAUDE, CODEX, OPENCODE, PI, only
from tests.real.rig.desk import MIDTHOUGHT, PROMPT
from tests.real.rig.llama import serve
from tests.support.live import eventually, guard_for
from tests.support.requests import request

THOUGHT_TOKENS = 10_000
MOST_TOKENS = 1.05 * THOUGHT_TOKENS
CONTINUE = {CLAUDE: ("--continue",), OPENCODE: ("--continue",), PI: ("--continue",), CODEX: ("resume", "--last")}


def killed_in_mid_thought(desk, server):
    """Under `timeout`, whose alarm is sent once the server is half way."""

    def ring(process):
        eventually(lambda: server.tokens_generated() > THOUGHT_TOKENS / 2, 150)
        process.send_signal(signal.SIGALRM)

    result = desk.run("timeout", "160", *MIDTHOUGHT, "run", "--", *desk.agent.command, PROMPT, meanwhile=ring)
    assert (result.code, result.wrote_file) == (124, False)
    return result


def test_killed_and_continued_the_thought_is_paid_for_once(desk, llama):
    server = llama(thought_tokens=THOUGHT_TOKENS)
    desk.configure(server.url)
    killed_in_mid_thought(desk, server)

    result = desk.run(*MIDTHOUGHT, "run", "--", *desk.agent.command, *CONTINUE[desk.agent], "Go on.")

    print("tokens generated:", server.tokens_generated())
    assert (result.code, result.wrote_file) == (0, True) and "went on from" in result.output
    assert server.tokens_generated() <= MOST_TOKENS


def test_killed_and_run_again_with_the_command_that_it_printed(desk, llama):
    server = llama(thought_tokens=THOUGHT_TOKENS)
    desk.configure(server.url)
    cut = re.search(r"midthought run --resume (\w+) --", killed_in_mid_thought(desk, server).output)[1]

    result = desk.guarded("--resume", cut)

    print("tokens generated:", server.tokens_generated())
    assert (result.code, result.wrote_file) == (0, True) and "resumed the thought" in result.output
    assert THOUGHT_TOKENS <= server.tokens_generated() <= MOST_TOKENS


@only(CODEX)
def test_a_harnesss_retry_after_its_idle_limit_goes_on(desk, llama):
    server = llama(thought_tokens=THOUGHT_TOKENS)
    desk.configure(server.url, config={"model_providers": {"local": {"stream_idle_timeout_ms": 4000}}})

    def freeze(_):
        eventually(lambda: server.tokens_generated() > THOUGHT_TOKENS / 2, 150)
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(6)
        server.process.send_signal(signal.SIGCONT)

    result = desk.run(*MIDTHOUGHT, "run", "--", *desk.agent.command, PROMPT, meanwhile=freeze)

    print("tokens generated:", server.tokens_generated())
    assert (result.code, result.wrote_file) == (0, True) and "resumed the thought" in result.output
    assert server.tokens_generated() <= MOST_TOKENS


def test_so_does_its_retry_after_an_outage_that_the_guard_could_not_wait_out(desk, scripted_model):
    outage = [Reply(prose(1500), end="drop"), *[Failure(503, headers={"Retry-After": "0.1"})] * 4]

    def script(prompt):
        if not prompt.tools or prompt.results:
            return Reply(text="Done.")
        return outage.pop(0) if outage else Reply(prose(3000), calls=(shell_call(prompt),))

    desk.configure(scripted_model(script, "llama.cpp").url)

    result = desk.guarded()

    assert (result.code, result.wrote_file) == (0, True)
    assert "passed on an error" in result.output and "went on from" in result.output


def test_the_openai_sdk_gets_its_answer_with_a_time_out_of_half_the_turn(tmp_path, monkeypatch):
    monkeypatch.setenv("MIDTHOUGHT_HOME", str(tmp_path))
    body = request("chat", cap=16_384, stream=False)
    with serve(models.caller(tmp_path, thought_tokens=THOUGHT_TOKENS, window=16_384)) as server:
        started = time.monotonic()
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="none").chat.completions.create(**body)
        half, before = (time.monotonic() - started) / 2, server.tokens_generated()
        with guard_for(server.url) as guard:
            client = openai.OpenAI(base_url=f"{guard.url}/v1", api_key="none", timeout=half)
            reply = client.chat.completions.create(**body)

        assert reply.choices[0].message.tool_calls and server.tokens_generated() - before <= MOST_TOKENS
