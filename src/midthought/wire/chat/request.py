from midthought.jsonio import Json
from midthought.servers.profile import Prefill, ServerProfile
from midthought.wire.request import Request


class ChatRequest(Request):
    cap_fields = ("max_completion_tokens", "max_tokens")

    @property
    def wants_usage(self) -> bool:
        return not self.streams or self.get("stream_options", "include_usage") is True

    def with_usage(self) -> Json:
        return {} if self.streams and self.wants_usage else {"stream_options": {"include_usage": True}}

    def reason_to_stay_out(self, profile: ServerProfile) -> str:
        return "n is above 1" if self.get("n") not in (None, 1) else super().reason_to_stay_out(profile)

    def prefill(self, thought: str, text: str | None, how: Prefill) -> list[Json]:
        message: Json = {"role": "assistant", "content": text or ""} | how.message_fields
        if how.thought_field != "content":
            message[how.thought_field] = thought
        elif thought:
            message["content"] = f"<think>{thought}" + ("" if text is None else f"</think>{text}")
        return [message]

    def hand_back(self, notes: str, request: str, profile: ServerProfile) -> list[Json]:
        thought = {"reasoning_content": " "} if profile.needs_thought_in_history else {}
        return [{"role": "assistant", "content": notes} | thought, {"role": "user", "content": request}]
