"""Hosted services, known by their host name."""

from midthought.core.servers.known.fields import DISABLED, LOW_EFFORT, PENALISED
from midthought.core.servers.profile import Checkup, ErrorPhrases, Prefill, ServerProfile

ANTHROPIC = ServerProfile(
    "anthropic",
    hosts=("api.anthropic.com",),
    cap_is_free=True,
    hides_thought=True,
    hidden_models=("*claude*",),
    less_effort={"messages": {"output_config": {"effort": "low"}}},
    escape_sampling={},
    errors=ErrorPhrases(
        max_cap=(r"max_tokens: \d+ > (\d+)",),
        window=(r"exceed context limit: \d+ \+ \d+ > (\d+)", r"prompt is too long: \d+ tokens > (\d+)"),
        overflow=("prompt is too long",),
        counts_cap=("exceed context limit",),
    ),
)

OPENAI = ServerProfile(
    "openai",
    hosts=("api.openai.com", "*.api.openai.com", "chatgpt.com", "*.openai.azure.com"),
    cap_field="max_completion_tokens",  # Reasoning models refuse the older name.
    hides_thought=True,
    hidden_models=("*gpt-[5-9]*", "o[134]", "o[134]-*", "*/o[134]*"),
    escape_sampling={},  # Its reasoning models, like Anthropic's, refuse a temperature.
    whole_message={"refusal": None, "annotations": []},
    less_effort=LOW_EFFORT,
    errors=ErrorPhrases(  # Most other servers use these words too.
        max_cap=(r"supports at most (\d+) completion tokens", r"Expected a value <= (\d+)"),
        allowance=(r"Limit (\d+), Requested (\d+)",),
        window=(r"maximum context length (?:is|of) (\d+)",),
        overflow=("context_length_exceeded", "exceeds the context window", "maximum context length"),
        counts_cap=(r"\brequested:? (?:about |a total of )?\d+",),
    ),
)

GEMINI = ServerProfile(
    "gemini",
    hosts=("generativelanguage.googleapis.com",),
    cap_is_free=True,
    hides_thought=True,
    hidden_models=("*gemini*",),
    less_effort=LOW_EFFORT,
    errors=ErrorPhrases(cap_bound=(r"to (\d+) \(exclusive\)",), overflow=("input token count.*exceeds",)),
    checkup=Checkup(budget_field=("extra_body", "google", "thinking_config", "thinking_budget")),
)

DEEPSEEK = ServerProfile(
    "deepseek",  # Its prefix completion refuses tools, so an agent can only be handed its thought back.
    hosts=("api.deepseek.com",),
    cap_is_free=True,
    keeps_responses="on_request",
    needs_thought_in_history=True,
    shows_thought=True,
    always_reports_usage=True,
    less_effort=LOW_EFFORT,
    no_thinking=DISABLED,
    escape_sampling={},  # Sampling does nothing while it thinks.
    errors=ErrorPhrases(max_cap=(r"\[1, ?(\d+)\]",)),  # Z.ai and DashScope give a range too.
)

ZAI = ServerProfile(
    "z.ai",
    hosts=("api.z.ai", "open.bigmodel.cn"),
    cap_is_free=True,  # It limits only how many requests run at once.
    always_reports_usage=True,
    shows_thought=True,
    less_effort=LOW_EFFORT,  # The newer models take only this, and the older ones only the next.
    no_thinking=DISABLED,
    errors=ErrorPhrases(overflow=(r"^1261\b", "prompt exceeds max length")),
)

KIMI = ServerProfile(
    "kimi",
    hosts=("api.moonshot.ai", "api.moonshot.cn", "api.kimi.com"),
    cap_field="max_completion_tokens",
    prefill={"chat": Prefill(close=True, message_fields={"partial": True})},
    needs_thought_in_history=True,
    shows_thought=True,
    less_effort=LOW_EFFORT,
    no_thinking=DISABLED,
    escape_sampling={},  # Any other sampling is an error.
    errors=ErrorPhrases(window=(r"exceeded model token limit: (\d+)",)),
)

QWEN = ServerProfile(
    "qwen",
    hosts=("*dashscope*.aliyuncs.com", "*.maas.aliyuncs.com"),
    cap_field="max_completion_tokens",  # `max_tokens` may leave the thought out.
    shows_thought=True,
    less_effort={"chat": {"thinking_budget": 1_024}},
    escape_sampling=PENALISED,
    errors=ErrorPhrases(
        window=(r"Range of input length should be \[1, ?(\d+)\]",), refusal=("data_?inspection_?failed",)
    ),
    checkup=Checkup(budget_field=("thinking_budget",)),
)

OPENROUTER = ServerProfile(
    "openrouter",  # A second attempt may reach another provider, so no prefill can be relied on.
    hosts=("openrouter.ai", "*.openrouter.ai"),
    keeps_responses="never",
    always_reports_usage=True,
    less_effort={"chat": {"reasoning": {"effort": "low"}}, "responses": {"reasoning": {"effort": "low"}}},
    errors=ErrorPhrases(max_cap=(r"can only afford (\d+)",), cap_hit=("max_tokens_exceeded",)),
    checkup=Checkup(budget_field=("reasoning", "max_tokens")),
)

XAI = ServerProfile(
    "xai",
    hosts=("api.x.ai", "*.api.x.ai"),
    cap_is_free=True,
    cap_field="max_completion_tokens",
    hidden_models=("*grok*",),
    less_effort=LOW_EFFORT,
    errors=ErrorPhrases(window=(r"maximum prompt length is (\d+)",)),
)

MISTRAL = ServerProfile(
    "mistral",  # Its `prefix` may resume a thought, but nothing shows that it does so with tools.
    hosts=("api.mistral.ai", "codestral.mistral.ai"),
    shows_thought=True,
    always_reports_usage=True,
    no_thinking={"chat": {"reasoning_effort": "none"}},
    errors=ErrorPhrases(window=(r"model with (\d+) maximum context length",)),
)

GROQ = ServerProfile(
    "groq",  # Its rate limit counts the cap.
    hosts=("api.groq.com",),
    cap_field="max_completion_tokens",
    shows_thought=True,
    keeps_responses="never",
    always_reports_usage=True,  # In `x_groq`.
    less_effort=LOW_EFFORT,
    errors=ErrorPhrases(overflow=("reduce the length of the messages",), broken_call=("tool_use_failed",)),
)

CEREBRAS = ServerProfile(
    "cerebras",  # So does this one's, and its error names no figure.
    hosts=("api.cerebras.ai",),
    cap_field="max_completion_tokens",
    shows_thought=True,
    less_effort=LOW_EFFORT,
    errors=ErrorPhrases(window=(r"Current length is \d+ while limit is (\d+)",)),
)

MINIMAX = ServerProfile(
    "minimax",
    hosts=("api.minimax.io", "api.minimaxi.com"),
    shows_thought=True,
    errors=ErrorPhrases(overflow=("context window exceeds limit",), counts_cap=("context window exceeds limit",)),
)

TOGETHER = ServerProfile(
    "together",
    hosts=("api.together.xyz", "api.together.ai"),
    shows_thought=True,
    always_reports_usage=True,
    less_effort=LOW_EFFORT,
    no_thinking={"chat": {"reasoning": {"enabled": False}}},
    errors=ErrorPhrases(
        window=(r"`max_new_tokens` must be <= (\d+)", r"longer than the model's context length \((\d+)"),
        counts_cap=("`max_new_tokens` must be",),
    ),
)

FIREWORKS = ServerProfile(
    "fireworks",
    hosts=("api.fireworks.ai",),
    shows_thought=True,
    less_effort=LOW_EFFORT,
    no_thinking={"chat": {"reasoning_effort": "none"}},  # Not every model takes it. A refusal takes it back.
)

HOSTED = (
    *(ANTHROPIC, OPENAI, GEMINI, DEEPSEEK, ZAI, KIMI, QWEN, OPENROUTER),
    *(XAI, MISTRAL, GROQ, CEREBRAS, MINIMAX, TOGETHER, FIREWORKS),
)
