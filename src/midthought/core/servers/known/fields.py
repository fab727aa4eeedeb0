"""Request fields that several servers share."""

from typing import get_args

from midthought.base.jsonio import Json
from midthought.core.servers.profile import WireName

CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
NO_THINKING_ANYWHERE: dict[WireName, Json] = dict.fromkeys(get_args(WireName), NO_THINKING)
DISABLED: dict[WireName, Json] = {
    "chat": {"thinking": {"type": "disabled"}},
    "messages": {"thinking": {"type": "disabled", "budget_tokens": None, "display": None}},
}
LOW_EFFORT: dict[WireName, Json] = {"chat": {"reasoning_effort": "low"}, "responses": {"reasoning": {"effort": "low"}}}
PENALISED = {"temperature": 1.0, "presence_penalty": 1.5}
