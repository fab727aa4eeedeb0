"""Writes a synthetic archive of Claude Code transcripts, and prints its true totals as JSON.

It is shaped like a real one: tool results are most of the bytes, a reply takes a line per block, one file is a sixth
of the whole, the text is not all ASCII, and some strings end in half an emoji. One turn in 1,000 hits the cap.
"""

import argparse
import base64
import json
import random
import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from midthought.base.jsonio import Json
from midthought.testing import prose
from midthought.testing.scenarios import LOOP

CAP = 32_000
CUT_CHARACTERS = 120_000
HALF_AN_EMOJI = "\ud83d"
DECOY = '\n{"type":"assistant","message":{"stop_reason":"max_tokens"}}'


class Writer:
    def __init__(self, root: Path, seed: int) -> None:
        self.totals = Counter(sessions=0, turns=0, cap_hits=0, reasoning_only=0, loops=0, bytes=0)
        self._root, self._random = root, random.Random(seed)
        self._prose = prose(100_000, seed).replace(" cannot ", " ≠ ")
        words = self._prose.split()
        self._code = "".join(self._code_line(number, words) for number in range(40_000))

    def _code_line(self, number: int, words: list[str]) -> str:
        a, b, c = self._random.choices(words, k=3)
        code = self._random.choice((f'{a} = {b}("{c}", {number})', f"while {a} in {b}:", f"# {a} {b} {c}", ""))
        return f"{number % 900:6}→{'    ' * (number % 4)}{code}\n"

    def _size(self, median: int, most: int) -> int:
        return min(20 + int(self._random.lognormvariate(0, 1.3) * median), most)

    def _excerpt(self, text: str, size: int) -> str:
        start = self._random.randrange(len(text) - size)
        return text[start : start + size]

    def _rarely(self, text: str) -> str:
        return text if self._random.random() < 0.01 else ""

    def _id(self) -> str:
        return str(uuid.UUID(bytes=self._random.randbytes(16), version=4))

    def _thinking(self, text: str) -> Json:
        return {
            "type": "thinking",
            "thinking": text,
            "signature": base64.b64encode(self._random.randbytes(300)).decode(),
        }

    def _cut_blocks(self) -> list[Json]:
        text, kind = self._excerpt(self._prose, CUT_CHARACTERS), self.totals["cap_hits"] % 3
        self.totals.update(cap_hits=1, reasoning_only=kind < 2, loops=kind == 1)
        if kind == 2:
            return [self._thinking(text[:900]), {"type": "text", "text": text}]
        return [self._thinking((text[:30_000] + LOOP * 2_000)[:CUT_CHARACTERS] if kind else text)]

    def _blocks(self, last: bool) -> Iterator[Json]:
        if self._random.random() < 0.6:
            yield self._thinking(self._excerpt(self._prose, self._size(500, 40_000)))
        if last or self._random.random() < 0.4:
            text = self._excerpt(self._prose, self._size(150, 4_000))
            yield {"type": "text", "text": text + self._rarely(HALF_AN_EMOJI)}
        if not last:
            command = self._excerpt(self._code, self._size(150, 20_000))
            yield {"type": "tool_use", "id": f"toolu_{self._id()}", "name": "Bash", "input": {"command": command}}

    def _turn(self, last: bool) -> Iterator[Json]:
        self.totals["turns"] += 1
        cut = not last and self.totals["turns"] % 1_000 == 100
        blocks = self._cut_blocks() if cut else list(self._blocks(last))
        usage = {"input_tokens": 10, "cache_creation_input_tokens": 1_100, "cache_read_input_tokens": 50_000}
        usage |= {"output_tokens": CAP if cut else len(json.dumps(blocks)) // 4, "service_tier": "standard"}
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": 1_100}
        head = {"model": "claude-sonnet-4-5", "id": f"msg_{self._id()}", "type": "message", "role": "assistant"}
        tail = {"stop_reason": "max_tokens" if cut else "end_turn" if last else "tool_use"}
        tail |= {"stop_sequence": None, "usage": usage}
        request = f"req_{self._id()}"
        for block in blocks:
            yield {"message": head | {"content": [block]} | tail, "requestId": request, "type": "assistant"}
        if cut:
            yield _user("Go on.")
        elif not last:
            output = self._excerpt(self._code, self._size(5_000, 60_000)) + self._rarely(HALF_AN_EMOJI)
            result = {"tool_use_id": blocks[-1]["id"], "type": "tool_result", "content": output + self._rarely(DECOY)}
            yield _user([result]) | {"toolUseResult": {"stdout": output, "stderr": "", "interrupted": False}}

    def session(self, turns: int | None = None) -> None:
        turns = turns or self._size(20, 600) - 18
        project, name = f"project{self._random.randrange(12)}", self._id()
        path = self._root / "projects" / f"-home-dev-{project}" / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=self._random.randrange(4_000))
        common = {"parentUuid": None, "isSidechain": False, "userType": "external", "cwd": f"/home/dev/{project}"}
        common |= {"sessionId": name, "version": "2.1.22", "gitBranch": "main"}
        records = [_user("Fix the failing test."), *(r for n in range(turns) for r in self._turn(n == turns - 1))]
        with path.open("w", encoding="utf-8", errors="backslashreplace") as file:  # as JavaScript writes half an emoji
            for record in records:
                time += timedelta(seconds=self._random.randrange(1, 30))
                line = common | record | {"uuid": self._id(), "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}.000Z"}
                print(json.dumps(line, ensure_ascii=False, separators=(",", ":")), file=file)
                common["parentUuid"] = line["uuid"]
        self.totals.update(sessions=1, bytes=path.stat().st_size)


def _user(content: str | list[Json]) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the files go under its projects/, which must not exist yet")
    parser.add_argument("--megabytes", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if (arguments.folder / "projects").exists():
        parser.error(f"{arguments.folder} already has projects/")
    writer = Writer(arguments.folder, arguments.seed)
    writer.session(turns=7 * arguments.megabytes)
    while writer.totals["bytes"] < arguments.megabytes * 1_000_000:
        writer.session()
    print(json.dumps(writer.totals))


if __name__ == "__main__":
    main()
