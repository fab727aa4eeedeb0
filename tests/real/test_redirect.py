"""`run` must agree with each real harness about which server it uses.

The ordinary config names a port where nothing listens, and something stronger names the real server. A run can exit 0
with its file written only if `run` found that server and the requests came through the guard.
"""

import json

import pytest

from tests.real.rig.agents import CLAUDE, CODEX, KEY, MODEL, OPENCODE, PI, only, write

NOWHERE = "http://127.0.0.1:9"


@pytest.fixture
def url(desk, llama) -> str:
    desk.configure(NOWHERE)
    return llama().url


def assert_guarded(result) -> None:
    assert (result.code, result.wrote_file) == (0, True)


def test_a_web_proxy_is_bypassed_and_no_config_is_edited(desk, url):
    desk.configure(url)
    desk.env |= {"HTTP_PROXY": NOWHERE, "HTTPS_PROXY": NOWHERE, "NO_PROXY": "intranet"}
    files = {path: path.read_bytes() for path in desk.home.rglob("*") if path.is_file()}

    assert_guarded(desk.guarded("--upstream", url))
    assert {path: path.read_bytes() for path in files} == files


@only(CLAUDE)
def test_claude_keeps_the_users_own_settings_flag(desk, url):
    own = {"env": {"ANTHROPIC_BASE_URL": url}, "hooks": {"Stop": [{"hooks": [{"type": "command", "command": ">ran"}]}]}}
    assert_guarded(desk.guarded(arguments=["--settings", json.dumps(own)]))
    assert (desk.project / "ran").exists()


@only(CLAUDE)
def test_claude_takes_the_projects_local_settings(desk, url):
    write(desk.project / ".claude/settings.local.json", {"env": {"ANTHROPIC_BASE_URL": url}})
    assert_guarded(desk.guarded())


@only(OPENCODE)
def test_opencode_merges_a_project_file_a_variable_and_inline_config(desk, url):
    lab = (
        f'"npm": "@ai-sdk/openai-compatible", "options": {{"baseURL": "{{env:LAB}}/v1"}}, "models": {{"{MODEL}": {{}}}}'
    )
    write(desk.project / "opencode.jsonc", '// The lab.\r\n{"provider": {"lab": {' + lab + ",},},}")
    desk.env |= {"LAB": url, "OPENCODE_CONFIG_CONTENT": json.dumps({"model": f"lab/{MODEL}"})}
    assert_guarded(desk.guarded())


@only(OPENCODE)
def test_opencode_with_a_built_in_provider(desk, url):
    desk.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"{url}/v1"}
    model = desk.run("opencode", "models", "anthropic").output.split()[0]
    assert_guarded(desk.guarded(arguments=["--model", model]))


@only(PI)
def test_pi_with_a_pattern_for_a_built_in_provider(desk, url):
    write(desk.home / ".pi/agent/models.json", {"providers": {"zai": {"baseUrl": f"{url}/v1"}}})
    desk.env["ZAI_API_KEY"] = KEY
    assert_guarded(desk.guarded(arguments=["--model", "zai/glm:high"]))


@only(CODEX)
def test_codex_with_a_profile_and_its_own_override(desk, url):
    write(desk.home / ".codex/lab.config.toml", 'model_provider = "lab"\n[model_providers.lab]\nname = "lab"')
    assert_guarded(desk.guarded(arguments=["-p", "lab", "-c", f"model_providers.lab.base_url={url}/v1"]))


@only(CODEX)
def test_codex_with_its_built_in_provider(desk, url):
    desk.configure(NOWHERE, config={"model_provider": "openai", "openai_base_url": f"{url}/v1"})
    desk.env["CODEX_API_KEY"] = KEY
    result = desk.guarded()
    assert_guarded(result)
    assert "Reconnecting" not in result.output
