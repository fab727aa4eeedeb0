"""How often the guard gets a real model out of a real loop, and what that saves: python -m benchmarks.loop_escape

SmolLM2-135M-Instruct runs on llama-server at temperature 0, and its output arrives as a thought. Each loop is
generated once, with no guard, and is then replayed as the first attempt of a guarded turn. So every protocol and
setting meets the same loops. All later attempts are the real model's.

The model has not learnt to close a thought: it just stops. The guard takes that for a silent turn and closes the
thought, and the model then answers or does not.

  loop     Unguarded, the thought runs to the cap and `repeats`. That test shares nothing with the guard's detector.
  left     The guard found the loop and no second one in the thought, and the new thought does not `repeat`.
  escaped  It left the loop, and the client got visible text that does not `repeat`. The text need not be right.
  saved    Against the cap. A guarded turn may think for twice the cap, so it can also cost more.

Replies are batched, which changes the rounding, so two runs do not find quite the same loops. Each reply is kept on
disk, and an interrupted run goes on where it stopped.
"""

import argparse
import hashlib
import itertools
import json
import os
import re
import tempfile
import urllib.error
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from benchmarks.loop_prompts import PROMPTS
from benchmarks.loop_replay import replaying
from benchmarks.smollm import SMOLLM2, model_file
from midthought.core.record import TurnRecord
from midthought.core.servers.known.self_hosted import LLAMA_CPP
from tests.real.rig import installs
from tests.real.rig.llama import serve
from tests.support.client import events, read
from tests.support.live import eventually, guard_for
from tests.support.requests import PATHS, request

ANSWER_ROOM = 256
SLOTS = 8
# No seed: the server would start every attempt with the same draws, and the trials would not be independent.
SERVER_OPTIONS = ("--parallel", str(SLOTS), "--cache-ram", "0")
TEMPLATE = """\
{%- for message in messages -%}
  {{- '<|im_start|>' ~ message.role ~ '\\n' -}}
  {%- if message.role == 'assistant' and message.reasoning_content -%}
    {{- '<think>\\n' ~ message.reasoning_content ~ '\\n</think>\\n\\n' -}}
  {%- endif -%}
  {{- (message.content or '') ~ '<|im_end|>\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n<think>\\n' -}}{%- endif -%}
"""

Kept = TypeVar("Kept")


def repeats(text: str) -> bool:
    """Digits aside: under 60% of its word 8-grams are distinct, or its last 48 characters occur four times."""
    text = re.sub(r"\d+", "0", text)
    words = text.split()
    grams = [tuple(words[start : start + 8]) for start in range(len(words) - 7)]
    return len(set(grams)) < 0.6 * len(grams) or (len(text) >= 48 and text.count(text[-48:]) >= 4)


class Unguarded(msgspec.Struct):
    prompt: str
    prompt_tokens: int
    tokens: int
    pieces: list[str]
    """The thought, as it was streamed."""

    def tokens_in_first(self, characters: int) -> int:
        """A piece is one token, or a few where a character takes several."""
        pieces = sum(end <= characters for end in itertools.accumulate(map(len, self.pieces)))
        return round(self.tokens * pieces / len(self.pieces))


class Trial(msgspec.Struct):
    record: TurnRecord
    text: str

    @property
    def found(self) -> bool:
        return self.record.verdict == "loop"

    @property
    def left(self) -> bool:
        first, *later = self.record.attempts
        looped_again = any(attempt.verdict == "loop" and attempt.thought_characters for attempt in later)
        return self.found and not looped_again and not repeats(self.record.thought[first.thought_characters :])

    @property
    def escaped(self) -> bool:
        return self.left and bool(self.text.strip()) and not repeats(self.text)

    def __str__(self) -> str:
        story = ", ".join(f"{each.output_tokens} {each.verdict} > {each.step}" for each in self.record.attempts)
        return f"{'escaped' if self.escaped else 'left' if self.left else 'stuck'} ({story})"


@dataclass
class Bench:
    url: str
    cap: int
    results: Path

    def is_loop(self, reply: Unguarded) -> bool:
        return reply.tokens >= self.cap and repeats("".join(reply.pieces))

    def unguarded(self, prompt: str) -> Unguarded:
        def run() -> Unguarded:
            *chunks, last, _ = events(self._ask(self.url, "chat", prompt, stream=True)[1])
            pieces = [choice["delta"].get("reasoning_content") for chunk in chunks for choice in chunk["choices"]]
            usage = last["usage"]
            return Unguarded(prompt, usage["prompt_tokens"], usage["completion_tokens"], list(filter(None, pieces)))

        return self._kept(Unguarded, run, prompt)

    def guarded(self, loop: Unguarded, wire: str, sampling: dict[str, float]) -> Trial:
        profile = {"server": "tried", "servers": {"tried": {"like": "llama.cpp", "escape_sampling": sampling}}}
        bounds = {"raise_cap": False, "max_thinking": 2 * self.cap, "answer_room": ANSWER_ROOM}

        def run() -> Trial:
            with (
                replaying(self.url, wire, loop.pieces, loop.prompt_tokens, self.cap) as front,
                guard_for(front, **profile, **bounds) as guard,
            ):
                seen = read(wire, *self._ask(guard.url, wire, loop.prompt, stream=False))
                return Trial(eventually(lambda: guard.records)[0], seen.text)

        return self._kept(Trial, run, loop.prompt, wire, sampling)

    def _ask(self, url: str, wire: str, prompt: str, stream: bool) -> tuple[int, bytes]:
        # The template ignores the tool. With none, the guard would take this cap to mean a short reply.
        body = json.dumps(request(wire, self.cap, stream, ask=prompt, temperature=0)).encode()
        try:
            with urllib.request.urlopen(url + PATHS[wire], body) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as refusal:
            return refusal.status, refusal.read()

    def _kept(self, kind: type[Kept], run: Callable[[], Kept], *key: object) -> Kept:
        name = hashlib.sha256(json.dumps([self.cap, *key]).encode()).hexdigest()[:16]
        path = self.results / f"{kind.__name__.lower()}-{name}.json"
        if not path.exists():
            path.write_bytes(msgspec.json.encode(run()))
        return msgspec.json.decode(path.read_bytes(), type=kind)


def tokens_spent(loop: Unguarded, trial: Trial) -> int:
    """The guard can only estimate an attempt that it hung up on. For the first, the recording knows better."""
    first, *later = trial.record.attempts
    return loop.tokens_in_first(first.thought_characters) + sum(attempt.output_tokens for attempt in later)


def summary(loops: list[Unguarded], trials: list[Trial], cap: int) -> str:
    count, found = len(trials), sum(trial.found for trial in trials)
    left, escaped = sum(trial.left for trial in trials), sum(trial.escaped for trial in trials)
    spent = sum(map(tokens_spent, loops, trials, strict=False))
    return (
        f"{found} found, {left} left ({left / count:.0%}), {escaped} escaped ({escaped / count:.0%}); "
        f"{spent:,} tokens against {count * cap:,}, {1 - spent / (count * cap):.0%} saved"
    )


def measure(bench: Bench, wires: list[str], sampling: dict[str, float]) -> None:
    with ThreadPoolExecutor(SLOTS) as pool:
        loops = list(filter(bench.is_loop, pool.map(bench.unguarded, PROMPTS)))
        print(f"{len(loops)} loops from {len(PROMPTS)} prompts. After a loop: {json.dumps(sampling)}", flush=True)
        for wire in wires if loops else ():
            trials = list(pool.map(lambda loop, wire=wire: bench.guarded(loop, wire, sampling), loops))
            print(*(f"  {trial}" for trial in trials), sep="\n")
            print(f"{wire}: {summary(loops, trials, bench.cap)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cap", type=int, default=1024, help="at least 1,024")
    parser.add_argument("--wires", nargs="+", choices=PATHS, default=["chat", "messages"])
    parser.add_argument("--sampling", type=json.loads, default=LLAMA_CPP.escape_sampling, help="after a loop, as JSON")
    parser.add_argument(
        "--results", type=Path, default=installs.CACHE / "loop-escape", help="delete its trial-* when the guard changes"
    )
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    window = ("--ctx-size", str(SLOTS * 4 * options.cap))
    with (
        tempfile.TemporaryDirectory() as home,
        serve(model_file(SMOLLM2, TEMPLATE), *SERVER_OPTIONS, *window) as server,
    ):
        os.environ["MIDTHOUGHT_HOME"] = home
        measure(Bench(server.url, options.cap, options.results), options.wires, options.sampling)


if __name__ == "__main__":
    main()
