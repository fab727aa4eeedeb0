"""Servers that users run themselves, known by what they answer."""

from midthought.core.servers.known.fields import CONTINUE, LOW_EFFORT, NO_THINKING, NO_THINKING_ANYWHERE, PENALISED
from midthought.core.servers.profile import Checkup, ErrorPhrases, Lookup, Prefill, Renderer, ServerProfile, Sign

LLAMA_CPP = ServerProfile(
    "llama.cpp",
    signs=(Sign("/props", "default_generation_settings"), Sign("/v1/models", r'"owned_by":\s*"llamacpp"')),
    self_hosted=True,
    window_from=Lookup("/props", "n_ctx"),
    accepts_any_cap=True,
    prefill={
        "chat": Prefill(resume=True, close=True, opens_call=True, request_fields=CONTINUE),
        "messages": Prefill(resume=True, close=True, opens_call=True),  # It drops the two fields on this protocol.
        "responses": Prefill(resume=True, close=True, opens_call=True, request_fields=CONTINUE),
    },
    renderer=Renderer("/apply-template"),  # Old builds refuse a prefill, and some templates drop it.
    checks_signatures=False,
    keeps_responses="never",
    unlabelled=("responses",),
    always_reports_usage=True,  # In `timings`.
    closes_connections=True,
    whole_message={"content": ""},
    streams_equally=("chat",),
    no_thinking=NO_THINKING_ANYWHERE,
    # Its penalty looks back only 64 tokens. DRY would do more, but it also corrupts what a tool call has to copy.
    escape_sampling=PENALISED | {"repeat_last_n": 512},
    errors=ErrorPhrases(
        window=(r"available context size \((\d+) tokens\)",),
        overflow=("exceed_context_size",),
        broken_call=("failed to parse (tool call|input at pos)", "invalid tool call arg"),
    ),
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
    signs=(Sign("/v1/models", r'"owned_by":\s*"vllm(-frontend-rs)?"'),),
    self_hosted=True,
    window_from=Lookup("/v1/models", "max_model_len"),
    prefill={
        # Most templates close or drop an assistant's thought, so it goes into the message before.
        "chat": Prefill(resume=True, close=True, tail=True, thought_field="reasoning", request_fields=CONTINUE),
        "responses": Prefill(close=True, message_fields={"status": "in_progress"}),
    },
    renderer=Renderer("/tokenize", detokenize_path="/detokenize"),
    # Before 0.27.1 it cuts the start of the prompt, and no rendering shows that.
    cuts_prompt_if=Sign("/version", r'"version":\s*"([1-9]|0\.(27\.[1-9]|2[89]\.|[3-9]\d\.|\d{3}))'),
    may_lose_closer=True,  # Kimi K2's does.
    checks_signatures=False,  # It signs with a random UUID.
    keeps_responses="on_request",
    no_thinking=NO_THINKING_ANYWHERE,
    escape_sampling=PENALISED,
    errors=ErrorPhrases(max_cap=(r"cannot be greater than \D*(\d+)",)),
    checkup=Checkup(budget_field=("thinking_token_budget",), window_setting="vLLM's --max-model-len"),
)

SGLANG = ServerProfile(
    "sglang",
    signs=(Sign("/v1/models", r'"owned_by":\s*"sglang"'),),
    self_hosted=True,
    window_from=Lookup("/v1/models", "max_model_len"),
    # It appends the last message's content to the prompt, and loses that message's other fields.
    prefill={
        "chat": Prefill(
            resume=True, close=True, thought_field="content", request_fields={"continue_final_message": True}
        )
    },
    renderer=Renderer("/tokenize", "text", detokenize_path="/detokenize"),
    checks_signatures=False,
    keeps_responses="on_request",
    no_thinking={"chat": NO_THINKING},
    escape_sampling=PENALISED,
    checkup=Checkup(budget_field=("custom_params", "thinking_budget"), window_setting="SGLang's --context-length"),
)

TABBY_API = ServerProfile(
    "tabbyapi",
    signs=(Sign("/v1/models", r'"owned_by":\s*"tabbyAPI"'),),
    self_hosted=True,
    window_from=Lookup("/props", "n_ctx"),
    prefill={"chat": Prefill(resume=True, close=True, prefix_field=("response_prefix",))},
    renderer=Renderer("/props", "chat_template", gives_template=True),
    checks_signatures=False,
    no_thinking={"chat": NO_THINKING},
    escape_sampling=PENALISED,
    checkup=Checkup(window_setting="TabbyAPI's max_seq_len"),
)

MLX_LM = ServerProfile(
    "mlx-lm",  # It always starts a new reply, and renders nothing.
    signs=(Sign("/v1/models", r'"data": \[{"id": "[^"]+", "object": "model", "created": \d+}'),),  # It has no owner.
    self_hosted=True,
    accepts_any_cap=True,
    needs_cap=True,
    checks_signatures=False,
    no_thinking={"chat": NO_THINKING},
    escape_sampling=PENALISED,
    checkup=Checkup(default_cap_setting="mlx_lm.server's --max-tokens"),
)

_IS_OLLAMA = r'^\s*{\s*"version":\s*"[^"]*"\s*}\s*$'

OLLAMA_CLOUD = ServerProfile(
    "ollama-cloud",  # A local Ollama passes these models' requests on.
    hosts=("ollama.com",),
    signs=(Sign("/api/version", _IS_OLLAMA, model="*[:-]cloud"),),
    checks_signatures=False,
    keeps_responses="never",
    unlabelled=("responses",),
    less_effort=LOW_EFFORT,
    errors=ErrorPhrases(max_cap=(r"maximum output tokens \((\d+)\)",), overflow=("exceeded max context length",)),
)

OLLAMA = ServerProfile(
    "ollama",
    signs=(Sign("/api/version", _IS_OLLAMA),),
    self_hosted=True,
    window_from=Lookup("/api/ps", "context_length"),
    shifts_context=True,
    accepts_any_cap=True,
    prefill={"chat": Prefill(resume=True, close=True, thought_field="reasoning", raw_path="/api/generate")},
    # A release that ignores the first field generates, hence the second.
    renderer=Renderer(
        "/v1/chat/completions", "rendered_template", {"_debug_render_only": True, "max_tokens": 2}, loads_model=True
    ),
    checks_signatures=False,  # Its `encrypted_content` is the plain text.
    keeps_responses="never",
    unlabelled=("responses",),
    less_effort={"chat": {"reasoning_effort": "low"}},
    escape_sampling=PENALISED,
    errors=ErrorPhrases(broken_call=("error parsing tool call",)),
    checkup=Checkup(
        window_setting="the variable OLLAMA_CONTEXT_LENGTH",
        window_remark="Ollama's default is 4,096 under 24 GiB of video memory, and 32,768 under 48 GiB.",
    ),
)

LM_STUDIO = ServerProfile(
    "lm-studio",
    signs=(Sign("/api/v1/models", "loaded_instances"),),
    self_hosted=True,
    window_from=Lookup("/api/v1/models", "context_length"),
    shifts_context=True,  # By a setting that it does not report.
    checks_signatures=False,
    escape_sampling=PENALISED,
    checkup=Checkup(window_setting="the model's Context Length in LM Studio"),
)

# The first whose sign holds is taken. TabbyAPI has llama-server's `/props` too.
SELF_HOSTED = (TABBY_API, LLAMA_CPP, VLLM, SGLANG, OLLAMA_CLOUD, OLLAMA, LM_STUDIO, MLX_LM)
