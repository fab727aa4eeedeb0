"""The servers that midthought knows. To add one, describe it here and list it in KNOWN."""

from typing import get_args

from midthought.jsonio import Json
from midthought.servers.profile import Checkup, ErrorPhrases, Lookup, Prefill, ServerProfile, Sign, WireName

_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
_NO_THINKING_ANYWHERE: dict[WireName, Json] = dict.fromkeys(get_args(WireName), _NO_THINKING)
_PENALISED = {"temperature": 1.0, "presence_penalty": 1.5}

UNKNOWN = ServerProfile(
    "unknown",
    no_thinking=_NO_THINKING_ANYWHERE,  # A guess, which suits the usual self-hosted servers. A refusal takes it back.
    errors=ErrorPhrases(
        max_cap=(r"less than or equal to `?(\d+)",),  # from a server that validates with a schema
        overflow=("context length of only", "context window exceeds limit"),
    ),
)

LLAMA_CPP = ServerProfile(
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
    streams_equally=("chat",),
    no_thinking=_NO_THINKING_ANYWHERE,
    # Its penalty looks back only 64 tokens. DRY would do more, but it also corrupts what a tool call has to copy.
    escape_sampling=_PENALISED | {"repeat_last_n": 512},
    errors=ErrorPhrases(window=(r"available context size \((\d+) tokens\)",), overflow=("exceed_context_size",)),
    checkup=Checkup(
        budget_field=("thinking_budget_tokens",),
        think_on={"logit_bias": [["</think>", -100_000]]},
        last_cap_from=Lookup("/slots", "n_predict"),  # `/props` shows -1 whatever `--n-predict` is.
        temperature_from=Lookup("/props", "temperature"),
        window_setting="llama-server's --ctx-size",
        default_cap_setting="llama-server's --n-predict",
        budget_setting="llama-server's --reasoning-budget",
        temperature_setting="llama-server's --temp",
    ),
)

VLLM = ServerProfile(
    "vllm",
    signs=(Sign("/v1/models", r'"owned_by":\s*"vllm"'),),
    self_hosted=True,
    window_from=Lookup("/v1/models", "max_model_len"),
    # Most templates end a prefilled thought, so it cannot resume.
    prefill={"chat": Prefill(close=True, thought_field="reasoning", closing_text="", request_fields=_CONTINUE)},
    checks_signatures=False,  # It signs with a random UUID.
    keeps_responses="on_request",
    no_thinking={"chat": _NO_THINKING},
    escape_sampling=_PENALISED,
    errors=ErrorPhrases(max_cap=(r"cannot be greater than \D*(\d+)",)),
    checkup=Checkup(budget_field=("thinking_token_budget",), window_setting="vLLM's --max-model-len"),
)

SGLANG = ServerProfile(
    "sglang",
    signs=(Sign("/v1/models", r'"owned_by":\s*"sglang"'),),
    self_hosted=True,
    window_from=Lookup("/v1/models", "max_model_len"),
    # It appends the last message's content to the prompt, and loses that message's other fields.
    prefill={"chat": Prefill(resume=True, close=True, thought_field="content", request_fields=_CONTINUE)},
    checks_signatures=False,
    keeps_responses="on_request",
    no_thinking={"chat": _NO_THINKING},
    escape_sampling=_PENALISED,
    checkup=Checkup(budget_field=("custom_params", "thinking_budget"), window_setting="SGLang's --context-length"),
)

OLLAMA = ServerProfile(
    "ollama",
    signs=(Sign("/api/version", r'^\s*{\s*"version":\s*"[^"]*"\s*}\s*$'),),
    self_hosted=True,
    window_from=Lookup("/api/ps", "context_length"),
    shifts_context=True,
    accepts_any_cap=True,
    prefill={"chat": Prefill(close=True, thought_field="reasoning")},
    checks_signatures=False,  # Its `encrypted_content` is the plain text.
    keeps_responses="never",
    unlabelled=("responses",),
    less_effort={"chat": {"reasoning_effort": "low"}},
    escape_sampling=_PENALISED,
    errors=ErrorPhrases(max_cap=(r"maximum output tokens \((\d+)\)",)),  # from its cloud models
    checkup=Checkup(window_setting="the variable OLLAMA_CONTEXT_LENGTH"),
)

LM_STUDIO = ServerProfile(
    "lm-studio",
    signs=(Sign("/api/v1/models", "loaded_instances"),),
    self_hosted=True,
    window_from=Lookup("/api/v1/models", "context_length"),
    shifts_context=True,  # By a setting that it does not report.
    checks_signatures=False,
    escape_sampling=_PENALISED,
    checkup=Checkup(window_setting="the model's Context Length in LM Studio"),
)

ANTHROPIC = ServerProfile(
    "anthropic",
    hosts=("api.anthropic.com",),
    cap_is_free=True,
    hides_thought=True,
    escape_sampling={},
    errors=ErrorPhrases(
        max_cap=(r"max_tokens: \d+ > (\d+)",),
        window=(r"exceed context limit: \d+ \+ \d+ > (\d+)", r"prompt is too long: \d+ tokens > (\d+)"),
        overflow=("prompt is too long",),
    ),
)

OPENAI = ServerProfile(
    "openai",
    hosts=("api.openai.com", "chatgpt.com", "*.openai.azure.com"),
    cap_field="max_completion_tokens",  # Reasoning models refuse the older name.
    hides_thought=True,
    escape_sampling={},  # Its reasoning models, like Anthropic's, refuse a temperature.
    whole_message={"refusal": None, "annotations": []},
    less_effort={"chat": {"reasoning_effort": "low"}, "responses": {"reasoning": {"effort": "low"}}},
    errors=ErrorPhrases(  # Most other servers use these words too.
        max_cap=(r"supports at most (\d+) completion tokens", r"Expected a value <= (\d+)"),
        allowance=(r"Limit (\d+), Requested (\d+)",),
        window=(r"maximum context length (?:is|of) (\d+)",),
        overflow=("context_length_exceeded", "exceeds the context window", "maximum context length"),
    ),
)

GEMINI = ServerProfile(
    "gemini",
    hosts=("generativelanguage.googleapis.com",),
    cap_is_free=True,
    hides_thought=True,
    less_effort={"chat": {"reasoning_effort": "low"}},
    errors=ErrorPhrases(cap_bound=(r"to (\d+) \(exclusive\)",), overflow=("input token count.*exceeds",)),
)

DEEPSEEK = ServerProfile(
    "deepseek",  # Its prefix completion refuses tools, so an agent can only be handed its thought back.
    hosts=("api.deepseek.com",),
    cap_is_free=True,
    keeps_responses="on_request",
    needs_thought_in_history=True,
    always_reports_usage=True,
    less_effort={"chat": {"reasoning_effort": "low"}},
    escape_sampling={},  # Sampling does nothing while it thinks.
    errors=ErrorPhrases(max_cap=(r"\[1, ?(\d+)\]",)),  # Z.ai and DashScope give a range too.
)

ZAI = ServerProfile(
    "z.ai",
    hosts=("api.z.ai", "open.bigmodel.cn"),
    cap_is_free=True,  # It limits only how many requests run at once.
    always_reports_usage=True,
    less_effort={"chat": {"thinking": {"type": "disabled"}}},
    errors=ErrorPhrases(overflow=(r"^1261\b", "prompt exceeds max length")),
)

KIMI = ServerProfile(
    "kimi",
    hosts=("api.moonshot.ai", "api.moonshot.cn", "api.kimi.com"),
    cap_field="max_completion_tokens",
    prefill={"chat": Prefill(close=True, message_fields={"partial": True})},
    needs_thought_in_history=True,
    less_effort={"chat": {"reasoning_effort": "low"}},
    escape_sampling={},  # Any other sampling is an error.
    errors=ErrorPhrases(window=(r"exceeded model token limit: (\d+)",)),
)

QWEN = ServerProfile(
    "qwen",
    hosts=("*dashscope*.aliyuncs.com", "*.maas.aliyuncs.com"),
    cap_field="max_completion_tokens",  # `max_tokens` may leave the thought out.
    less_effort={"chat": {"thinking_budget": 1_024}},
    escape_sampling=_PENALISED,
    errors=ErrorPhrases(window=(r"Range of input length should be \[1, ?(\d+)\]",)),
    checkup=Checkup(budget_field=("thinking_budget",)),
)

OPENROUTER = ServerProfile(
    "openrouter",  # A second attempt may reach another provider, so no prefill can be relied on.
    hosts=("openrouter.ai", "*.openrouter.ai"),
    keeps_responses="never",
    always_reports_usage=True,
    less_effort={"chat": {"reasoning": {"effort": "low"}}, "responses": {"reasoning": {"effort": "low"}}},
    errors=ErrorPhrases(max_cap=(r"can only afford (\d+)",)),
    checkup=Checkup(budget_field=("reasoning", "max_tokens")),
)

KNOWN = (
    *(LLAMA_CPP, VLLM, SGLANG, OLLAMA, LM_STUDIO),
    *(ANTHROPIC, OPENAI, GEMINI, DEEPSEEK, ZAI, KIMI, QWEN, OPENROUTER),
    UNKNOWN,
)
