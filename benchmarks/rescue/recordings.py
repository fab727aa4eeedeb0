"""Asks the model server each distinct request once, and replays the reply from a file ever after."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from midthought.core.servers.address import Address
from midthought.core.servers.probes import Answer, ProbeRun, Probing

_CAP_FIELDS = ("max_tokens", "max_completion_tokens")


@dataclass
class Said:
    """A Chat stream, added up."""

    thought: str = ""
    text: str = ""
    calls: list[str] = field(default_factory=list)
    """Each call's arguments."""
    stop: str | None = None
    usage: dict = field(default_factory=dict)
    error: object = None

    @classmethod
    def of(cls, stream: str) -> Said:
        said = cls()
        for event in map(json.loads, re.findall(r"^(?:data: ?)?(\{.*)$", stream, re.MULTILINE)):
            said.usage, said.error = event.get("usage") or said.usage, event.get("error") or said.error
            for choice in event.get("choices") or ():
                delta = choice.get("delta") or {}
                said.thought += delta.get("reasoning_content") or delta.get("reasoning") or ""
                said.text += delta.get("content") or ""
                said.stop = choice.get("finish_reason") or said.stop
                for call in delta.get("tool_calls") or ():
                    said.calls += [""] if call["function"].get("name") else []
                    said.calls[-1] += call["function"].get("arguments") or ""
        return said


@dataclass(frozen=True)
class Recording:
    status: int
    content_type: str
    body: str
    cap: int | None
    request: dict | None

    @property
    def said(self) -> Said:
        return Said.of(self.body)

    @property
    def tokens_generated(self) -> int:
        return self.said.usage.get("completion_tokens", 0)

    @property
    def tokens_read(self) -> int:
        """The prompt, less what the server had in its cache."""
        usage = self.said.usage
        return usage.get("prompt_tokens", 0) - (usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0)

    def serves(self, cap: int | None) -> bool:
        """A reply that ended by itself would have been the same under any cap that it fits."""
        return cap == self.cap or not (self.said.stop == "length" or (cap and self.tokens_generated >= cap))


class Recordings:
    def __init__(self, folder: Path, session: aiohttp.ClientSession) -> None:
        self._folder = folder
        self._session = session
        folder.mkdir(parents=True, exist_ok=True)

    async def ask(self, url: str, path: str, request: dict | None = None) -> Recording:
        """A GET, if there is no request."""
        cap = next((request[name] for name in _CAP_FIELDS if request and name in request), None)
        rest = request and {name: value for name, value in request.items() if name not in _CAP_FIELDS}
        key = hashlib.sha256(json.dumps([path, rest], sort_keys=True).encode()).hexdigest()[:20]
        for file in sorted(self._folder.glob(f"{key}-*.json")):
            if (recording := Recording(**json.loads(file.read_text(encoding="utf-8")))).serves(cap):
                return recording
        async with self._session.request("POST" if request else "GET", url, json=request) as reply:
            recording = Recording(reply.status, reply.content_type, await reply.text(), cap, request)
        if reply.status in (200, 400, 404):  # anything else may not happen again
            partial = self._folder / f"{key}.{id(recording)}.partial"
            partial.write_text(json.dumps(vars(recording)), encoding="utf-8")
            partial.replace(self._folder / f"{key}-{cap}.json")
        return recording

    async def probe[T](self, address: Address, probing: Probing[T]) -> T | None:
        run = ProbeRun(probing)
        for probe in run:
            page = await self.ask(address.url_for(probe.path), probe.path, probe.body and json.loads(probe.body))
            run.answer = Answer(page.status, page.body.encode())
        return run.result
