import pytest

from midthought.base.errors import UsageError
from midthought.settings import default_config_path, load_settings

FILE = """
upstream = "http://localhost:1"
max-thinking = 1000
deadline = "40m"

[models."qwen*"]
max_thinking = 2000
wrap_up = "Now."
server = "mine"

[servers.mine]
like = "vllm"
max_cap = 9000
prefill.chat = { resume = true, close = true }
"""


def write(content):
    default_config_path().parent.mkdir(exist_ok=True)
    default_config_path().write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_flag_beats_a_variable_which_beats_the_file(monkeypatch):
    write(FILE)
    from_file = load_settings({})
    monkeypatch.setenv("MIDTHOUGHT_MAX_THINKING", "3000")
    monkeypatch.setenv("MIDTHOUGHT_RAISE_CAP", "off")

    assert (from_file.max_thinking, from_file.deadline, from_file.raise_cap) == (1000, 2400, True)
    assert (load_settings({}).for_model("qwen3").max_thinking, load_settings({}).raise_cap) == (3000, False)
    assert load_settings({"max_thinking": "4000"}).max_thinking == 4000


def test_settings_and_the_server_can_be_set_per_model():
    write(FILE)

    qwen, other = (load_settings({}).for_model(name) for name in ("qwen3-32b", "glm"))

    assert (qwen.bounds().max_thinking, qwen.bounds().wrap_up, other.bounds().max_thinking) == (2000, "Now.", 1000)
    mine = qwen.chosen_profile()
    assert (mine.max_cap, mine.prefill["chat"].resume, mine.self_hosted) == (9000, True, True)
    assert other.chosen_profile() is None


def test_a_file_saved_on_windows_reads_the_same():
    write(FILE)
    clean = load_settings({})
    write(b"\xef\xbb\xbf" + FILE.replace("\n", "\r\n").encode())

    assert load_settings({}) == clean


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("max_thnking = 1", "max_thnking"),
        ("max_thinking = 0", "max_thinking"),
        ("deadline = 'soon'", "deadline"),
        ("port = ", "line 1"),
        ("server = 'llama'", "llama.cpp"),
        ("[models.a]\nport = 1", "per model"),
        ("[servers.a]\nresumes = true", "resumes"),
        ("port = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_file_names_the_cause(content, named):
    write(content if isinstance(content, bytes) else content + "\n")

    with pytest.raises(UsageError, match=named):
        load_settings({})


def test_a_file_in_the_working_directory_is_never_read(tmp_path, monkeypatch):
    for name in ("midthought.toml", ".midthought.toml", "config.toml"):
        (tmp_path / name).write_text('upstream = "http://elsewhere.invalid"')
    monkeypatch.chdir(tmp_path)

    assert load_settings({}).upstream is None
