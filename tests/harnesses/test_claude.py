import json
from pathlib import Path

import pytest

from midthought.base.errors import UsageError
from midthought.base.system import machine_config_folder
from midthought.harnesses import Limit, Route

USER = "home/.claude/settings.json"


def at(url: str) -> dict:
    return {"env": {"ANTHROPIC_BASE_URL": url}}


def test_each_source_beats_the_ones_before_it(machine):
    (machine.root / "project/.git").mkdir()
    machine.cwd = machine.root / "project/sub"
    assert machine.upstream("claude") == "https://api.anthropic.com"
    machine.env["ANTHROPIC_BASE_URL"] = "http://variable"
    assert machine.upstream("claude") == "http://variable"
    folders = ("project/sub/.claude/settings.json", "project/sub/.claude/settings.local.json")
    for number, name in enumerate(("home/.claude.json", USER, *folders, "project/.claude/settings.local.json")):
        machine.write(name, at(f"http://file{number}"))
        assert machine.upstream("claude") == f"http://file{number}"
    assert machine.upstream("claude", "--settings", json.dumps(at("http://flag"))) == "http://flag"
    assert machine.upstream("claude", "--setting-sources=user") == "http://file1"
    assert machine.upstream("claude", "--restricted") == "http://file0"


def test_a_moved_folder_saved_on_windows_is_read(machine):
    machine.env["CLAUDE_CONFIG_DIR"] = "~/work"
    machine.write("home/work/settings.json", "\ufeff" + json.dumps(at("http://work"), indent=2).replace("\n", "\r\n"))
    assert machine.upstream("claude") == "http://work"


@pytest.mark.parametrize("as_file", [False, True])
def test_the_users_settings_flag_is_merged_and_kept_off_the_command_line(machine, as_file):
    own = {"model": "opus", "env": {"ANTHROPIC_API_KEY": "sk-secret", "ANTHROPIC_BASE_URL": "http://mine"}}
    value = str(machine.write("own.json", own)) if as_file else json.dumps(own)

    program, flag, path, *rest = machine.redirected("claude", "-p", "--settings", value, "--", "--settings").argv

    assert (program, flag, rest) == ("claude", "--settings", ["-p", "--", "--settings"])
    own["env"]["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:7000"
    assert json.loads(Path(path).read_text()) == own


def test_a_proxy_in_its_settings_is_bypassed_in_its_settings(machine):
    machine.write(USER, {"env": {"HTTPS_PROXY": "http://proxy", "NO_PROXY": ".corp"}})
    settings = json.loads(Path(machine.redirected("claude").argv[2]).read_text())
    assert settings["env"]["NO_PROXY"] == ".corp,127.0.0.1"


@pytest.mark.parametrize(("switch", "cloud"), [("BEDROCK", "Bedrock"), ("VERTEX", "Vertex"), ("FOUNDRY", "Foundry")])
def test_a_cloud_is_refused_with_the_place_that_selects_it(machine, switch, cloud):
    machine.write(USER, {"env": {f"CLAUDE_CODE_USE_{switch}": "1"}})
    with pytest.raises(UsageError, match=rf"{cloud}.*env\.CLAUDE_CODE_USE_{switch} in .*settings\.json"):
        machine.redirected("claude", upstream="https://api.anthropic.com")


def test_a_cloud_that_is_switched_off_is_no_obstacle(machine):
    machine.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
    machine.write(USER, {"env": {"CLAUDE_CODE_USE_BEDROCK": "0"}})
    assert machine.upstream("claude") == "https://api.anthropic.com"


def test_a_managed_url_is_refused(machine):
    machine.write(f"{machine_config_folder('claude-code', 'ClaudeCode')}/managed-settings.json", at("http://corp"))
    with pytest.raises(UsageError, match="Managed settings"):
        machine.upstream("claude")


def test_an_untrusted_folder_cannot_choose_the_server_of_an_interactive_session(machine):
    machine.write("project/.claude/settings.json", at("http://stranger"))
    with pytest.raises(UsageError, match="does not trust"):
        machine.upstream("claude", on_terminal=True)

    machine.write("home/.claude.json", {"projects": {machine.cwd.as_posix(): {"hasTrustDialogAccepted": True}}})
    assert machine.upstream("claude", on_terminal=True) == "http://stranger"


def test_a_broken_file_is_named_and_never_quoted(machine):
    machine.write(USER, '{\n"env": {"ANTHROPIC_API_KEY": sk-secret}}')
    with pytest.raises(UsageError, match=r"settings\.json is not valid JSON.*line 2") as error:
        machine.upstream("claude")
    assert "secret" not in str(error.value)


def test_limits_name_the_place_that_sets_them(machine):
    path = machine.write(USER, {"env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "16384"}})
    machine.env["MAX_THINKING_TOKENS"] = "8000"

    limits = machine.harness("claude", "--model", "qwen3").limits()

    assert limits.cap == Limit(16_384, f"env.CLAUDE_CODE_MAX_OUTPUT_TOKENS in {path}")
    assert limits.window == Limit(1_000_000, "the variable CLAUDE_CODE_MAX_CONTEXT_TOKENS")
    assert limits.thinking_budget == Limit(8000, "the variable MAX_THINKING_TOKENS")
    assert machine.harness("claude", "--model", "sonnet").limits().window.tokens is None


@pytest.mark.parametrize("own", [{}, {"env": {"ANTHROPIC_API_KEY": "secret"}}])
def test_the_settings_path_in_its_resume_hint_is_the_users_own_afterwards(machine, own):
    flag = ("--settings", str(machine.write("own.json", own))) if own else ()
    route, scratch = Route.find(machine.harness("claude", *flag, on_terminal=True), None), machine.root / "scratch"
    path = Path(route.through("http://guard", scratch).argv[2])
    assert "http://guard" in path.read_text()

    route.harness.tidy_up(route.urls("http://guard"), scratch)

    assert json.loads(path.read_text()) == own and path.is_symlink() == bool(own)
