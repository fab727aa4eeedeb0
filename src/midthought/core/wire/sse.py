"""Server-sent events: split a byte stream into frames, and write frames."""

import re

from midthought.base import jsonio

MAX_FRAME = 64 * 2**20
"""A final Responses event repeats the whole reply, so frames can be large."""
DONE = b"data: [DONE]\n\n"

_FRAME_END = re.compile(rb"\n\r?\n|\r\r")


class FrameTooLarge(ValueError):
    pass


class Splitter:
    """Cuts a stream into frames. Each frame keeps its line endings, so the frames and `rest` add up to the input."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        rest = self.rest
        if not rest and chunk.endswith(b"\n\n") and b"\r" not in chunk:
            if chunk.find(b"\n\n") == len(chunk) - 2:
                return [chunk]
            *bodies, tail = chunk.split(b"\n\n")
            rest += tail
            return [body + b"\n\n" for body in bodies]
        searched = max(len(rest) - 2, 0)
        rest += chunk
        ends = [found.end() for found in _FRAME_END.finditer(rest, searched)]
        frames = [bytes(rest[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
        if ends:
            del rest[: ends[-1]]
        if len(rest) > MAX_FRAME:
            raise FrameTooLarge(f"the upstream sent an event of more than {MAX_FRAME // 2**20} MB")
        return frames


def data_of(frame: bytes) -> bytes:
    """The frame's data, with whitespace around it. A comment has none."""
    start = frame.find(b"data:")
    if (start == 0 or (start > 0 and frame[start - 1] == 10)) and frame.find(b"\n", start) == len(frame) - 2:
        return frame[start + 5 :]
    lines = frame.removeprefix(b"\xef\xbb\xbf").splitlines()
    return b"\n".join(line[5:] for line in lines if line.startswith(b"data:"))


def is_whole(frame: bytes) -> bool:
    """Whether a body's last frame is complete. It may lack its blank line."""
    data = data_of(frame)
    return data.strip() == b"[DONE]" or jsonio.loads_object(data) is not None


def payload(frame: bytes) -> jsonio.Json:
    """The object in a frame that has already been read once."""
    value: jsonio.Json = jsonio.loads(data_of(frame))
    return value


def data_frame(body: jsonio.Json) -> bytes:
    return b"data: " + jsonio.dumps(body) + b"\n\n"


def named_frame(body: jsonio.Json) -> bytes:
    # The name may come from upstream, and a line break in it would start a field of its own.
    return b"event: " + jsonio.dumps(body["type"])[1:-1] + b"\n" + data_frame(body)


COMMENT = b": keep-alive\n\n"
PING = named_frame({"type": "ping"})
