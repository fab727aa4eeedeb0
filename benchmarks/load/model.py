"""The scripted model as a load generator. What it should do travels in the prompt, so that it survives any proxy."""

import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.load.processes import Server, started
from midthought.base.system import raise_descriptor_limit
from midthought.testing import Prompt, Reply, ScriptedServer, prose
from midthought.testing.model import Response

ANSWER = "The off-by-one is in the parser. I have fixed it, and the tests pass."
_STAMP_EVERY = 50


@dataclass(frozen=True)
class Plan:
    tokens: int = 1
    lead: int = 1
    """Tokens in the first delta, so that the loop detector is already at work when timing starts."""
    rate: int = 0
    """Deltas a second; 0 is as fast as they are read."""
    pad: int = 0
    """Bytes in an unknown field of each frame."""

    @property
    def thought(self) -> str:
        return prose(self.lead - 1 + self.tokens)

    def __str__(self) -> str:
        return "[load " + " ".join(f"{name}={value}" for name, value in asdict(self).items()) + "]"

    @classmethod
    def find(cls, text: str) -> Plan:
        pairs = re.findall(r"(\w+)=(\d+)", text.rpartition("[load ")[2].partition("]")[0])
        return cls(**{name: int(value) for name, value in pairs})


class LoadModel(ScriptedServer):
    def respond(self, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None) -> Response:
        response = super().respond(method, path, body, headers)
        if response.frames is not None:
            response.frames = _marked(response.frames, Plan.find(self.prompts[-1].text).pad)
        return response

    def _size(self, prompt: Prompt) -> int:
        """Counting a large prompt's tokens would drown the time that a proxy adds."""
        return 100 + sum(len(text) for message in prompt.messages[-1:] for text, _ in message.thoughts) // 4


def _marked(frames: Iterable[bytes], pad: int) -> Iterator[bytes]:
    """Now and then a frame says when it left. In every frame, that would not be what real servers send."""
    for number, frame in enumerate(frames, 1):
        fields = b'"pad": "%b", ' % (b"x" * pad) if pad else b""
        fields += b'"left": %f, ' % time.monotonic() if number % _STAMP_EVERY == 0 else b""
        yield frame.replace(b"data: {", b"data: {" + fields, 1)


def _script(prompt: Prompt) -> Reply:
    plan = Plan.find(prompt.text)
    return Reply(plan.thought, ANSWER, lead=plan.lead, pace=1 / plan.rate if plan.rate else 0)


def model(plays: str = "unknown") -> AbstractContextManager[Server]:
    return started(
        lambda port, _: (sys.executable, "-m", __spec__.name, plays, port), PYTHONPATH=str(Path(__file__).parents[2])
    )


if __name__ == "__main__":
    raise_descriptor_limit()
    with LoadModel(_script, sys.argv[1], int(sys.argv[2])) as server:
        server.keeps_traffic = False
        threading.Event().wait()
