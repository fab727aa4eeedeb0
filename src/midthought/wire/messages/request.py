from midthought.jsonio import Json
from midthought.upstreams.profile import Prefill, Upstream
from midthought.wire.request import Request


class MessagesRequest(Request):
    cap_fields = ("max_tokens",)
    sampling_fields = ("temperature", "top_p", "top_k")

    def prefill(self, thought: str, text: str | None, how: Prefill) -> list[Json]:
        blocks = [{"type": "thinking", "thinking": thought, "signature": ""}] if thought else []
        blocks += [] if text is None else [{"type": "text", "text": text}]
        return [{"role": "assistant", "content": blocks} | how.message_fields]

    def hand_back(self, notes: str, request: str, upstream: Upstream) -> list[Json]:
        return [
            {"role": "assistant", "content": [{"type": "text", "text": notes}]},
            {"role": "user", "content": [{"type": "text", "text": request}]},
        ]
