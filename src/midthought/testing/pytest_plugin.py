"""The pytest plugin."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

lazy from midthought.testing.scenarios import scenario
lazy from midthought.testing.script import Reply, Script
lazy from midthought.testing.server import ScriptedServer


@pytest.fixture
def scripted_model() -> Iterator[Callable[..., ScriptedServer]]:
    """Starts a server from a scenario's name, a Reply or a script, and stops it after the test."""

    def start(
        script: str | Reply | Script, plays: str = "unknown", times: int | None = 1, **quirks: Any
    ) -> ScriptedServer:
        chosen = scenario(script, times) if isinstance(script, str) else script
        return running.enter_context(ScriptedServer(chosen, plays, **quirks))

    with ExitStack() as running:
        yield start
