"""The pytest plugin. pytest loads it in every project that has midthought installed, so it imports little."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from midthought.testing.script import Reply, Script
    from midthought.testing.server import ScriptedServer


@pytest.fixture
def scripted_model() -> Iterator[Callable[..., "ScriptedServer"]]:
    """Starts a server from a scenario's name, a Reply or a script, and stops it after the test."""
    from midthought.testing.scenarios import scenario
    from midthought.testing.server import ScriptedServer

    def start(
        script: "str | Reply | Script", plays: str = "unknown", times: int | None = 1, **quirks: Any
    ) -> ScriptedServer:
        chosen = scenario(script, times) if isinstance(script, str) else script
        return running.enter_context(ScriptedServer(chosen, plays, **quirks))

    with ExitStack() as running:
        yield start
