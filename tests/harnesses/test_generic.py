import pytest

from midthought.base.errors import UsageError

OPENAI = {"OPENAI_BASE_URL": "http://127.0.0.1:7000/v1", "OPENAI_API_BASE": "http://127.0.0.1:7000/v1"}
ANTHROPIC = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:7000"}


@pytest.mark.parametrize(
    ("own", "upstream", "changed"),
    [
        ({}, "http://local", OPENAI | ANTHROPIC),
        ({}, "http://local/v1", OPENAI | ANTHROPIC),
        ({}, "https://api.openai.com", OPENAI),
        ({}, "https://api.anthropic.com/v1", ANTHROPIC),
        ({"OPENAI_BASE_URL": "http://local/v1"}, "http://local", OPENAI),
        ({"OPENAI_BASE_URL": "http://other/v1"}, "http://local", ANTHROPIC),
        ({"OPENAI_BASE_URL": "http://local/api"}, "http://local/api", dict.fromkeys(OPENAI, "http://127.0.0.1:7000")),
    ],
)
def test_an_sdk_that_uses_another_server_is_left_alone(machine, own, upstream, changed):
    machine.env |= own
    assert machine.redirected("agent", upstream=upstream).env == machine.env | changed


def test_it_needs_an_upstream(machine):
    with pytest.raises(UsageError, match="--upstream URL"):
        machine.upstream("timeout", "60", "claude")
