"""The scripted model and the server around it, with no sockets: a request in, a response out."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.core.servers.known import UNKNOWN
from midthought.core.wire.protocols import wire_for
from midthought.testing import checks, template
from midthought.testing.dialects import DIALECTS, WINDOW
from midthought.testing.prompt import Prompt
from midthought.testing.script import SERVER_CAP, Failure, Reply, Script
from midthought.testing.sentences import prose, tokens
from midthought.testing.streams import STREAMS, Block, Generated

_AFTER_NOTES = "My notes above settle it."
_RENDERS_AT = {"prompt": "/apply-template", "tokens": "/tokenize", "debug": "/v1/chat/completions"}


class Response(msgspec.Struct):
    status: int
    body: bytes = b""
    headers: dict[str, str] = {}
    frames: Iterable[bytes] | None = None
    reply: Reply = Reply()


class Model:
    def __init__(self, script: Script | Reply, plays: str = "unknown", **quirks: Any) -> None:
        """`quirks` change the fields of the dialect that `plays` names, such as `window` or `max_cap`."""
        if plays not in DIALECTS:
            raise UsageError(f"The scripted model cannot play {plays!r}: choose from {', '.join(DIALECTS)}.")
        self.script: Script = (lambda _: script) if isinstance(script, Reply) else script
        self.dialect = replace(DIALECTS[plays], **quirks)
        self.prompts: list[Prompt] = []
        """Every request for a reply, refused or not."""
        self.generated = 0
        """Tokens, over all replies, counted as if nobody hung up."""

    def respond(self, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None) -> Response:
        request, wire = jsonio.loads_object(body), wire_for(path)
        if method == "GET" and path in self.dialect.pages:
            page = json.dumps(self.dialect.pages[path]).replace(f'"{WINDOW}"', str(self.dialect.window))
            return Response(200, page.encode())
        request = request and template.with_prefill_as_message(request, self.dialect)
        if request and (rendered := self._render(path, request)):
            return rendered
        if method != "POST" or wire is None or wire.name not in self.dialect.wires:
            return _error(Failure(404, "Not found."))
        if request is None:
            return _error(Failure(400, "The body is not JSON."))
        self.prompts.append(prompt := Prompt.read(wire.name, request, headers or {}))
        reply = checks.refusal(prompt, self.dialect, self._size(prompt), self._cap(prompt)) or self.script(prompt)
        if isinstance(reply, Failure):
            return _error(reply)
        generated = self._generate(reply, prompt)
        self.generated += generated.output_tokens
        frames = STREAMS[wire.name](generated, prompt, self.dialect)
        if (request.get("stream") and self.dialect.streams) or generated.breaks_off:
            return Response(200, frames=frames, reply=reply)
        assembler = wire.assembler(replace(UNKNOWN, whole_message={"content": self.dialect.no_text}))
        assembler.feed(b"".join(frames))
        return Response(200, assembler.body(), reply=reply)

    def _render(self, path: str, request: Json) -> Response | None:
        how = self.dialect.renders
        if (how, path) == ("tokens", "/detokenize"):  # vLLM's key, and SGLang's
            return Response(200, jsonio.dumps(dict.fromkeys(("prompt", "text"), "".join(map(chr, request["tokens"])))))
        if path != _RENDERS_AT.get(how) or (how == "debug" and not request.get("_debug_render_only")):
            return None
        prompt = Prompt.read("chat", request, {})
        if prompt.prefill and self.dialect.prefill == "refuses":
            return _error(Failure(400, "Assistant response prefill is incompatible with enable_thinking."))
        text = template.render(prompt, self.dialect, self._prefilled(prompt))
        if how == "tokens":
            return Response(200, jsonio.dumps({"tokens": list(map(ord, text)), "count": len(text)}))
        return Response(
            200, jsonio.dumps({"_debug_info": {"rendered_template": text}} if how == "debug" else {"prompt": text})
        )

    def _cap(self, prompt: Prompt) -> int | None:
        named = (prompt.body[name] for name in self.dialect.cap_fields if prompt.body.get(name))
        return next(named, self.dialect.default_cap)

    def _size(self, prompt: Prompt) -> int:
        said = "".join(message.text or "" for message in prompt.messages if message is not prompt.prefill)
        thought, text = self._prefilled(prompt) or ("", "")
        return 100 + sum(len(tokens(part)) for part in (said, thought, text or ""))

    def _prefilled(self, prompt: Prompt) -> tuple[str, str | None] | None:
        """The thought, and the text if the thought is closed. None if there is no prefill that this server takes."""
        message, dialect = prompt.prefill, self.dialect
        if message is None or dialect.prefill in ("ignores", "refuses"):
            return None
        chat = prompt.wire == "chat"
        if dialect.prefill == "in_tail" and prompt.wire == "responses":
            is_continued = prompt.body["input"][-1].get("status") == "in_progress"
            return ("".join(text for text, _ in message.thoughts), message.text) if is_continued else None
        if dialect.prefill_needs and not (
            chat and all((prompt.body | prompt.body["messages"][-1]).get(name) for name in dialect.prefill_needs)
        ):
            return None
        if dialect.prefill == "in_content":
            if not (dialect.opens_thought or "<think>" in (message.text or "")):
                return "", message.text
            thought, closed, text = (message.text or "").removeprefix("<think>").partition("</think>")
            return thought, text if closed else None
        thought = "".join(text for text, field in message.thoughts if not chat or field == dialect.thought_field)
        if dialect.prefill in ("in_tail", "in_prefix"):
            return thought, message.text
        return thought, (message.text or "") if dialect.prefill == "closes" else message.text or None

    def _generate(self, reply: Reply, prompt: Prompt) -> Generated:
        size, cap, end = self._size(prompt), self._cap(prompt), reply.end
        blocks = self._blocks(reply, prompt)
        wanted, room = sum(len(block.tokens) for block in blocks), self.dialect.window - size
        spent = min(wanted, room, cap or room)
        if spent < wanted:
            blocks, end = _first(blocks, spent), "limit"
        elif end == "cap":
            spent = min(cap or SERVER_CAP, room)
        thinking = sum(len(block.tokens) for block in blocks if block.kind == "thought")
        if end in ("cap", "limit"):
            if blocks and blocks[-1].kind == "call" and self.dialect.drops_cut_call:
                blocks.pop()
            if blocks and blocks[-1].kind == "thought" and reply.copies_thought and not self.dialect.hides_thought:
                blocks.append(Block("text", [blocks[-1].text]))
            end = "stop" if reply.mislabelled else end
        if thinking:
            blocks[0].tokens[: reply.lead] = ["".join(blocks[0].tokens[: reply.lead])]
        return Generated(self._dressed(blocks, prompt), end, size, spent, thinking, reply.error)

    def _blocks(self, reply: Reply, prompt: Prompt) -> list[Block]:
        thought, text = reply.thought, reply.text
        if prefilled := self._prefilled(prompt):
            is_open = prefilled[1] is None or reply.reopens_thought
            thought = thought.removeprefix(prefilled[0]) if is_open else ""
            text = text.removeprefix(prefilled[1] or "")
        elif reply.reads_notes and len(thought) > 40 and thought[:40] in prompt.text:
            thought = _AFTER_NOTES
        blocks = [Block("thought", self._within_budget(tokens(thought), prompt)), Block("text", tokens(text))]
        for call in reply.calls:
            arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
            blocks.append(Block("call", tokens(arguments), call.name))
        return [block for block in blocks if block.tokens or block.kind == "call"]

    def _within_budget(self, thought: list[str], prompt: Prompt) -> list[str]:
        """The thought, ended at the request's thinking budget. With its closing marker forbidden, it runs that far."""
        budget: Any = prompt.body
        for name in self.dialect.budget_fields.get(prompt.wire, ()):
            budget = (budget or {}).get(name)
        if not thought or not isinstance(budget, int):
            return thought
        if prefilled := self._prefilled(prompt):
            budget -= len(tokens(prefilled[0]))
        if budget < 0:  # as on llama-server, a prefill that is longer than the budget turns it off
            return thought
        if self.dialect.takes_bias and "</think>" in str(prompt.body.get("logit_bias")):
            thought = thought + tokens(prose(min(budget, self.dialect.window)))
        return thought[:budget]

    def _dressed(self, blocks: list[Block], prompt: Prompt) -> list[Block]:
        """Adds what the server sends but the model did not generate."""
        prefilled, thinks = self._prefilled(prompt), bool(blocks) and blocks[0].kind == "thought"
        in_whole_body = self.dialect.prefill == "resumes" and not prompt.body.get("stream")
        if prefilled and thinks and (in_whole_body or self.dialect.prefill == "echoes"):
            blocks[0].tokens[0] = prefilled[0] + blocks[0].tokens[0]
        elif prefilled and prefilled[0] and in_whole_body and self.dialect.inline == "no":
            return [Block("thought", [prefilled[0].strip()]), *blocks]
        if not thinks or self.dialect.inline == "no":
            return blocks
        thought, *rest = blocks
        opening = ["<think>"] if self.dialect.inline == "tags" and not prefilled else []
        closing = ["</think>"] if rest else []
        text = rest.pop(0).tokens if rest and rest[0].kind == "text" else []
        return [Block("text", opening + thought.tokens + closing + text), *rest]


def _first(blocks: list[Block], count: int) -> list[Block]:
    kept = []
    for block in blocks:
        if count > 0:
            kept.append(replace(block, tokens=block.tokens[:count]))
        count -= len(block.tokens)
    return kept


def _error(failure: Failure) -> Response:
    error = {"type": "invalid_request_error" if failure.status < 500 else "api_error", "message": failure.message}
    return Response(failure.status, jsonio.dumps({"type": "error", "error": error | failure.fields}), failure.headers)
