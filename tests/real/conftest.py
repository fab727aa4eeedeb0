"""Real harnesses against real servers, with no network but loopback.

A test that takes `desk` runs once for each harness; `@only(PI)` narrows that. `llama(...)` starts a server whose model
thinks, then writes a file with that harness's own tool.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.real.rig import installs, offline
from tests.real.rig.agents import AGENTS, Agent
from tests.real.rig.desk import Desk
from tests.real.rig.llama import LlamaServer, serve


def pytest_configure(config: pytest.Config) -> None:
    if sys.platform != "linux":
        raise pytest.UsageError("The real-parts suite needs Linux, for its network namespace.")
    try:
        installs.install_everything()
    except installs.InstallError as error:
        raise pytest.UsageError(str(error)) from None
    try:
        if not offline.is_offline():
            offline.go_offline()
    except OSError as error:
        raise pytest.UsageError(
            f"Cannot make a network namespace ({error.strerror}): allow user namespaces, or run as root."
        ) from None


@pytest.fixture(params=AGENTS, ids=lambda agent: agent.name)
def agent(request: pytest.FixtureRequest) -> Agent:
    return request.param


@pytest.fixture
def desk(agent: Agent, tmp_path: Path) -> Desk:
    return Desk(agent, tmp_path / "desk")


@pytest.fixture
def llama(agent: Agent, tmp_path: Path) -> Iterator[Callable[..., LlamaServer]]:
    """`llama(*server_options, build=..., cap=..., **script)`. `cap` is the server's, for a harness that sends none."""
    # numpy starts threads, and a process with threads cannot enter a user namespace.
    from tests.real.rig.gguf_model import Script, write_model

    def start(*options: str, build: int = installs.LLAMA_WITH_PREFILL, cap: int | None = None, **script) -> LlamaServer:
        model = tmp_path / f"model-{len(list(tmp_path.glob('*.gguf')))}.gguf"
        write_model(model, Script(agent.tool, dict(agent.arguments), **script))
        default_cap = ["--n-predict", str(cap)] if cap and not agent.sends_cap else []
        return running.enter_context(serve(model, *default_cap, *options, build=build))

    with ExitStack() as running:
        yield start
