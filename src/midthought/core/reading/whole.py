"""A finished reply's JSON, in any of the three protocols, as a turn."""

from midthought.base.jsonio import Json
from midthought.core.reading.reply import ReplyReading
from midthought.core.turn import Turn
from midthought.core.wire.protocols import CHAT, MESSAGES, RESPONSES
from midthought.core.wire.reader import WRONG_SHAPE

_WIRES = {"choices": CHAT, "output": RESPONSES, "content": MESSAGES}


def read_whole(body: Json) -> Turn | None:
    """None if it is not a reply."""
    try:
        (wire,) = [wire for field, wire in _WIRES.items() if isinstance(body.get(field), list)]
        frames = wire.unfold(body)
    except WRONG_SHAPE:
        return None
    reading = ReplyReading(wire.reader())
    for frame in frames:
        reading.read(frame)
    return reading.turn(unlabelled=False)
