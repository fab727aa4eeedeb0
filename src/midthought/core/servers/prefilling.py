"""The ways to make a Chat reply begin with a given thought, and the proof that one of them does.

A server that drops or wraps a prefill still answers 200. So each way is rendered first, and is used only if the prompt
is the original one and then the thought.
"""

from collections.abc import Iterator

import msgspec

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.servers.probes import Probing, fetch
from midthought.core.servers.profile import Prefill, Renderer, ServerProfile, Spelling
from midthought.core.servers.rendering import SAMPLE_THOUGHT, TAG, Prompt, last_marker, packed, render

_LONGEST_OPENING = 64
_TOKENS_THAT_MAY_MERGE = 2
_SAMPLING = ("temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")


class Start(msgspec.Struct, frozen=True):
    """How a reply is to begin."""

    thought: str
    text: str | None = None
    """None leaves the thought open."""

    def spelled(self, spelling: Spelling, is_open: bool) -> str:
        """As the model would have written it. `is_open`: the prompt has opened the thought."""
        thought, text = self.thought, self.text
        if not (thought or is_open or text is None):
            return text or ""
        opening = spelling.opening.rstrip() if thought[:1].isspace() else spelling.opening
        thought = thought if is_open else opening + thought
        if text is None:
            return thought
        closing = spelling.closing.lstrip() if thought[-1:].isspace() else spelling.closing
        return thought + (closing.rstrip() if text[:1].isspace() else closing) + text


class Prefilled(msgspec.Struct, frozen=True):
    request: Json
    trimmed: str = ""
    """White space that the template takes off the end, and that the model will therefore write again."""
    allows_calls: bool = True
    """False if a close opens a channel in which the model cannot call tools."""
    raw_path: str = ""
    """Set if the request is no Chat request, but a prompt to complete there."""


def in_message(start: Start, how: Prefill) -> Json:
    text = "" if start.text is None else start.text or how.closing_text
    return {"role": "assistant", "content": text, how.thought_field: start.thought} | how.message_fields


def unproved(request: Json, start: Start, how: Prefill, spelling: Spelling, is_open: bool) -> Json:
    """The server's own way to take a prefill."""
    spelled = start.spelled(spelling, is_open)
    if how.prefix_field:
        return jsonio.merged(request | how.request_fields, jsonio.nested(how.prefix_field, spelled))
    in_content = {"role": "assistant", "content": spelled} | how.message_fields
    message = in_content if how.thought_field == "content" else in_message(start, how)
    return request | how.request_fields | {"messages": [*request["messages"], message]}


def prove(profile: ServerProfile, how: Prefill, request: Json, start: Start) -> Probing[Prefilled | None]:
    """The first way whose prompt is right."""
    renderer = profile.renderer
    if not renderer or not (original := (yield from render(renderer, request))):
        return None
    if how.thought_field == "content" and start.thought and not profile.spelling:
        return None  # such a server appends whatever it is given, so guessed markers would pass
    proof = _Proof(renderer, how, profile.spelling, request, start, original)
    found = (yield from proof.by_tail()) if how.tail and profile.spelling else None
    found = found or (yield from proof.check(unproved(request, start, how, proof.spelling, proof.is_open)))
    if found or start.text is not None or not (how.raw_path and how.close and profile.spelling):
        return found
    return proof.by_raw_prompt()


class _Proof:
    def __init__(
        self, renderer: Renderer, how: Prefill, spelling: Spelling | None, request: Json, start: Start, original: Prompt
    ) -> None:
        self._renderer, self._how, self._request, self._start, self._original = renderer, how, request, start, original
        self.spelling = spelling or Spelling()
        self.is_open = bool(last_marker(original.text)) or original.text.rstrip().endswith(self.spelling.opener)
        self._spelled = start.spelled(self.spelling, self.is_open)

    def by_tail(self) -> Probing[Prefilled | None]:
        """Writes out the rest of the prompt inside the last message, where the server can be made to stop."""
        request, (*history, last) = self._request, self._request["messages"]
        marked = yield from render(self._renderer, request | {"messages": [*history, _with_end(last, SAMPLE_THOUGHT)]})
        if not marked or SAMPLE_THOUGHT not in marked.text:
            return None
        end = marked.text.rpartition(SAMPLE_THOUGHT)[2] + self._spelled
        tails = [request | {"messages": [*history, message]} for message in _either_way(last, end)]
        for tail in tails:
            if found := (yield from self.check(tail | self._how.request_fields)):
                return found
        if not self._how.cuts_prompt:
            return None
        # Some encoders refuse to continue a user's message, but the prompt can be cut to the same length.
        wanted = {"model": request.get("model"), "prompt": self._original.text + self._spelled.rstrip()}
        count = (yield from fetch(self._renderer.path, wanted | {"add_special_tokens": False})).get("count")
        for tail in tails if isinstance(count, int) else ():
            if found := (yield from self.check(tail | {"truncate_prompt_tokens": count, "truncation_side": "right"})):
                return found
        return None

    def by_raw_prompt(self) -> Prefilled | None:
        """Ollama's completion, up to the end of the thought. Nothing parses it, so a close has to follow."""
        request = self._request
        if "[img-" in self._original.text:
            return None
        options = {name: request[name] for name in _SAMPLING if name in request}
        options |= {"stop": [self.spelling.closer], "num_predict": request.get("max_tokens", -1)}
        body = {"model": request.get("model"), "prompt": self._original.text + self._spelled, "raw": True}
        return Prefilled(body | {"options": options}, raw_path=self._how.raw_path)

    def check(self, candidate: Json) -> Probing[Prefilled | None]:
        prompt, original = (yield from render(self._renderer, candidate)), self._original
        # Equal text is not enough: a server may spell a control token in a message as plain letters.
        same = original.tokens[:-_TOKENS_THAT_MAY_MERGE]
        if not prompt or prompt.tokens[: len(same)] != same or not prompt.text.startswith(original.text.rstrip()):
            return None
        closing = self._closing_in(prompt.text[len(original.text.rstrip()) :])
        if closing is None:
            return None
        last = self._start.thought if self._start.text is None else self._start.text
        trimmed = "" if prompt.text[-1:].isspace() else last[len(last.rstrip()) :]
        before_call = self.spelling.before_call
        allows_calls = before_call.startswith(packed(closing)) if before_call else len(TAG.findall(closing)) <= 1
        return Prefilled(candidate, trimmed, allows_calls)

    def _closing_in(self, added: str) -> str | None:
        """What stands between the thought and the text. None if `added` is not the start that was asked for."""
        thought, text, added = self._start.thought.strip(), self._start.text, added.strip()
        if not added.endswith((text or "").strip()):
            return None
        added = added.removesuffix((text or "").strip())
        if not thought:
            return "" if len(added) <= 2 * _LONGEST_OPENING else None
        opening, found, closing = added.partition(thought)
        is_opened_once = not opening if self.is_open else len(opening) <= _LONGEST_OPENING
        if not found or not is_opened_once or self.spelling.closer in opening or len(closing) > 2 * _LONGEST_OPENING:
            return None
        return closing if bool(closing.strip()) == (text is not None) else None


def _either_way(message: Json, end: str) -> Iterator[Json]:
    """A template that trims a message would have trimmed this one, but cannot once something follows."""
    whole, trimmed = _with_end(message, end), _with_end(message, end, trim=True)
    yield whole
    if trimmed != whole:
        yield trimmed


def _with_end(message: Json, end: str, trim: bool = False) -> Json:
    match message.get("content"):
        case [*parts, {"type": "text", "text": str(text)} as last]:
            return message | {"content": [*parts, last | {"text": (text.rstrip() if trim else text) + end}]}
        case [*parts]:
            return message | {"content": [*parts, {"type": "text", "text": end}]}
        case content:
            text = str(content or "")
            return message | {"content": (text.rstrip() if trim else text) + end}
