import json
from pathlib import Path

import pytest

from midthought.base.errors import UsageError
from midthought.harnesses import Route

GUARD = "http://127.0.0.1:7000"
MODELS = [{"id": "m", "baseUrl": "http://local/v1"}, {"id": "big", "baseUrl": "${LAB}/v1", "envKey": "LAB_KEY"}]
SETTINGS = {
    "security": {"auth": {"selectedType": "openai"}},
    "model": {"name": "m"},
    "modelProviders": {"openai": MODELS, "gemini": [{"id": "g", "baseUrl": "http://google"}]},
}


@pytest.fixture(autouse=True)
def configured(machine):
    machine.write("home/.qwen/settings.json", f"\ufeff// Mine.\r\n{json.dumps(SETTINGS)}\r\n")
    machine.write("home/.qwen/.env", "LAB=http://lab\r\nOPENAI_BASE_URL=http://other/v1\r\n")


@pytest.mark.parametrize(
    ("arguments", "upstream"),
    [
        ("--openai-base-url http://flag", "http://local/v1"),
        ("-m big", "http://lab/v1"),
        ("-m unlisted", "http://other/v1"),
        ("-m unlisted --openai-base-url http://flag", "http://flag"),
    ],
)
def test_a_listed_model_beats_flags_and_variables(machine, arguments, upstream):
    assert machine.upstream("qwen", *arguments.split()) == upstream


def test_the_redirect_keeps_the_systems_settings_and_moves_what_it_can(machine):
    machine.write("etc/qwen-code/settings.json", {"tools": {"exclude": ["web_fetch"]}})

    env = machine.redirected("qwen").env

    copy = Path(env["QWEN_CODE_SYSTEM_SETTINGS_PATH"])
    assert copy.stat().st_mode & 0o777 == 0o600
    assert json.loads(copy.read_text()) == {
        "tools": {"exclude": ["web_fetch"]},
        "modelProviders": {
            "openai": [MODELS[0] | {"baseUrl": f"{GUARD}/v1"}, MODELS[1] | {"baseUrl": f"{GUARD}/to/openai-2/v1"}],
            "gemini": SETTINGS["modelProviders"]["gemini"],
        },
    }
    assert env["OPENAI_BASE_URL"] == f"{GUARD}/to/OPENAI_BASE_URL/v1"
    assert env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"] == str(machine.root / "etc/qwen-code/system-defaults.json")


def test_a_folder_that_is_not_trusted_cannot_name_the_server(machine):
    machine.write("project/.qwen/settings.json", {"modelProviders": {"openai": [{"id": "m", "baseUrl": "http://its"}]}})
    assert machine.upstream("qwen") == "http://its"
    machine.write("etc/qwen-code/settings.json", {"security": {"folderTrust": {"enabled": True}}})
    assert machine.upstream("qwen") == "http://local/v1"
    machine.write("home/.qwen/trustedFolders.json", {str(machine.cwd): "TRUST_FOLDER"})
    assert machine.upstream("qwen") == "http://its"


def test_the_guards_url_is_not_left_in_the_settings_after_a_switch(machine):
    route = Route.find(machine.harness("qwen"), None)
    picked = '// Mine.\r\n{"model": {"baseUrl": "URL/v1"}, "modelProviders": {"openai": [{"baseUrl": "URL/v1"}]}}'
    path = machine.write("home/.qwen/settings.json", picked.replace("URL", f"{GUARD}/to/openai-2"))

    route.harness.tidy_up(route.urls(GUARD), machine.root / "scratch")

    assert path.read_bytes().decode() == picked.replace("URL", "${LAB}")


def test_another_protocol_is_refused(machine):
    with pytest.raises(UsageError, match="--auth-type"):
        machine.upstream("qwen", "--auth-type", "gemini")


def test_a_url_from_the_settings_or_a_flag_is_not_exported_to_the_agents_tools(machine):
    machine.write("home/.qwen/.env", "")
    machine.write("home/.qwen/settings.json", {"security": {"auth": {"selectedType": "openai", "baseUrl": "http://a"}}})

    saved, flagged = machine.redirected("qwen"), machine.redirected("qwen", "--openai-base-url", "http://b")

    ours = json.loads(Path(saved.env["QWEN_CODE_SYSTEM_SETTINGS_PATH"]).read_text())
    assert (ours, flagged.argv[-1]) == ({"security": {"auth": {"baseUrl": GUARD}}}, GUARD)
    assert "OPENAI_BASE_URL" not in {*saved.env, *flagged.env}
