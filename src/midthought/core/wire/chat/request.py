from midthought.base.jsonio import Json
from midthought.core.servers.prefilling import Start, unproved
from midthought.core.servers.profile import ServerProfile, Spelling
from midthought.core.wire.request import Request


class ChatRequest(Request):
    cap_fields = ("max_completion_tokens", "max_tokens")

    @property
    def wants_usage(self) -> bool:
        return not self.streams or self.get("stream_options", "include_usage") is True

    def with_usage(self) -> Json:
        return {} if self.streams and self.wants_usage else {"stream_options": {"include_usage": True}}

    def reason_to_stay_out(self, profile: ServerProfile) -> str:
        if (how := profile.prefill.get("chat")) and how.prefix_field and self.get(*how.prefix_field):
            return "the client sent its own prefill"
        return "n is above 1" if self.get("n") not in (None, 1) else super().reason_to_stay_out(profile)

    def prefilled(self, request: Json, start: Start, profile: ServerProfile) -> Json:
        spelling = profile.spelling or Spelling(opened_by_prompt=profile.opens_thought)
        is_open = spelling.opened_by_prompt if start.thought else profile.opens_thought and self.may_think
        return unproved(request, start, profile.prefill["chat"], spelling, is_open)

    def hand_back(self, notes: str, request: str, profile: ServerProfile) -> list[Json]:
        thought = {"reasoning_content": " "} if profile.needs_thought_in_history else {}
        return [{"role": "assistant", "content": notes} | thought, {"role": "user", "content": request}]
