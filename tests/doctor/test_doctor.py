import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from midthought.cli import main
from midthought.testing import Failure, Reply, prose
from tests.support.requests import WRITE

THINKS = Reply(prose(150), calls=(WRITE,))


@pytest.fixture(autouse=True)
def no_harness_installed(monkeypatch, tmp_path):
    for name in [
        name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE", "CODEX_", "OPENCODE_", "PI_"))
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def doctor(model, *options):
    result = CliRunner().invoke(main, ["doctor", "--upstream", model.url, "--model", "scripted", "--json", *options])
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["ok"] else 1)
    return report | {"levels": {finding["check"]: finding["level"] for finding in report["findings"]}}


@pytest.mark.parametrize(
    ("plays", "server", "recovery"),
    [
        ("llama.cpp", "llama.cpp", "resume"),
        ("llama.cpp-old", "llama.cpp", "hand_back"),
        ("vllm", "vllm", "resume"),
        ("tabbyapi", "tabbyapi", "resume"),
        ("sglang", "sglang", "resume"),
        ("ollama", "ollama", "close"),
        ("lm-studio", "lm-studio", "hand_back"),
    ],
)
def test_it_names_the_server_its_window_and_the_recovery(scripted_model, plays, server, recovery):
    model = scripted_model(THINKS, plays, window=100_000)

    report = doctor(model)

    assert (report["server"], report["window"], report["recovery"], report["ok"]) == (server, 100_000, recovery, True)
    assert len(model.prompts) <= 8 and all(prompt.cap != 1 for prompt in model.prompts)
    assert len({prompt.text for prompt in model.prompts}) == len(model.prompts)


def test_it_finds_a_hosted_servers_protocol_and_largest_cap(scripted_model, monkeypatch):
    model = scripted_model(THINKS, "anthropic")
    monkeypatch.setenv("MY_KEY", "sesame")

    report = doctor(model, "--api-key-env", "MY_KEY", "--cap", "128000")

    assert (report["protocol"], report["max_cap"], report["recovery"]) == ("messages", 64_000, "redo")
    assert report["levels"] == {"cap_too_large": "error"}
    assert model.prompts[0].headers["x-api-key"] == "sesame" and "sesame" not in json.dumps(report)


@pytest.mark.parametrize(("honours", "budget"), [(True, "honoured"), (False, "ignored")])
def test_it_measures_whether_a_budget_binds(scripted_model, honours, budget):
    def script(prompt):
        return Reply(prose(prompt.body.get("thinking_token_budget", 300) if honours else 300), calls=(WRITE,))

    assert doctor(scripted_model(script, "vllm"))["budget"] == budget


def test_a_budget_as_large_as_the_cap_is_an_error_with_the_figures_to_set(scripted_model):
    report = doctor(scripted_model(THINKS), "--cap", "16384", "--budget", "16384")

    assert report["levels"]["budget_fills_cap"] == "error"
    assert "32768" in report["findings"][0]["fix"] and "8192" in report["findings"][0]["fix"]


def test_a_server_that_cuts_below_the_cap_is_caught(scripted_model):
    report = doctor(scripted_model(Reply(prose(150), end="limit")))

    assert (report["max_cap"], report["default_cap"], report["ok"]) == (150, 150, False)


def test_a_full_cap_that_outlasts_the_deadline_is_an_error(scripted_model):
    model = scripted_model(Reply(prose(30), calls=(WRITE,), pace=0.005))

    report = doctor(model, "--cap", "32000", "--deadline", "1m")

    assert report["tokens_per_second"] < 250 and report["seconds_for_cap"] > 60
    assert report["levels"] == {"deadline": "error"}


def test_it_reads_a_harnesss_own_limits_and_names_its_settings(scripted_model):
    model = scripted_model(THINKS, "llama.cpp", window=16_384)
    folder = Path.home() / ".pi" / "agent"
    folder.mkdir(parents=True)
    provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "models": [{"id": "scripted"}]}
    (folder / "models.json").write_text(json.dumps({"providers": {"local": provider}}))
    (folder / "settings.json").write_text(json.dumps({"defaultProvider": "local", "defaultModel": "scripted"}))

    result = CliRunner().invoke(main, ["doctor", "--upstream", model.url])

    assert result.exit_code == 1
    assert "cap 16,384, window 128,000" in result.output
    assert "--ctx-size" in result.output and f"contextWindow in {folder / 'models.json'} to 16384" in result.output


def test_a_missing_key_or_server_is_one_sentence(scripted_model):
    locked = scripted_model(lambda _: Failure(401), "vllm")

    for url, fix in ((locked.url, "--api-key-env"), ("http://127.0.0.1:1", "start the model server")):
        result = CliRunner().invoke(main, ["doctor", "--upstream", url])
        assert (result.exit_code, fix in result.stderr) == (2, True)


def test_it_names_the_recovery_on_each_protocol_that_is_served(scripted_model):
    vllm, tabby = doctor(scripted_model(THINKS, "vllm")), doctor(scripted_model(THINKS, "tabbyapi"))

    assert vllm["recoveries"] == {"chat": "resume", "messages": "hand_back", "responses": "close"}
    assert tabby["recoveries"] == {"chat": "resume"}


@pytest.mark.parametrize(("plays", "check"), [("sglang", "cap_too_large"), ("llama.cpp", "cap_beyond_window")])
def test_a_cap_above_the_window_is_refused_or_only_fills_it(scripted_model, plays, check):
    levels = doctor(scripted_model(THINKS, plays, window=70_000), "--cap", "100000")["levels"]

    assert [name for name, level in levels.items() if level == "error"] == [check]


@pytest.mark.parametrize(("thinks", "found"), [(3000, "ignored"), (900, "honoured"), (150, "untested")])
def test_it_tries_a_budget_on_messages(scripted_model, thinks, found):
    report = doctor(scripted_model(Reply(prose(thinks), "Done."), wires=("messages",)))

    assert (report["messages_budget"], "budget_ignored" in report["levels"]) == (found, found == "ignored")


def test_it_says_what_it_is_doing_apart_from_the_report(scripted_model):
    result = CliRunner().invoke(main, ["doctor", "--upstream", scripted_model(THINKS, "vllm").url, "--json"])

    assert "Measuring the speed...\n" in result.stderr and json.loads(result.stdout)["server"] == "vllm"


def write_pi_models(providers, settings):
    folder = Path.home() / ".pi" / "agent"
    folder.mkdir(parents=True)
    (folder / "models.json").write_text(json.dumps({"providers": providers}))
    (folder / "settings.json").write_text(json.dumps(settings))


def install(folder, program, answers):
    """A stand-in that prints the answer for its first two arguments."""
    (folder / program).write_text(
        f"#!{sys.executable} -S\nimport sys\nprint({answers!r}.get(' '.join(sys.argv[1:3]), ''))\n"
    )
    (folder / program).chmod(0o755)


def caps(report):
    return {client["model"]: client["limits"]["cap"]["tokens"] for client in report["clients"]}


def unnamed(model):
    return json.loads(CliRunner().invoke(main, ["doctor", "--upstream", model.url, "--json"]).stdout)


@pytest.mark.parametrize("settings", [{}, {"defaultProvider": "far", "defaultModel": "m"}])
def test_it_reads_each_model_that_pi_has_there_and_not_only_its_default(scripted_model, settings):
    model, chat = scripted_model(THINKS, "llama.cpp"), {"api": "openai-completions"}
    models = [{"id": "scripted", "maxTokens": 4096}, {"id": "big", "maxTokens": 32_768}]
    far = chat | {"baseUrl": "http://127.0.0.1:1/v1", "models": [{"id": "m", "maxTokens": 100}]}
    write_pi_models({"far": far, "local": chat | {"baseUrl": f"{model.url}/v1", "models": models}}, settings)

    report = unnamed(model)

    assert (caps(report), report["ok"]) == ({"local/scripted": 4096, "local/big": 32_768}, False)
    assert "providers.local.models[id=scripted].maxTokens" in report["findings"][0]["fix"]
    assert caps(doctor(model, "--model", "big")) == {"local/big": 32_768}


def test_of_a_catalogue_it_reads_the_model_that_is_named_or_else_one(scripted_model, tmp_path):
    model = scripted_model(THINKS, "llama.cpp")
    listed = [{"provider": "lab", "id": name, "baseUrl": model.url, "maxTokens": 4096} for name in "abc"]
    install(tmp_path, "pi", {"--mode rpc": json.dumps({"command": "get_available_models", "data": {"models": listed}})})

    assert (caps(unnamed(model)), caps(doctor(model, "--model", "c"))) == ({"lab/a": 4096}, {"lab/c": 4096})


def test_it_reads_another_provider_of_opencode_and_of_codex(scripted_model, tmp_path):
    model, far = scripted_model(THINKS, "llama.cpp"), "http://127.0.0.1:1/v1"
    local = {"options": {"baseURL": f"{model.url}/v1"}, "models": {"small": {"limit": {"output": 4096}}}}
    config = {"model": "far/m", "provider": {"far": {"options": {"baseURL": far}}, "local": local}}
    install(tmp_path, "opencode", {"debug config": json.dumps(config)})
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text(
        f'model_provider = "far"\nmodel_providers.far.base_url = "{far}"\n'
        f'model_providers.local.base_url = "{model.url}/v1"\n'
    )

    report = doctor(model)

    assert [client["name"] for client in report["clients"]] == ["Codex", "OpenCode"]
    assert (caps(report)["local/small"], report["levels"]) == (4096, {"cap_low": "error"})


def test_it_takes_an_upstream_from_the_settings_by_its_name(scripted_model, tmp_path):
    url, file = scripted_model(THINKS, "vllm").url, tmp_path / "settings.toml"

    def run(text, *options):
        file.write_text(text)
        return CliRunner().invoke(main, ["doctor", "--config", str(file), "--json", *options])

    one = f'[upstreams]\nlocal = "{url}"\n'
    two = f'{one}far = "http://127.0.0.1:1"\n'
    for result in (run(one), *(run(two, "--upstream", each) for each in ("local", url, f"other={url}"))):
        assert json.loads(result.stdout)["server"] == "vllm"
    for result in (run(two), run(two, "--upstream", "lokal")):
        assert (result.exit_code, "one of local, far" in result.stderr) == (2, True)
    with_unnamed = f'upstream = "http://127.0.0.1:1"\nwindow = 4096\n{one}'
    assert json.loads(run(with_unnamed, "--upstream", "local").stdout)["window"] == 262_144
    assert json.loads(run(with_unnamed, "--upstream", "local", "--window", "99000").stdout)["window"] == 99_000


@pytest.mark.parametrize("thinks", [5, 60, 300])
def test_the_scripted_llama_server_applies_a_budget_as_the_real_one_does(scripted_model, thinks):
    report = doctor(scripted_model(Reply(prose(thinks), calls=(WRITE,)), "llama.cpp"))

    assert (report["budget"], report["findings"]) == ("honoured", [])


@pytest.mark.parametrize("plays", ["unknown", "vllm", "anthropic"])
def test_an_untested_budget_has_its_reason(scripted_model, plays):
    model = scripted_model("healthy", plays)

    printed = CliRunner().invoke(main, ["doctor", "--upstream", model.url, "--model", "scripted"]).stdout

    assert printed.count("untested") == printed.count("untested: ") > 0
