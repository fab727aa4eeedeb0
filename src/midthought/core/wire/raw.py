"""Reads the completion of a bare prompt, as Ollama sends it: one JSON object on each line, and all of it a thought.

Its events carry no frame, since the client's protocol is another. The writer makes them.
"""

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.wire import sse
from midthought.core.wire.events import DELTA, THOUGHT, Event, Phase
from midthought.core.wire.reader import WRONG_SHAPE, Reader, count, ending_named, text_of


class _Lines(sse.Splitter):
    def feed(self, chunk: bytes) -> list[bytes]:
        return super().feed(chunk.replace(b"\n", b"\n\n"))


class RawThoughtReader(Reader):
    splitter = _Lines

    def read(self, frame: bytes) -> list[Event]:
        try:
            return self._events(jsonio.loads(frame), b"")
        except WRONG_SHAPE:
            self.bad_frames += bool(frame.strip())
            return []

    def _events(self, body: Json, frame: bytes) -> list[Event]:
        if body.get("error"):
            return self._failed(body, frame)
        events = [] if self.parts else [Event(Phase.OPEN, frame, self._new_part(THOUGHT, {}))]
        if text := text_of(body.get("thinking", "") + body.get("response", "")):
            events.append(Event(DELTA, frame, self.parts[0], text))
        if body.get("done"):
            self.ending, self.finished = ending_named(body.get("done_reason")), True
            self.input_tokens, self.output_tokens = count(body, "prompt_eval_count"), count(body, "eval_count")
        return events
