import pytest

from midthought.base.errors import UsageError

OVERRIDE = ("-c", "model.model_kwargs.api_base=http://127.0.0.1:7000/v1")


@pytest.fixture(autouse=True)
def configured(machine):
    machine.write("home/.config/mini-swe-agent/.env", "MSWEA_MODEL_NAME=openai/m\nOPENAI_API_BASE=http://local/v1\n")
    machine.write("project/lab.yaml", "model:\n  model_kwargs:\n    api_base: http://lab/v1\n")


def test_with_no_url_in_its_config_a_variable_moves_it(machine):
    command = machine.redirected("mini")

    assert machine.upstream("mini") == "http://local/v1"
    assert (command.argv, command.env["OPENAI_BASE_URL"]) == (("mini",), "http://127.0.0.1:7000/v1")


def test_a_url_in_its_config_wins_and_is_overridden_last(machine):
    own = ("mini", "-c", "mini.yaml", "-c", "lab")

    assert machine.upstream(*own) == "http://lab/v1"
    assert machine.upstream(*own, "-c", "model.model_kwargs.api_base=http://flag") == "http://flag"
    assert machine.redirected(*own, "-y").argv == (*own, *OVERRIDE, "-y")


def test_the_default_config_is_not_lost_to_the_override(machine):
    machine.env["MSWEA_MINI_CONFIG_PATH"] = "lab.yaml"
    assert machine.redirected("mini").argv == ("mini", "-c", "lab.yaml", *OVERRIDE)


def test_a_model_class_without_litellm_is_refused(machine):
    with pytest.raises(UsageError, match="LiteLLM"):
        machine.upstream("mini", "--model-class", "portkey")
