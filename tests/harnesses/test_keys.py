"""A key that a harness takes up in mid-run must not go to the address that its provider had before."""

import os

import pytest

from midthought.guard.launch.keys import KeyCheck
from midthought.harnesses import Route

OLD_KEY, NEW_KEY = {"authorization": "Bearer old"}, {"x-api-key": "new"}
SETTINGS = {
    "claude": ("home/.claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "URL"}}'),
    "codex": ("home/.codex/config.toml", 'model_provider = "lab"\nmodel_providers.lab.base_url = "URL"'),
    "kilo": ("project/.kilo/kilo.jsonc", '{"provider": {"lab": {"options": {"baseURL": "URL"}}}}'),
    "opencode": ("home/.config/opencode/opencode.json", '{"provider": {"lab": {"options": {"baseURL": "URL"}}}}'),
    "pi": (
        "home/.pi/agent/models.json",
        '{"providers": {"lab": {"baseUrl": "URL", "api": "openai-completions", "models": [{"id": "m"}]}}}',
    ),
    "qwen": (
        "home/.qwen/settings.json",
        '{"security": {"auth": {"selectedType": "openai"}}, "model": {"name": "m"},'
        ' "modelProviders": {"openai": [{"id": "m", "baseUrl": "URL"}]}}',
    ),
}


@pytest.fixture(params=SETTINGS)
def started(request, machine):
    """The check, and a function that saves the harness's settings anew with a piece of them replaced."""
    program = request.param
    path, text = SETTINGS[program]
    text = text.replace('"URL"', '"http://old/v1"')
    machine.write(path, text)
    machine.install(program, {"debug config": text})
    arguments = {"pi": ["--model", "lab/m"], "opencode": ["run", "-m", "lab/m"], "kilo": ["run", "-m", "lab/m"]}
    check = KeyCheck(Route.find(machine.harness(program, *arguments.get(program, [])), None))
    return check, lambda old, new: machine.write(path, text.replace(old, new))


def test_after_a_move_only_a_key_that_was_already_in_use_passes(started):
    check, save = started
    assert not check.objection("", OLD_KEY)

    save("//old", "//new")

    assert "Start it again" in check.objection("", NEW_KEY)
    assert not check.objection("", OLD_KEY)


def test_a_move_before_the_first_request_is_seen(started):
    check, save = started
    save("//old", "//new")
    assert check.objection("", NEW_KEY)


def test_a_renewed_key_for_the_same_address_passes(started):
    check, save = started
    assert not check.objection("", OLD_KEY)

    save(": ", ":\r\n  ")

    assert not check.objection("", NEW_KEY)


def test_settings_from_a_pipe_are_not_read_twice(machine):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        os.write(writing, b'{"env": {"ANTHROPIC_BASE_URL": "http://local"}}')
        os.close(writing)
        check = KeyCheck(Route.find(machine.harness("claude", "-p", "--settings", f"/dev/fd/{reading}"), None))

        assert not check.objection("", NEW_KEY)
