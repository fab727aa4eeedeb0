"""The limits that will be sent to the server: each harness's own, or ones that the user names."""

import os
from pathlib import Path

import msgspec

from midthought.base.errors import UsageError
from midthought.core.servers.address import Address
from midthought.harnesses import Invocation, Limit, Limits, known_harnesses
from midthought.harnesses.route import is_at


class Client(msgspec.Struct, frozen=True):
    name: str
    limits: Limits


def configured_for(upstream: Address) -> list[Client]:
    """The harnesses that would use this upstream if they were started here."""
    clients = []
    for kind in known_harnesses():
        harness = kind(Invocation((kind.program,), dict(os.environ), Path.cwd()))
        try:
            if is_at(harness.selected(), upstream):
                clients.append(Client(harness.name, harness.limits()))
        except UsageError:  # not installed, or not set up
            continue
    return clients


def described(cap: int | None, budget: int | None) -> Client:
    limits = Limits(
        cap=Limit(cap, "your client's output cap"),
        window=Limit(None, ""),
        thinking_budget=Limit(budget, "your client's thinking budget"),
    )
    return Client("Your client", limits)
