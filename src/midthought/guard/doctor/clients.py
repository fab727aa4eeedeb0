"""The limits that will be sent to the server: each harness's own, or ones that the user names."""

import os
from pathlib import Path

import msgspec

from midthought.base.errors import UsageError
from midthought.core.servers.address import Address
from midthought.harnesses import Invocation, Limit, Limits, known_harnesses
from midthought.harnesses.base import ModelLimits
from midthought.harnesses.route import is_at


class Client(msgspec.Struct, frozen=True):
    name: str
    limits: Limits
    model: str | None = None
    """PROVIDER/MODEL, where the harness's limits go by the model."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.model})" if self.model else self.name


def configured_for(upstream: Address, model: str | None) -> list[Client]:
    """The harnesses that can use this upstream if they are started here, once for each of their models there."""
    clients = []
    for kind in known_harnesses():
        harness = kind(Invocation((kind.program,), dict(os.environ), Path.cwd()))
        try:
            found = harness.limits_at(lambda provider: is_at(provider, upstream))
        except UsageError:  # not installed, or not set up
            continue
        for each in _worth_checking(found, model):
            clients.append(Client(harness.name, each.limits, f"{each.provider}/{each.model}" if each.model else None))
    return clients


def _worth_checking(found: list[ModelLimits], model: str | None) -> list[ModelLimits]:
    """The model that was named, or else the user's own. A catalogue can list hundreds, so one stands for it."""
    named = [each for each in found if each.model == model]
    return named or [each for each in found if each.is_chosen] or found[:1]


def described(cap: int | None, budget: int | None) -> Client:
    limits = Limits(
        cap=Limit(cap, "your client's output cap"),
        window=Limit(None, ""),
        thinking_budget=Limit(budget, "your client's thinking budget"),
    )
    return Client("Your client", limits)
