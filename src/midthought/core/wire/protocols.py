"""Which protocol a path speaks, and the parts that handle it."""

from collections.abc import Callable

import msgspec

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.servers.profile import WireName
from midthought.core.wire import chat, messages, responses, sse
from midthought.core.wire.reader import WRONG_SHAPE, Reader
from midthought.core.wire.request import Request
from midthought.core.wire.whole import BodyAssembler
from midthought.core.wire.writer import Writer


class Wire(msgspec.Struct, frozen=True):
    name: WireName
    path: str
    request: type[Request]
    reader: type[Reader]
    writer: type[Writer]
    assembler: type[BodyAssembler]
    unfold: Callable[[Json], list[bytes]]
    """A whole reply as the frames of a stream."""

    def frames_of(self, body: bytes) -> list[bytes] | None:
        """A whole 200 body as frames, or None if it is not a reply."""
        if body.lstrip().startswith((b"data:", b"event:", b":")):  # a stream under another content type
            return sse.Splitter().feed(body + b"\n\n")
        try:
            return self.unfold(jsonio.loads(body))
        except WRONG_SHAPE:
            return None


CHAT = Wire("chat", "/chat/completions", chat.Request, chat.Reader, chat.Writer, chat.Assembler, chat.unfold)
MESSAGES = Wire(
    "messages", "/messages", messages.Request, messages.Reader, messages.Writer, messages.Assembler, messages.unfold
)
RESPONSES = Wire(
    "responses",
    "/responses",
    responses.Request,
    responses.Reader,
    responses.Writer,
    responses.Assembler,
    responses.unfold,
)
WIRES = (CHAT, MESSAGES, RESPONSES)


def wire_for(path: str) -> Wire | None:
    path = path.rstrip("/")
    return next((wire for wire in WIRES if path.endswith(wire.path)), None)
