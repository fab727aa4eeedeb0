import math
import sys
import weakref
from collections.abc import Callable
from typing import Any, cast

from midthought.base.errors import UsageError
from midthought.core.record import TurnRecord
from midthought.guard.client.errors import gave_up_for
from midthought.guard.client.transport import Transport
from midthought.guard.live.guard import Guard
from midthought.settings import load_settings


def guarded[Client](client: Client, on_turn: Callable[[TurnRecord], None] | None = None, **settings: Any) -> Client:
    """A copy of an `openai` or `anthropic` client, sync or async, whose turns are guarded in this process.

    `settings` are those of `midthought serve`, such as `max_thinking=32_000`. A turn that is given up raises GaveUp.
    """
    sdk, original = _package_of(client, ("openai", "anthropic")), cast(Any, client)
    if sdk is None:
        raise UsageError(f"guarded() takes a client from `openai` or `anthropic`, not a {type(client).__name__}.")
    inner = original._client
    http = sys.modules[_package_of(inner, ("httpx2", "httpx")) or "httpx"]
    # Nothing in the same process times out between chunks, so no filler is needed.
    chosen = load_settings(
        settings | {"upstream": str(original.base_url), "keep_alive": math.inf}, where="passed to guarded()"
    )
    guard = Guard(chosen, [on_turn] if on_turn else [], one_run=True)
    transport = Transport(guard, http, inner, gave_up_for(sdk))
    weakref.finalize(transport, guard.close)
    kind = http.AsyncClient if isinstance(inner, http.AsyncClient) else http.Client
    options = {name: getattr(inner, name) for name in ("headers", "params", "timeout", "follow_redirects")}
    return cast(Client, original.with_options(http_client=kind(transport=transport, trust_env=False, **options)))


def _package_of(value: object, names: tuple[str, ...]) -> str | None:
    packages = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((package for package in packages if package in names), None)
