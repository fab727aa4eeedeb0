import pytest

from midthought.base.errors import UsageError
from midthought.harnesses import Limit

CONFIG = """
model_provider = "local"
model_context_window = 65536

[model_providers.local]
base_url = "http://local/v1"

[model_providers."my.lab"]
base_url = "http://lab/v1"

[profiles.old]
model_provider = "my.lab"
"""
LOCAL_BY_NAME = 'model_providers.local.base_url="http://127.0.0.1:7000/to/local/v1"'


@pytest.fixture(autouse=True)
def configured(machine):
    machine.write("home/.codex/config.toml", CONFIG)
    machine.write("home/.codex/lab.config.toml", 'model_provider = "my.lab"')
    machine.install("codex", {"login status": "Not logged in"})


@pytest.mark.parametrize(
    ("arguments", "upstream"),
    [
        ("exec hi", "http://local/v1"),
        ("exec -p lab hi", "http://lab/v1"),
        ("--profile=old", "http://lab/v1"),
        ("-p lab -c model_provider=local", "http://local/v1"),
        ('exec -cmodel_providers.local.base_url="http://flag/v1"', "http://flag/v1"),
        ("exec -- -p lab", "http://local/v1"),
        ("--oss --local-provider lmstudio", "http://localhost:1234/v1"),
        ("exec --ignore-user-config", "https://api.openai.com/v1"),
        ("-c model_provider=openai -c openai_base_url=http://gateway/v1", "http://gateway/v1"),
    ],
)
def test_flags_choose_the_provider(machine, arguments, upstream):
    assert machine.upstream("codex", *arguments.split()) == upstream


def test_a_moved_home_saved_on_windows_is_read(machine):
    text = "\ufeff" + CONFIG.replace("//local", "//moved").replace("\n", "\r\n")
    machine.env["CODEX_HOME"] = str(machine.write("moved/config.toml", text).parent)
    assert machine.upstream("codex") == "http://moved/v1"


def test_a_subscription_goes_to_its_own_address(machine):
    machine.install("codex", {"login status": "Logged in using ChatGPT"})
    assert machine.upstream("codex", "-c", "model_provider=openai") == "https://chatgpt.com/backend-api/codex"


@pytest.mark.parametrize(
    ("provider", "override"),
    [
        ("local", 'model_providers.local.base_url="http://127.0.0.1:7000/v1"'),
        ("openai", 'openai_base_url="http://127.0.0.1:7000/v1"'),
        ("my.lab", 'model_providers={"my.lab"={base_url="http://127.0.0.1:7000/v1"}}'),
    ],
)
def test_our_override_follows_the_users(machine, provider, override):
    own = ("codex", "exec", "-c", f"model_provider={provider}")
    others = () if provider == "local" else ("-c", LOCAL_BY_NAME)
    assert machine.redirected(*own, "hi").argv == (*own, "-c", override, *others, "hi")


def test_a_built_in_local_server_is_moved_by_its_variable(machine):
    command = machine.redirected("codex", "--oss", "--local-provider", "ollama")
    assert command.argv[1:4] == ("-c", LOCAL_BY_NAME, "--oss")
    assert command.env["CODEX_OSS_BASE_URL"] == "http://127.0.0.1:7000/v1"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("-c model_provider=amazon-bedrock", "Bedrock"),
        ("-c model_provider=typo", r"add \[model_providers.typo\]"),
        ("--oss", "add --local-provider"),
        ("exec --cloud", "outside this process"),
    ],
)
def test_what_cannot_be_redirected_is_refused(machine, arguments, reason):
    with pytest.raises(UsageError, match=reason):
        machine.upstream("codex", *arguments.split())


def test_it_has_a_window_and_no_cap(machine):
    limits = machine.harness("codex").limits()
    assert limits.cap == Limit(None, "")
    assert limits.window == Limit(65_536, f"model_context_window in {machine.root / 'home/.codex/config.toml'}")
