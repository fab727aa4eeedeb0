"""Recognises "one more delta, like the last" from its bytes, which is nearly every frame of a healthy stream."""

import json
import re

import msgspec

_decode_string = msgspec.json.Decoder(str).decode
_VARYING = re.compile(rb'"(?:sequence_number": ?\d+|obfuscation": ?"\w*")')
"""Fields that differ in every frame and say nothing about the reply."""


class DeltaPattern:
    """A known delta's bytes around its text.

    A frame that differs from a known delta only in the one string must mean the same, whatever the protocol.
    """

    __slots__ = ("_after", "_before", "_place", "_varies")

    def __init__(self, before: bytes, after: bytes, varies: bool) -> None:
        self._before, self._after, self._varies = before, after, varies
        self._place = slice(len(before), -len(after))

    @classmethod
    def of(cls, frame: bytes, text: str) -> DeltaPattern | None:
        """None unless it is certain where in the frame the text stands."""
        steady, varying = _VARYING.subn(b"", frame)
        pieces = steady.split(json.dumps(text).encode()) if text.isascii() else _around_wide(steady, text)
        return cls(pieces[0], pieces[1], bool(varying)) if len(pieces) == 2 else None

    def text_of(self, chunk: bytes) -> str:
        """Empty for any other chunk."""
        if self._varies:
            chunk = _VARYING.sub(b"", chunk)
        if chunk.startswith(self._before) and chunk.endswith(self._after):
            try:
                return _decode_string(chunk[self._place])
            except ValueError:
                pass
        return ""


def _around_wide(frame: bytes, text: str) -> list[bytes]:
    pieces = frame.split(json.dumps(text, ensure_ascii=False).encode(errors="surrogatepass"))
    return pieces if len(pieces) > 1 else frame.split(json.dumps(text).encode())
