"""The servers that midthought knows. To add one, describe it here and list it in KNOWN."""

from midthought.upstreams.profile import Lookup, Prefill, Sign, Upstream

_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
_PENALISED = {"temperature": 1.0, "presence_penalty": 1.5}

UNKNOWN = Upstream("unknown")

LLAMA_CPP = Upstream(
    "llama.cpp",
    signs=(Sign("/props", "default_generation_settings"), Sign("/v1/models", r'"owned_by":\s*"llamacpp"')),
    self_hosted=True,
    window_from=Lookup("/props", "n_ctx"),
    accepts_any_cap=True,
    prefill={
        "chat": Prefill(resume=True, close=True, request_fields=_CONTINUE),
        "messages": Prefill(resume=True, close=True),  # It drops the two fields on this protocol.
        "responses": Prefill(resume=True, close=True, request_fields=_CONTINUE),
    },
    template_path="/apply-template",  # Old builds refuse a prefill, and some templates drop it.
    checks_signatures=False,
    keeps_responses="never",
    unlabelled=("responses",),
    always_reports_usage=True,  # In `timings`.
    closes_connections=True,
    whole_message={"content": ""},
    less_effort={"chat": _NO_THINKING, "messages": _NO_THINKING, "responses": _NO_THINKING},
    escape_sampling=_PENALISED,
)

KNOWN = (LLAMA_CPP, UNKNOWN)
