from typing import cast

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire import sse
from midthought.core.wire.reader import shaped
from midthought.core.wire.whole import BodyAssembler, append, settled

_ENDING = ("stop_reason", "stop_sequence", "stop_details")


class MessagesAssembler(BodyAssembler):
    def __init__(self, profile: ServerProfile) -> None:
        super().__init__(profile)
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}

    def _add(self, event: Json) -> None:
        match event.pop("type"):
            case "message_start":
                self._message = shaped(event["message"], dict)
            case "content_block_start":
                self._blocks[event["index"]] = shaped(event["content_block"], dict)
            case "content_block_delta":
                _add_delta(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                usage = {name: value for name, value in event.pop("usage", {}).items() if value is not None}
                self._message = jsonio.merged(self._message, event.pop("delta") | event | {"usage": usage})

    def _result(self) -> Json:
        blocks = cast(list[Json], settled(list(self._blocks.values())))
        for block in blocks:
            if "partial_json" in block or block.get("type") == "tool_use":
                block["input"] = jsonio.loads_object(block.pop("partial_json", "")) or block.get("input") or {}
        return self._message | {"content": blocks}


def _add_delta(block: Json, delta: Json) -> None:
    match delta.pop("type"):
        case "signature_delta":
            block |= delta
        case "citations_delta":
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        case _:
            for field, value in delta.items():
                if isinstance(value, str):
                    append(block, field, value)


def unfold(reply: Json) -> list[bytes]:
    events: list[Json] = [{"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(reply["content"]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    ending = {name: reply[name] for name in _ENDING if name in reply}
    events += [{"type": "message_delta", "delta": ending, "usage": reply.get("usage") or {}}, {"type": "message_stop"}]
    return [sse.named_frame(event) for event in events]
