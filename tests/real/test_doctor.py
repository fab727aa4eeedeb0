"""`doctor` against real llama-server, started with each of the flags that lose turns."""

import json
import subprocess

import pytest

from tests.real.rig import models
from tests.real.rig.desk import MIDTHOUGHT
from tests.real.rig.installs import LLAMA_WITH_PREFILL, LLAMA_WITHOUT_PREFILL
from tests.real.rig.llama import serve

WINDOW = 65_536


@pytest.fixture(params=[LLAMA_WITH_PREFILL, LLAMA_WITHOUT_PREFILL])
def build(request) -> int:
    return request.param


@pytest.fixture
def doctor(build, tmp_path):
    """`doctor(*server_flags, options=...)` gives the JSON report, with the exit code and the findings by name."""

    def examine(*flags: str, options: tuple[str, ...] = (), **script: object) -> dict:
        with serve(models.caller(tmp_path, window=WINDOW, **script), *flags, build=build) as server:
            command = [*MIDTHOUGHT, "doctor", "--upstream", server.url, "--json", *options]
            done = subprocess.run(command, env={"HOME": str(tmp_path)}, cwd=tmp_path, stdout=subprocess.PIPE)
        report = json.loads(done.stdout)
        return report | {"code": done.returncode, "findings": {each["check"]: each for each in report["findings"]}}

    return examine


def test_a_sound_server_has_no_findings(doctor, build):
    report = doctor()

    assert (report["code"], report["findings"]) == (0, {})
    assert (report["server"], report["window"], report["default_cap"]) == ("llama.cpp", WINDOW, None)
    assert (report["honours_cap"], report["max_cap"], report["budget"]) == (True, None, "honoured")
    assert report["recovery"] == ("resume" if build == LLAMA_WITH_PREFILL else "hand_back")
    assert report["tokens_per_second"] > 0


@pytest.mark.parametrize("tokens", [100, 4096], ids=["shorter-than-the-probe", "longer"])
def test_n_predict_is_a_default_cap_and_no_clamp(doctor, tokens):
    report = doctor("--n-predict", str(tokens))

    assert (report["code"], report["default_cap"], report["max_cap"]) == (1, tokens, None)
    assert list(report["findings"]) == ["default_cap"]
    assert "--n-predict" in report["findings"]["default_cap"]["fix"]


def test_a_small_window_is_one_slots_share(doctor):
    report = doctor("--ctx-size", "8192", "--parallel", "2")

    assert (report["code"], report["window"], report["cap"]) == (1, 4096, 4096)
    assert list(report["findings"]) == ["window"]
    assert "--ctx-size" in report["findings"]["window"]["fix"]


@pytest.mark.parametrize("budget", [200, 2048])
def test_a_reasoning_budget_is_measured(doctor, budget):
    report = doctor("--reasoning-budget", str(budget), thought_tokens=budget + 100)

    assert (report["code"], report["budget"], list(report["findings"])) == (0, "overridden", ["server_budget"])
    assert report["server_budget"] == pytest.approx(budget, rel=0.05)


def test_a_reasoning_budget_beyond_the_probe_is_still_noticed(doctor):
    report = doctor("--reasoning-budget", "16384")

    assert (report["budget"], report["server_budget"]) == ("overridden", None)
    assert 0 < report["server_budget_above"] < 16_384


def test_a_reasoning_budget_as_large_as_the_cap_is_an_error(doctor):
    report = doctor("--reasoning-budget", "2048", options=("--cap", "2048"), thought_tokens=2200)

    assert report["code"] == 1
    assert "--reasoning-budget" in report["findings"]["budget_fills_cap"]["fix"]


def test_greedy_sampling_is_a_warning(doctor):
    report = doctor("--temp", "0")

    assert (report["code"], report["temperature"], list(report["findings"])) == (0, 0, ["greedy"])
