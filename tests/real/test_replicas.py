"""Two replicas behind real nginx, in the configuration that the manual gives."""

import http.client
import re
from pathlib import Path

import pytest

from benchmarks.load.peers import nginx_command
from benchmarks.load.processes import guard, started
from midthought.testing import Reply, ScriptedServer, prose
from midthought.testing.scenarios import LOOP
from tests.support import client
from tests.support.live import Guard
from tests.support.requests import PATHS, WRITE, next_request, request

SITE = Path(__file__).parents[2] / "docs" / "nginx.conf"
CHAT = PATHS["chat"]


def script(prompt):
    if "slowly" in prompt.text:
        return Reply(prose(50), calls=(WRITE,), pause=(5, 3))
    loops = "loop" in prompt.messages[0].text and not prompt.prefill and not prompt.results
    return Reply(prose(50) + LOOP * 200 if loops else prose(3000), calls=(WRITE,))


def test_one_replica_is_killed_midway_and_the_other_carries_on():
    def site(port, home):
        ports = {"8484": first.port, "8485": second.port, "8400": port}
        return nginx_command(re.sub(r"84\d\d", lambda found: str(ports[found[0]]), SITE.read_text()), home)

    def turn(body):
        return client.read("chat", 200, balancer.send(CHAT, body).read())

    with (
        ScriptedServer(script, "llama.cpp") as model,
        started(guard(model.url, "--no-raise-cap")) as first,
        started(guard(model.url, "--no-raise-cap")) as second,
        started(site) as nginx,
    ):
        balancer, looping = Guard(nginx.url), request("chat", cap=9000, ask="loop")
        rewound = turn(looping)  # nginx starts with the first replica
        on_second, on_first = (balancer.send(CHAT, request("chat", ask="slowly")) for _ in range(2))
        first.process.kill()

        with pytest.raises(http.client.IncompleteRead):  # a broken stream, which every harness retries
            on_first.read()
        assert client.read("chat", 200, on_second.read()).calls
        assert [turn(request("chat")).thought for _ in range(4)] == [prose(3000)] * 4

        model.prompts.clear()
        turn(next_request("chat", looping, rewound))
        assert rewound.thought.count(LOOP) > 2 >= str(model.prompts[0].body).count("Wait, I should")
