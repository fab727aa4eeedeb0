"""A coding agent at its smallest. Like the real ones, it takes a reply with no tool call to mean "done"."""

import json
from pathlib import Path

import aiohttp

from midthought.base.jsonio import Json

_MOST_TURNS = 5
_PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
_TOOLS = [{"type": "function", "function": {"name": "write_file", "parameters": _PARAMETERS}}]


async def work(url: str, request: str, repository: Path, cap: int) -> str:
    """Returns the agent's last words."""
    messages: list[Json] = [{"role": "user", "content": request}]
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        for _ in range(_MOST_TURNS):
            body = {"model": "scripted", "messages": messages, "tools": _TOOLS, "max_tokens": cap}
            async with http.post(f"{url}/v1/chat/completions", json=body) as response:
                message = (await response.json())["choices"][0]["message"]
            if not message.get("tool_calls"):
                break
            messages += [message, *(_run(call, repository) for call in message["tool_calls"])]
    return str(message.get("content") or "")


def _run(call: Json, repository: Path) -> Json:
    arguments = json.loads(call["function"]["arguments"])
    (repository / Path(arguments["path"]).name).write_text(arguments["content"], encoding="utf-8")
    return {"role": "tool", "tool_call_id": call["id"], "content": "written"}
