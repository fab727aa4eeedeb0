"""Several upstreams behind one guard."""

import json

import pytest

from midthought.base.errors import UsageError
from midthought.settings import load_settings
from midthought.testing import Reply, prose
from tests.support import client
from tests.support.live import eventually, guard_for, served
from tests.support.requests import PATHS, WRITE, each_wire, request


def ask(guard, route, wire="chat", **headers):
    return client.read(wire, 200, guard.send(route + PATHS[wire], request(wire), headers).read())


@each_wire
def test_each_is_detected_and_rescued_by_itself_and_gets_only_its_own_key(scripted_model, wire):
    local = scripted_model(Reply(prose(3000), calls=(WRITE,)), plays="llama.cpp")
    hosted = scripted_model(Reply("Easy.", "Hosted."))
    with guard_for(None, upstreams={"local": local.url, "hosted": f"{hosted.url}/v1"}, raise_cap=False) as guard:
        assert ask(guard, "/to/local", wire, Authorization="local-key").calls
        assert ask(guard, "/to/hosted", wire, Authorization="hosted-key").text == "Hosted."
        assert guard.send("/to/local/v1/models").status == 200
        eventually(lambda: len(guard.records) == 2)

    assert [(each.server, each.outcome) for each in guard.records] == [("llama.cpp", "rescued"), ("unknown", "passed")]
    assert {prompt.headers["authorization"] for prompt in local.prompts} == {"local-key"}
    assert {prompt.headers["authorization"] for prompt in hosted.prompts} == {"hosted-key"}


@pytest.mark.parametrize("route", ["/to/typo", "/to/", "/to/lab/../typo", "//to/lab", "/To/lab", "/v1/to/lab", "/lab"])
def test_a_wrong_name_reaches_no_upstream(scripted_model, route):
    model = scripted_model(Reply(text="Hello."))
    with guard_for(model.url, upstreams={"lab": model.url}) as guard:
        status = guard.send(route + PATHS["chat"], request("chat")).status

    assert status in (400, 404) and not model.prompts


def test_when_all_have_names_the_root_lists_them(scripted_model):
    model = scripted_model(Reply(text="Hello."))
    with served(f"a={model.url}", "--upstream", f"b={model.url}") as guard:
        response = guard.send(PATHS["chat"], request("chat"))

        assert (response.status, ask(guard, "/to/b").text) == (404, "Hello.")
        assert json.load(response)["error"]["message"].endswith("/to/a, /to/b")


def test_they_share_one_stall_alarm(scripted_model, caplog):
    model = scripted_model(Reply(text=prose(300)))
    with guard_for(None, upstreams={"a": model.url, "b": model.url}, stall_tokens=500) as guard:
        ask(guard, "/to/a"), ask(guard, "/to/b")
        eventually(lambda: "stall: no progress" in caplog.text)


def test_the_upstreams_of_one_place_replace_those_of_a_weaker_one(tmp_path, monkeypatch):
    def found(*flags):
        settings = load_settings({"upstream": flags}, tmp_path / "config.toml")
        return {name: (own.upstream, own.server) for name, own in settings.by_upstream().items()}

    (tmp_path / "config.toml").write_text('upstream = "http://a"\nserver = "vllm"\n[upstreams]\nb = "http://b"')
    assert found() == {"": ("http://a", "vllm"), "b": ("http://b", None)}
    monkeypatch.setenv("MIDTHOUGHT_UPSTREAM", "c=http://c d=http://d?key=1")
    assert found() == {"c": ("http://c", "vllm"), "d": ("http://d?key=1", "vllm")}
    assert found("http://e?key=1") == {"": ("http://e?key=1", "vllm")}


@pytest.mark.parametrize("flags", [("http://a", "http://b"), ("a=http://a", "a=http://b"), ("a b=http://a",), ("=x",)])
def test_names_must_tell_them_apart(flags):
    with pytest.raises(UsageError, match="name"):
        load_settings({"upstream": flags})
