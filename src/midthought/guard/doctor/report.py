"""One whole check-up."""

import msgspec

from midthought.core.policy.bounds import THINKING_CEILING
from midthought.guard.doctor import clients as client_limits
from midthought.guard.doctor import findings, server
from midthought.guard.doctor.clients import Client
from midthought.guard.doctor.findings import Finding
from midthought.guard.doctor.samples import OnProgress
from midthought.guard.doctor.server import ServerFacts
from midthought.guard.proxy.upstream_client import UpstreamClient
from midthought.settings import Settings


class Report(msgspec.Struct):
    facts: ServerFacts
    clients: list[Client]
    cap: int
    """The longest reply that a client can get."""
    seconds_for_cap: float | None
    deadline: float | None
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return not any(finding.level == "error" for finding in self.findings)


async def check_up(
    settings: Settings, model: str | None, key: str | None, cap: int | None, budget: int | None, on_progress: OnProgress
) -> Report:
    address = settings.address()
    clients = [client_limits.described(cap, budget)] if cap or budget else client_limits.configured_for(address, model)
    upstream_client = UpstreamClient(address)
    try:
        largest = max([THINKING_CEILING, *(client.limits.cap.tokens or 0 for client in clients)])
        facts, checkup = await server.examine(upstream_client, settings, model, key, largest, on_progress)
    finally:
        await upstream_client.close()
    full, rate = findings.full_cap(facts, clients), facts.tokens_per_second
    found = findings.find(facts, checkup, clients, settings.deadline)
    return Report(facts, clients, full, round(full / rate, 1) if rate else None, settings.deadline, found)
