import pytest

from midthought.base.errors import UsageError
from midthought.harnesses import Route


def route(machine, configured: str, upstream: str | None) -> Route:
    machine.env["ANTHROPIC_BASE_URL"] = configured
    return Route.find(machine.harness("/opt/bin/claude"), upstream)


@pytest.mark.parametrize(
    ("configured", "upstream"),
    [("http://localhost:8080", "http://127.0.0.1:8080/v1/"), ("https://Gateway/a", "https://gateway:443/a/v1")],
)
def test_two_spellings_of_one_address_match(machine, configured, upstream):
    assert route(machine, configured, upstream).upstream == upstream


@pytest.mark.parametrize("upstream", ["https://gateway/b", "http://gateway/a", "https://gateway:8/a", "https://else/a"])
def test_a_key_is_never_sent_to_another_address(machine, upstream):
    with pytest.raises(UsageError, match="ANTHROPIC_BASE_URL is https://gateway/a") as error:
        route(machine, "https://me:secret@gateway/a", upstream)
    assert "secret" not in str(error.value)


def test_a_login_in_the_configured_url_stays_with_the_guard(machine):
    found = route(machine, "https://me:secret@gateway", "https://gateway")
    assert found.upstream == "https://me:secret@gateway"
    assert found.urls("http://guard") == {"ANTHROPIC_BASE_URL": "http://guard"}


def test_a_configured_url_with_no_scheme_is_blamed_on_its_setting(machine):
    with pytest.raises(UsageError, match="`ANTHROPIC_BASE_URL` is not an http"):
        route(machine, "localhost:8080", None)


@pytest.mark.parametrize(
    ("own", "bypass"),
    [
        ({}, None),
        ({"HTTP_PROXY": "http://proxy"}, "127.0.0.1"),
        ({"all_proxy": "http://proxy", "no_proxy": "a, b", "NO_PROXY": "b,c"}, "a,b,c,127.0.0.1"),
        ({"https_proxy": "http://proxy", "NO_PROXY": "*"}, "*"),
    ],
)
def test_the_guard_is_reached_past_a_web_proxy(machine, own, bypass):
    machine.env |= own
    env = machine.redirected("agent", upstream="http://local").env
    assert (env.get("no_proxy"), env.get("NO_PROXY")) == (bypass, bypass)


@pytest.mark.parametrize(
    ("command", "headless"),
    [
        ("claude", False),
        ("claude -p hi", True),
        ("claude -- -p", False),
        ("codex -m exec", False),
        ("codex -c a=b exec hi", True),
        ("opencode run hi", True),
        ("opencode --prompt run", False),
        ("opencode run -i", False),
        ("pi hi", False),
        ("pi --mode json hi", True),
        ("pi -p --mode rpc", False),
        ("qwen fix", True),
        ("qwen -m big", False),
        ("qwen -i fix", False),
        ("cline fix", True),
        ("cline -P lab", False),
        ("kilo run hi", True),
        ("aider main.py", False),
        ("aider --message fix", True),
        ("mini -y -t fix", False),
        ("mini -y --exit-immediately -t fix", True),
        ("agent", False),
    ],
)
def test_who_is_headless_on_a_terminal(machine, command, headless):
    assert machine.harness(*command.split(), on_terminal=True).headless is headless


@pytest.mark.parametrize(
    ("command", "is_plain"),
    [
        ("claude --dangerously-skip-permissions mcp list", True),
        ("claude --resume doctor", False),
        ("claude -p -- --help", False),
        ("codex -c a=b login", True),
        ("codex exec update", False),
        ("codex resume", False),
        ("codex exec help", True),
        ("qwen review meta 12", True),
        ("qwen review run 12", False),
        ("opencode --version", True),
        ("opencode run models", False),
        ("kilo daemon stop", True),
        ("pi install ./package", True),
        ("pi -p list", False),
        ("qwen -p update", False),
        ("qwen extensions list", True),
        ("cline -v fix", False),
        ("cline -V", True),
        ("aider -v", False),
        ("aider --list-models gpt", True),
        ("mini --help", True),
        ("agent --help", False),
    ],
)
def test_what_calls_no_model(machine, command, is_plain):
    assert machine.harness(*command.split()).calls_no_model is is_plain


@pytest.mark.parametrize(
    ("command", "expected"),
    [("pi -p", False), ("pi --no-tools", True), ("claude --tools=", True), ("claude --tools Read", False), ("a", True)],
)
def test_whose_main_turns_may_offer_no_tools(machine, command, expected):
    assert machine.harness(*command.split()).offers_no_tools is expected
