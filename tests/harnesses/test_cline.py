import json
from pathlib import Path

import pytest

from midthought.base.errors import UsageError
from midthought.harnesses import Route

GUARD = "http://127.0.0.1:7000"
FILE = "home/.cline/data/settings/providers.json"
PROVIDERS = {
    "openai-compatible": {"settings": {"apiKey": "local-key", "baseUrl": "http://local/v1"}},
    "openrouter": {"settings": {"apiKey": "router-key"}},
    "cline": {"settings": {"auth": {"refreshToken": "old"}}},
}
SAVED = {"lastUsedProvider": "openai-compatible", "providers": PROVIDERS}


@pytest.fixture
def started(machine):
    """The user's file, Cline's copy, and what `run` does once Cline has exited."""
    own, route = machine.write(FILE, SAVED), Route.find(machine.harness("cline", "fix it"), None)
    copy = Path(route.through(GUARD, machine.root / "scratch").env["CLINE_PROVIDER_SETTINGS_PATH"])
    return own, copy, lambda: route.harness.tidy_up(route.urls(GUARD), machine.root / "scratch")


def test_it_gets_a_private_copy_in_which_each_key_has_its_own_route(started):
    own, copy, tidy_up = started
    before = own.stat().st_mtime_ns

    tidy_up()

    assert copy.stat().st_mode & 0o777 == 0o600
    assert [each["settings"].get("baseUrl") for each in json.loads(copy.read_text())["providers"].values()] == [
        f"{GUARD}/v1",
        f"{GUARD}/to/openrouter/v1",
        None,
    ]
    assert own.stat().st_mtime_ns == before


def test_what_it_saves_in_the_copy_reaches_the_users_file_without_the_guards_urls(started):
    own, copy, tidy_up = started

    def renewed(text):
        return text.replace('"old"', '"new"').replace("-key", "-key-2").replace('": "openai-compatible', '": "cline')

    copy.write_text(renewed(copy.read_text()))
    own.write_text(json.dumps(SAVED | {"saved_meanwhile": True}))
    tidy_up()

    assert json.loads(own.read_text()) == json.loads(renewed(json.dumps(SAVED))) | {"saved_meanwhile": True}


def test_a_key_saved_elsewhere_meanwhile_stays_and_so_does_a_logout(started):
    own, copy, tidy_up = started
    session = json.loads(copy.read_text())
    del session["providers"]["cline"]
    session["providers"]["openai-compatible"]["settings"]["model"] = "other"
    session["providers"]["openrouter"]["settings"]["baseUrl"] = "http://elsewhere"
    copy.write_text(json.dumps(session))
    own.write_text(own.read_text().replace("-key", "-new"))

    tidy_up()

    assert json.loads(own.read_text())["providers"] == {
        "openai-compatible": {"settings": {"apiKey": "local-new", "baseUrl": "http://local/v1", "model": "other"}},
        "openrouter": {"settings": {"apiKey": "router-new"}},
    }


def test_its_sandbox_mode_is_refused(machine):
    machine.env["CLINE_SANDBOX"] = "1"
    with pytest.raises(UsageError, match="CLINE_DATA_DIR"):
        machine.upstream("cline")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("-P cline", "no baseUrl"),
        ("-P typo", "cline auth"),
        ("--zen", "outside"),
        ("--data-dir else", "CLINE_DATA_DIR"),
    ],
)
def test_what_cannot_be_redirected_is_refused(machine, arguments, reason):
    machine.write(FILE, SAVED)
    with pytest.raises(UsageError, match=reason):
        machine.upstream("cline", *arguments.split())
