"""Prometheus metrics. Every label comes from a fixed set, so no client can grow them."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from midthought.core.record import Outcome, TurnRecord
from midthought.core.verdict import NEAR_MISS, Verdict

_LATENCY_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.05, 0.25, 1, 5)


class Metrics:
    def __init__(self, journal_failures: Callable[[], int]) -> None:
        self._registry = CollectorRegistry()
        self._turns = self._counter("turns", "Turns, by first verdict and by outcome.", "verdict", "outcome")
        self._recoveries = self._counter("recoveries", "Follow-up requests, by step.", "step")
        self._tokens = self._counter("output_tokens", "Tokens generated, over all attempts.")
        self._kept = self._counter("kept_tokens", "Tokens carried past a cut, and so not generated again.")
        self._wasted = self._counter("wasted_tokens", "Tokens generated that the client was not left with.")
        self._near_misses = self._counter("near_misses", "Healthy replies that used 80% or more of their cap.")
        self._unguarded = self._counter("unguarded_requests", "Requests that were only relayed.", "reason")
        self._bad_frames = self._counter("bad_frames", "Upstream events that did not parse.")
        self.stalls = self._counter("stalls", "Stall alarms.")
        self.open_turns = Gauge("midthought_open_turns", "Turns in progress.", registry=self._registry)
        self.added_latency = Histogram(
            "midthought_added_latency_seconds",
            "From a request's last byte to the start of its first attempt.",
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )
        failures = Gauge("midthought_journal_failures", "Failed writes to the journal.", registry=self._registry)
        failures.set_function(journal_failures)
        for outcome in (Outcome.GAVE_UP, Outcome.EMPTY):  # an alert on an increase needs a zero to start from
            for verdict in Verdict:
                self._turns.labels(verdict, outcome)

    def count_turn(self, record: TurnRecord) -> None:
        self._turns.labels(record.verdict, record.outcome).inc()
        self._tokens.inc(record.billed_tokens)
        if record.troubled:
            self._kept.inc(record.kept_tokens)
            self._wasted.inc(max(record.billed_tokens - record.delivered_tokens, 0))
        for attempt in record.attempts:
            if attempt.step and attempt.step.asks_again:
                self._recoveries.labels(attempt.step).inc()
            elif (
                attempt.verdict is Verdict.ANSWERED and attempt.cap and attempt.output_tokens >= NEAR_MISS * attempt.cap
            ):
                self._near_misses.inc()
        if record.stayed_out:
            self.count_unguarded(record.stayed_out)
        if record.bad_frames:
            self._bad_frames.inc(record.bad_frames)

    def count_unguarded(self, reason: str) -> None:
        self._unguarded.labels(reason).inc()

    def page(self) -> web.Response:
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"midthought_{name}", about, labels, registry=self._registry)
