"""How the scripted server plays each real one.

This is written from the servers' own contracts and shares nothing with the guard's profiles, so that it can
catch a wrong profile.
"""

from typing import Literal

import msgspec
from msgspec.structs import replace

from midthought.base.jsonio import Json

WINDOW = "WINDOW"
"""Stands for the window in a page."""


class Dialect(msgspec.Struct, frozen=True, kw_only=True):
    pages: dict[str, Json] = {}
    wires: tuple[str, ...] = ("chat", "messages", "responses")
    thought_field: str = "reasoning_content"
    prefill: Literal["ignores", "refuses", "resumes", "echoes", "closes", "in_content", "in_tail", "in_prefix"] = (
        "ignores"
    )
    renders: Literal["no", "prompt", "tokens", "debug"] = "no"
    opens_thought: bool = False
    keeps_thoughts: bool = True
    """Its template shows the thoughts of earlier turns."""
    text_channel: str = ""
    """What its template puts between a closed thought and the text."""
    prefill_needs: tuple[str, ...] = ()
    """Fields of a Chat request, or of its last message, without which a prefill is ignored."""
    cap_fields: tuple[str, ...] = ("max_completion_tokens", "max_tokens", "max_output_tokens")
    budget_fields: dict[str, tuple[str, ...]] = {}
    """The path to a thinking budget that it applies, by protocol."""
    takes_bias: bool = False
    """`logit_bias` can forbid the marker that ends a thought."""
    default_cap: int | None = None
    max_cap: int | None = None
    cap_error: str = "max_tokens is too large."
    window: int = 262_144
    window_error: str | None = None
    """The answer to a prompt and cap that together exceed the window. None shrinks the cap."""
    signs: Literal["no", "fake", "checked"] = "no"
    hides_thought: bool = False
    inline: Literal["no", "tags", "closing_tag"] = "no"
    reports_usage: Literal["on_request", "always", "never"] = "on_request"
    labels_responses: bool = True
    """False: a cut on Responses says `completed`."""
    refuses: tuple[str, ...] = ()
    """Request fields that earn a 400."""
    needs_thought_in_history: bool = False
    drops_cut_call: bool = False
    no_text: str | None = None
    """The content of a whole Chat message that has none."""
    streams: bool = True
    """False: it answers with one body, whatever was asked."""


def _models(owner: str, **fields: object) -> dict[str, Json]:
    return {"/v1/models": {"object": "list", "data": [{"id": "scripted", "owned_by": owner, **fields}]}}


_CONTINUE = ("continue_final_message",)
_OPENS_THOUGHT = "{% for each in messages %}<|{{ each.role }}|>{{ each.content }}{% endfor %}<|assistant|><think>"
_TOO_LONG = "This model's maximum context length is {window} tokens. However, you requested {total} tokens."
_HOSTED = Dialect(wires=("chat",), reports_usage="always", window_error=_TOO_LONG)
_LLAMA = Dialect(
    pages={"/props": {"default_generation_settings": {"n_ctx": WINDOW}}, **_models("llamacpp")},
    prefill="resumes",
    renders="prompt",
    budget_fields={"chat": ("thinking_budget_tokens",), "messages": ("thinking", "budget_tokens")},
    takes_bias=True,
    opens_thought=True,
    reports_usage="always",
    labels_responses=False,
    no_text="",
)

DIALECTS = {
    "unknown": Dialect(),
    "llama.cpp": _LLAMA,
    "llama.cpp-old": replace(_LLAMA, prefill="refuses"),
    "vllm": Dialect(
        pages=_models("vllm", max_model_len=WINDOW),
        thought_field="reasoning",
        prefill="in_tail",
        prefill_needs=_CONTINUE,
        renders="tokens",
        signs="fake",
    ),
    "sglang": Dialect(
        pages=_models("sglang", max_model_len=WINDOW),
        prefill="in_content",
        prefill_needs=_CONTINUE,
        renders="tokens",
        window_error=_TOO_LONG,
    ),
    "tabbyapi": Dialect(
        pages={
            "/props": {"default_generation_settings": {"n_ctx": WINDOW}, "chat_template": _OPENS_THOUGHT},
            **_models("tabbyAPI"),
        },
        wires=("chat",),
        prefill="in_prefix",
        opens_thought=True,
    ),
    "mlx-lm": Dialect(
        pages={"/v1/models": {"object": "list", "data": [{"id": "scripted", "object": "model", "created": 1}]}},
        wires=("chat",),
        thought_field="reasoning",
        default_cap=512,
        drops_cut_call=True,
    ),
    "ollama": Dialect(
        pages={
            "/api/version": {"version": "0.30.0"},
            "/api/ps": {"models": [{"name": "scripted:latest", "context_length": WINDOW}]},
            **_models("library"),
        },
        thought_field="reasoning",
        prefill="closes",
        renders="debug",
        keeps_thoughts=False,
        cap_fields=("max_tokens", "max_output_tokens"),
        labels_responses=False,
        drops_cut_call=True,
    ),
    "lm-studio": Dialect(
        pages={
            "/api/v1/models": {
                "models": [
                    {
                        "key": "scripted",
                        "max_context_length": 1_000_000,
                        "loaded_instances": [{"id": "scripted", "config": {"context_length": WINDOW}}],
                    }
                ]
            }
        },
        inline="tags",
    ),
    "anthropic": Dialect(
        wires=("messages",),
        prefill="refuses",
        max_cap=64_000,
        cap_error="max_tokens: {cap} > {most}, which is the maximum allowed number of output tokens",
        window_error="input length and `max_tokens` exceed context limit: {prompt} + {cap} > {window}",
        signs="checked",
        hides_thought=True,
    ),
    "openai": Dialect(
        wires=("chat", "responses"),
        max_cap=128_000,
        cap_error="max_tokens is too large: {cap}. This model supports at most {most} completion tokens.",
        window_error=_TOO_LONG,
        signs="checked",
        hides_thought=True,
        refuses=("temperature", "presence_penalty"),
    ),
    "deepseek": replace(
        _HOSTED,
        max_cap=393_216,
        cap_error="Invalid max_tokens value, the valid range of max_tokens is [1, {most}]",
        needs_thought_in_history=True,
    ),
    "z.ai": replace(
        _HOSTED, max_cap=131_072, cap_error="max_tokens参数非法: 限制数值范围[1,{most}]", window_error=None
    ),
    "kimi": replace(
        _HOSTED,
        prefill="closes",
        prefill_needs=("partial",),
        reports_usage="on_request",
        window_error="Your request exceeded model token limit: {window} (requested: {total})",
        refuses=("temperature", "top_p", "presence_penalty"),
        needs_thought_in_history=True,
    ),
    "qwen": replace(
        _HOSTED,
        max_cap=65_536,
        cap_error="<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, {most}]",
        reports_usage="on_request",
    ),
    "openrouter": replace(_HOSTED, wires=("chat", "messages", "responses"), thought_field="reasoning"),
}
