import json
from pathlib import Path

import pytest

from midthought.base.errors import UsageError
from midthought.harnesses import Route

MODELS = """\ufeff{\r
  // pi allows comments here.\r
  "providers": {\r
    "local": {"baseUrl": "http://local/v1", "api": "openai-completions", "models": [{"id": "m"}]},\r
    "twin": {"baseUrl": "http://local", "api": "anthropic-messages", "models": [{"id": "m", "reasoning": true}]},\r
    "mixed": {"baseUrl": "http://local/v1", "api": "openai-completions",\r
              "models": [{"id": "here"}, {"id": "org/far", "baseUrl": "http://far/v1", "maxTokens": 4096}]},\r
  },\r
}"""
ASKED = "--mode rpc --no-session --offline"


def state(provider: str, api: str, url: str) -> str:
    model = {"id": "m", "provider": provider, "api": api, "baseUrl": url}
    return json.dumps({"type": "response", "command": "get_state", "data": {"model": model}})


@pytest.fixture(autouse=True)
def configured(machine):
    machine.write("home/.pi/agent/models.json", MODELS)
    machine.write("home/.pi/agent/settings.json", {"defaultProvider": "local", "defaultModel": "m"})
    answers = {
        f"{ASKED} --model glm": state("zai", "openai-completions", "https://api.z.ai/api/coding/paas/v4"),
        f"{ASKED} --model bedrock": state("amazon-bedrock", "bedrock-converse-stream", "https://bedrock"),
        f"{ASKED} --approve": state("project", "openai-completions", "http://project/v1"),
    }
    machine.install("pi", answers)


@pytest.mark.parametrize(
    ("arguments", "upstream"),
    [
        ("-p hi", "http://local/v1"),
        ("--model twin/m", "http://local"),
        ("--provider mixed --model org/far", "http://far/v1"),
        ("--model mixed/org/far", "http://far/v1"),
        ("-p hi --model glm", "https://api.z.ai/api/coding/paas/v4"),
    ],
)
def test_flags_choose_the_provider(machine, arguments, upstream):
    assert machine.upstream("pi", *arguments.split()) == upstream


def test_pi_itself_decides_whether_a_projects_settings_count(machine):
    machine.write("project/.pi/settings.json", {"defaultProvider": "project"})
    assert machine.upstream("pi", "--approve") == "http://project/v1"


def test_its_folder_can_be_moved(machine):
    machine.write("home/moved/models.json", MODELS.replace("//local", "//moved"))
    assert machine.upstream("pi", "--agent-dir", "~/moved", "--model", "twin/m") == "http://moved"
    machine.env["PI_CODING_AGENT_DIR"] = "~/moved"
    assert machine.upstream("pi", "--model", "twin/m") == "http://moved"


def test_every_provider_that_is_wholly_at_the_upstream_is_redirected(machine):
    _, flag, path = machine.redirected("pi", upstream="http://local").argv
    assert flag == "-e"
    redirects, _, before_request = Path(path).read_text().partition(" pi.on(")
    assert '["http://127.0.0.1:7000/v1", "http://127.0.0.1:7000"]' in before_request
    assert redirects.endswith(
        'export default (pi) => { pi.registerProvider("local", {"baseUrl": "http://127.0.0.1:7000/v1"});'
        ' pi.registerProvider("twin", {"baseUrl": "http://127.0.0.1:7000"});'
    )


@pytest.mark.parametrize(("model", "reason"), [("bedrock", "cannot be guarded"), ("typo", "pi --list-models")])
def test_what_cannot_be_redirected_is_refused(machine, model, reason):
    with pytest.raises(UsageError, match=reason):
        machine.upstream("pi", "--model", model)


def test_limits_follow_the_model_and_the_thinking_level(machine):
    far = machine.harness("pi", "--model", "mixed/org/far").limits()
    twin = machine.harness("pi", "--model", "twin/m", "--thinking", "high").limits()

    assert (far.cap.tokens, far.window.tokens, far.thinking_budget.tokens) == (4096, 128_000, None)
    assert far.cap.setting.startswith("providers.mixed.models[id=org/far].maxTokens in ")
    assert (twin.cap.tokens, twin.thinking_budget.tokens) == (16_384, 15_360)
    assert twin.thinking_budget.setting.startswith("thinkingBudgets.high in ")


def test_each_provider_has_its_own_route_and_the_rest_are_named(machine):
    models = [
        {"provider": "zai", "api": "openai-completions", "baseUrl": "https://zai/v4"},
        {"provider": "google", "api": "google-generative-ai", "baseUrl": "https://google"},
    ]
    machine.install("pi", {ASKED: json.dumps({"command": "get_available_models", "data": {"models": models}})})

    route = Route.find(machine.harness("pi", on_terminal=True), None)

    assert route.urls("http://g") == {"local": "http://g/v1", "twin": "http://g", "zai": "http://g/to/zai/v1"}
    assert route.upstreams == {"zai": "https://zai/v4"}
    assert [notice.split("`")[1] for notice in route.notices("http://g")] == ["mixed", "google"]


@pytest.mark.parametrize(
    "models",
    [
        {"baseUrl": "http://local/v1", "models": [{"id": "m"}, {"id": "n", "baseUrl": "http://far/v1"}]},
        {"baseUrl": "http://local/v1", "models": [{"id": "m"}, {"id": "n", "type": "image", "baseUrl": "http://far"}]},
        {"models": [{"id": "m", "baseUrl": "http://local/v1"}]},
    ],
    ids=["chat", "image", "beside-built-in-ones"],
)
def test_a_model_at_another_address_is_not_moved_with_the_selected_one(machine, models):
    machine.write("home/.pi/agent/models.json", {"providers": {"local": models | {"api": "openai-completions"}}})
    route = Route.find(machine.harness("pi"), None)

    extension = Path(route.through("http://g", machine.root / "scratch").argv[2]).read_text()

    assert '["local", "http://local/v1", "http://g/v1"]' in extension and '{"baseUrl"' not in extension
    assert "only one address of `local`" in route.notices("http://g")[0]
