"""Which protocol a path speaks, and the parts that handle it."""

from collections.abc import Callable

import msgspec

from midthought.jsonio import Json
from midthought.upstreams.profile import WireName
from midthought.wire import chat, messages, responses
from midthought.wire.reader import Reader
from midthought.wire.request import Request
from midthought.wire.whole import Folder
from midthought.wire.writer import Writer


class Wire(msgspec.Struct, frozen=True):
    name: WireName
    path: str
    request: type[Request]
    reader: type[Reader]
    writer: type[Writer]
    folder: type[Folder]
    unfold: Callable[[Json], list[bytes]]
    """A whole reply as the frames of a stream."""


CHAT = Wire("chat", "/chat/completions", chat.Request, chat.Reader, chat.Writer, chat.Folder, chat.unfold)
MESSAGES = Wire(
    "messages", "/messages", messages.Request, messages.Reader, messages.Writer, messages.Folder, messages.unfold
)
RESPONSES = Wire(
    "responses", "/responses", responses.Request, responses.Reader, responses.Writer, responses.Folder, responses.unfold
)
WIRES = (CHAT, MESSAGES, RESPONSES)


def wire_for(path: str) -> Wire | None:
    path = path.rstrip("/")
    return next((wire for wire in WIRES if path.endswith(wire.path)), None)
