from pathlib import Path

import pytest

from midthought.base.errors import UsageError


@pytest.fixture(autouse=True)
def configured(machine):
    machine.write("home/.aider.conf.yml", "\ufeffmodel: openai/m\r\n\r\nopenai-api-base: http://local/v1\r\n")


@pytest.mark.parametrize(
    ("arguments", "upstream"),
    [
        ("main.py", "http://local/v1"),
        ("--openai-api-base http://flag/v1", "http://flag/v1"),
        ("--model sonnet", "https://api.anthropic.com"),
        ("--model lm_studio/m --set-env OTHER=1", "http://studio/v1"),
        ("--alias quick:deepseek/chat --model quick", "https://api.deepseek.com/beta"),
    ],
)
def test_the_models_name_chooses_the_provider(machine, arguments, upstream):
    machine.env["LM_STUDIO_API_BASE"] = "http://beaten/v1"
    machine.write("project/.env", "export LM_STUDIO_API_BASE='http://studio/v1'")
    assert machine.upstream("aider", *arguments.split()) == upstream


def test_the_redirect_is_a_private_copy_of_the_last_env_file(machine):
    machine.write("project/keys", "ANTHROPIC_API_KEY=secret")

    command = machine.redirected("aider", "--env-file", "keys", "main.py")

    _, flag, path, *rest = command.argv
    assert (flag, rest, Path(path).stat().st_mode & 0o777) == ("--env-file", ["main.py"], 0o600)
    assert Path(path).read_text().splitlines() == [
        "ANTHROPIC_API_KEY=secret",
        "OPENAI_BASE_URL=http://127.0.0.1:7000/v1",
    ]
    # Anything that aider reads beats this, so a URL that was missed cannot be replaced by the default.
    assert command.env["ANTHROPIC_BASE_URL"] == "http://127.0.0.1:7000/to/anthropic"


def test_an_option_can_be_a_variable(machine):
    machine.write("home/.aider.conf.yml", "")
    machine.env["AIDER_SET_ENV"] = "[A=1, OPENAI_API_BASE=http://set/v1]"
    assert machine.upstream("aider") == "http://set/v1"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--model ollama_chat/m", "openai/NAME"),
        ("--set-env OPENAI_BASE_URL=http://fixed", "set-env fixes"),
        ("--model openai/own", "fix its api_base"),
        ("--config broken.yml", "broken.yml is not valid YAML in UTF-8: fix line 2"),
    ],
)
def test_what_cannot_be_redirected_is_refused(machine, arguments, reason):
    machine.write("project/.aider.model.settings.yml", "- name: openai/own\n  extra_params: {api_base: 'http://own'}")
    machine.write("project/broken.yml", "model: m\n\tkey: secret")
    with pytest.raises(UsageError, match=reason):
        machine.upstream("aider", *arguments.split())
