import json

import pytest
from msgspec.structs import replace

from midthought.base.errors import UsageError
from midthought.core.servers import errors
from midthought.core.servers.address import Address
from midthought.core.servers.detect import detect
from midthought.core.servers.known import KNOWN
from midthought.core.servers.known.self_hosted import LLAMA_CPP
from midthought.core.servers.probes import Answer


@pytest.mark.parametrize(
    ("upstream", "path", "url"),
    [
        ("http://h:1", "/v1/messages", "http://h:1/v1/messages"),
        ("http://h:1/v1/", "/v1/messages", "http://h:1/v1/messages"),
        ("http://h:1/v1", "/props", "http://h:1/props"),
        ("http://h:1/v1", "/chat/completions", "http://h:1/v1/chat/completions"),
        ("http://h:1/v1/chat/completions", "/v1/models", "http://h:1/v1/models"),
        ("https://h/api/paas/v4", "/v1/chat/completions", "https://h/api/paas/v4/chat/completions"),
        ("https://h/v1beta/openai/", "/v1/chat/completions", "https://h/v1beta/openai/chat/completions"),
        ("https://h/v1/team/anthropic", "/v1/messages", "https://h/v1/team/anthropic/v1/messages"),
        ("http://u:p@[::1]:1/v1?k=s", "/v1/responses", "http://[::1]:1/v1/responses?k=s"),
    ],
)
def test_a_clients_path_maps_onto_the_upstream(upstream, path, url):
    assert Address.parse(upstream).url_for(path) == url


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("api.anthropic.com", "anthropic"),
        ("api.openai.com", "openai"),
        ("api.deepseek.com", "deepseek"),
        ("api.z.ai", "z.ai"),
        ("api.moonshot.cn", "kimi"),
        ("dashscope-intl.aliyuncs.com", "qwen"),
        ("openrouter.ai", "openrouter"),
        ("eu.api.openai.com", "openai"),
        ("api.x.ai", "xai"),
        ("api.mistral.ai", "mistral"),
        ("api.fireworks.ai", "fireworks"),
        ("api.groq.com", "groq"),
        ("api.cerebras.ai", "cerebras"),
        ("api.minimax.io", "minimax"),
        ("api.together.xyz", "together"),
        ("ollama.com", "ollama-cloud"),
    ],
)
def test_a_hosted_service_is_known_with_no_request(host, name):
    with pytest.raises(StopIteration) as done:
        next(detect(host, "m", KNOWN))

    assert done.value.value.name == name


def detected(answer, model="m", profiles=KNOWN):
    detection = detect("localhost", model, profiles)
    try:
        probe = next(detection)
        while True:
            probe = detection.send(Answer(200, json.dumps(answer(probe)).encode()))
    except StopIteration as done:
        return done.value


def test_a_server_that_answers_every_path_is_still_unknown():
    assert detected(lambda _: {"error": "Unexpected endpoint", "version": "1"}).name == "unknown"


@pytest.mark.parametrize(
    ("model", "name"), [("glm:cloud", "ollama-cloud"), ("gpt-oss:120b-cloud", "ollama-cloud"), ("qwen3", "ollama")]
)
def test_a_local_ollamas_cloud_models_are_hosted(model, name):
    assert detected(lambda _: {"version": "0.30.0"}, model).name == name


@pytest.mark.parametrize(
    ("version", "cuts"),
    [("0.19.1", False), ("0.27.0", False), ("0.27.1", True), ("0.36.0", True), ("1.0.0", True), ("dev", False)],
)
def test_only_a_vllm_that_cuts_the_right_side_is_asked_to_cut_a_prompt(version, cuts):
    pages = {"/v1/models": {"data": [{"owned_by": "vllm"}]}, "/version": {"version": version}}
    plain = replace(next(each for each in KNOWN if each.name == "vllm"), renderer=None)

    assert detected(lambda probe: pages.get(probe.path), profiles=[plain]).prefill["chat"].cuts_prompt is cuts


def test_a_server_that_is_too_busy_to_render_keeps_what_was_known_of_it():
    known, props = replace(LLAMA_CPP, window=7), b'{"default_generation_settings": {}}'
    detection = detect("localhost", "m", [LLAMA_CPP], known=known)
    next(detection), detection.send(Answer(200, props))

    with pytest.raises(StopIteration) as done:
        detection.send(Answer(0))

    assert done.value.value is known


def test_ollamas_window_is_never_another_models():
    pages = {"/api/version": {"version": "1"}, "/api/ps": {"models": [{"name": "embedder", "context_length": 2048}]}}

    assert detected(lambda probe: pages.get(probe.path)).window is None


def test_a_template_that_drops_the_thought_cannot_be_prefilled():
    upstream = detected(lambda _: {"default_generation_settings": {"n_ctx": 99}, "prompt": "<|assistant|>"})

    assert (upstream.name, upstream.window, upstream.prefill) == ("llama.cpp", 99, {})


@pytest.mark.parametrize(("model", "window"), [("b", 2), ("c", None)])
def test_the_window_is_that_of_the_model_in_the_request(model, window):
    models = [{"id": name, "owned_by": "vllm", "max_model_len": size} for name, size in (("a", 1), ("b", 2))]

    assert detected(lambda _: {"data": models}, model).window == window


@pytest.mark.parametrize(
    ("message", "max_cap", "window"),
    [
        ("max_tokens=65536 cannot be greater than max_model_len=max_total_tokens=32768.", 32_768, None),
        ("This model supports at most 16384 completion tokens, whereas you provided 65536.", 16_384, None),
        ("max_tokens: 65536 > 64000, which is the maximum allowed", 64_000, None),
        ("max_output_tokens: above the maximum. Expected a value <= 32768, but got 65536", 32_768, None),
        ("the valid range of max_tokens is [1, 8192]", 8_192, None),
        ("max_tokens参数非法: 限制数值范围[1,98304]", 98_304, None),
        ("maxOutputTokens: the supported range is from 1 (inclusive) to 8193 (exclusive)", 8_192, None),
        ("Range of input length should be [1, 129024]", None, 129_024),
        ("This model's maximum context length is 131072 tokens. However, you requested 140000", None, 131_072),
        ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", None, 200_000),
        ("Your request exceeded model token limit: 262144 (requested: 270000)", None, 262_144),
        ("This model's maximum prompt length is 131072 but the request contains 140000 tokens.", None, 131_072),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", None, 32_768),
        ("Please reduce the length of the messages. Current length is 8677 while limit is 8192", None, 8_192),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 4000 and 512", None, 4_096),
        ("max_tokens (99999) exceeds model's maximum output tokens (65536)", 65_536, None),
        ("top_p: Input should be less than or equal to 1", None, None),
        ("Context size has been exceeded.", None, None),
    ],
)
@pytest.mark.parametrize(
    "wrap", [lambda m: {"error": {"message": m}}, lambda m: [{"error": {"message": m}}], lambda m: {"error": m}]
)
def test_the_limit_that_an_error_names_is_read(message, max_cap, window, wrap):
    error = errors.from_response(400, json.dumps(wrap(message)).encode())

    assert (error.max_cap, error.window, error.overflow) == (max_cap, window, window is not None)


@pytest.mark.parametrize(
    ("error", "retryable"),
    [
        ({"code": 500}, True),
        ({"type": "overloaded_error"}, True),
        ({"code": 429}, True),
        ({"code": 400}, False),
        ({"type": "invalid_request_error"}, False),
    ],
)
def test_an_error_event_is_retryable_unless_it_blames_the_request(error, retryable):
    assert errors.from_event({"error": error | {"message": "x"}}).retryable is retryable


def test_a_key_in_the_path_or_in_a_torn_login_is_never_printed():
    assert str(Address.parse("http://h/sk-SECRET/0123456789abcdef01234567/@cf/v1")) == "http://h/.../.../@cf/v1"
    with pytest.raises(UsageError) as refused:
        Address.parse("http://user:1/SECRET@h/v1")
    assert "SECRET" not in str(refused.value)
