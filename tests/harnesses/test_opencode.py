import json

import pytest

from midthought.base.errors import UsageError
from midthought.harnesses import Route

LOCAL = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "http://local/v1"}}
CONFIG = {
    "model": "local/small",
    "agent": {"plan": {"model": "lab/org/big"}},
    "provider": {
        "local": LOCAL | {"models": {"small": {"limit": {"output": 8192, "context": 65_536}}}},
        "lab": {"options": {"baseURL": "http://${LAB}/v1"}, "models": {"org/big": {"limit": {"output": 64_000}}}},
        "hidden": {"options": {"baseURL": "***"}},
    },
}
CATALOGUE = {
    "deepseek": {"url": "https://api.deepseek.com", "npm": "@ai-sdk/openai-compatible"},
    "anthropic": {"url": "", "npm": "@ai-sdk/anthropic"},
    "amazon-bedrock": {"url": "", "npm": "@ai-sdk/amazon-bedrock"},
}


def install(machine, config):
    answers = {f"models {name} --verbose": f"{name}/m\n{json.dumps({'api': api})}" for name, api in CATALOGUE.items()}
    machine.install("opencode", answers | {"debug config": f"[a plugin] hello\n{json.dumps(config, indent=2)}\nbye"})


@pytest.fixture(autouse=True)
def configured(machine):
    machine.env["LAB"] = "lab"
    install(machine, CONFIG)


@pytest.mark.parametrize(
    ("arguments", "upstream"),
    [
        ("run hi", "http://local/v1"),
        ("run --agent plan hi", "http://lab/v1"),
        ("run --agent plan -m local/small", "http://local/v1"),
        ("--model=deepseek/m", "https://api.deepseek.com"),
        ("-m anthropic/m", "https://api.anthropic.com/v1"),
    ],
)
def test_flags_choose_the_provider(machine, arguments, upstream):
    assert machine.upstream("opencode", *arguments.split()) == upstream


def test_with_no_model_set_it_takes_the_last_one_used_or_the_only_provider(machine):
    install(machine, {"provider": {"local": LOCAL}})
    assert machine.upstream("opencode") == "http://local/v1"
    machine.write("home/.local/state/opencode/model.json", {"recent": [{"providerID": "deepseek", "modelID": "m"}]})
    assert machine.upstream("opencode") == "https://api.deepseek.com"


def test_the_users_inline_config_survives(machine):
    machine.env["OPENCODE_CONFIG_CONTENT"] = '{/* mine */ "provider": {"local": {"options": {"apiKey": "{env:K}"},},}}'
    merged = json.loads(machine.redirected("opencode", "run").env["OPENCODE_CONFIG_CONTENT"])
    assert merged["provider"]["local"] == {"options": {"apiKey": "{env:K}", "baseURL": "http://127.0.0.1:7000/v1"}}


def test_the_named_upstream_is_the_root_and_every_other_provider_has_its_own_route(machine):
    route = Route.find(machine.harness("opencode", "run"), "http://lab")

    assert route.urls("http://g") == {"lab": "http://g/v1", "local": "http://g/to/local/v1"}
    assert (route.upstream, route.upstreams) == ("http://lab", {"local": "http://local/v1"})
    assert [provider.id for provider in route.unguarded] == ["hidden"]


def test_an_interactive_session_can_come_to_any_provider_with_a_key(machine):
    listed = "".join(f"{name}/m\n{json.dumps({'providerID': name, 'api': api})}\n" for name, api in CATALOGUE.items())
    machine.install("opencode", {"debug config": json.dumps(CONFIG), "models --verbose": listed})

    route = Route.find(machine.harness("opencode"), None)

    assert route.upstreams == {
        "lab": "http://lab/v1",
        "deepseek": "https://api.deepseek.com",
        "anthropic": "https://api.anthropic.com/v1",
    }
    assert [provider.id for provider in route.unguarded] == ["hidden", "amazon-bedrock"]


def test_kilo_has_its_own_names(machine):
    machine.install("kilo", {"debug config": json.dumps(CONFIG)})

    command = machine.redirected("kilo", "run")

    assert "127.0.0.1:7000" in command.env["KILO_CONFIG_CONTENT"] and "OPENCODE_CONFIG_CONTENT" not in command.env
    assert "in kilo.json" in machine.harness("kilo").limits().cap.setting


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("-m amazon-bedrock/m", "cannot be guarded"),
        ("-m hidden/m", "holds a secret"),
        ("-m typo/m", "no address for `typo/m`"),
        ("-m small", "add --model PROVIDER/MODEL"),
        ("run --attach http://localhost:4096", "opencode serve"),
    ],
)
def test_what_cannot_be_redirected_is_refused(machine, arguments, reason):
    with pytest.raises(UsageError, match=reason):
        machine.upstream("opencode", *arguments.split())


def test_a_config_that_opencode_rejects_points_at_its_own_report(machine):
    machine.install("opencode", {})
    with pytest.raises(UsageError, match="opencode debug config"):
        machine.upstream("opencode")


def test_a_models_own_limit_can_only_lower_the_cap(machine):
    small, big = machine.harness("opencode").limits(), machine.harness("opencode", "-m", "lab/org/big").limits()

    assert (small.cap.tokens, small.window.tokens) == (8192, 65_536)
    assert small.cap.setting.startswith("provider.local.models.small.limit.output")
    assert (big.cap.tokens, big.cap.setting) == (32_000, "the variable OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX")


def test_a_model_at_another_address_is_not_moved_with_the_selected_one(machine):
    urls = {"m": "http://near/v1", "org/n": "http://near/v1", "far": "http://far/v1"}
    listed = "".join(f"zen/{model}\n{json.dumps({'api': {'url': url}})}\n" for model, url in urls.items())
    machine.install("opencode", {"debug config": "{}", "models zen --verbose": listed})

    ours = json.loads(machine.redirected("opencode", "run", "-m", "zen/m").env["OPENCODE_CONFIG_CONTENT"])

    moved = {"provider": {"api": "http://127.0.0.1:7000/v1"}}
    assert ours == {"provider": {"zen": {"models": {"m": moved, "org/n": moved}}}}
