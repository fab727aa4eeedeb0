from midthought.base.jsonio import Json
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire import sse
from midthought.core.wire.reader import shaped
from midthought.core.wire.whole import BodyAssembler


class ResponsesAssembler(BodyAssembler):
    """Builds a whole response from its events.

    The terminal event holds the whole reply, though some servers leave its output to the items before it.
    """

    def __init__(self, profile: ServerProfile) -> None:
        super().__init__(profile)
        self._response: Json = {}
        self._items: list[Json] = []

    def _add(self, event: Json) -> None:
        self._response = shaped(event.get("response", self._response), dict)
        if event["type"] == "response.output_item.done":
            self._items.append(event["item"])

    def _result(self) -> Json:
        return self._response | {"output": self._response.get("output") or self._items}


def unfold(reply: Json) -> list[bytes]:
    events = [{"type": "response.created", "response": reply | {"status": "in_progress", "output": []}}]
    events += [{"type": "response.output_item.done", "item": item} for item in reply["output"]]
    status = reply.get("status") if reply.get("status") in ("incomplete", "failed") else "completed"
    return [sse.named_frame(event) for event in [*events, {"type": f"response.{status}", "response": reply}]]
