"""One run: find the upstream, start a guard for it, start the command, and wait."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from midthought.guard.carrying import Inherited
from midthought.harnesses import Harness, Route
from midthought.launch.child import Child
from midthought.launch.monitor import WorkspaceMonitor
from midthought.launch.result import EXIT_CODES, RunResult, judge_run
from midthought.launch.totals import RunTotals
from midthought.proxy import serving
from midthought.record import TurnRecord
from midthought.sessions.outcome import RunOutcome
from midthought.settings import Settings

_LOOPS_FOR_ONE_AGENT = 2


class Run:
    """Creating one raises UsageError if the command cannot be guarded."""

    def __init__(
        self,
        harness: Harness,
        settings: Settings,
        *,
        headless: bool,
        max_loops: int | None,
        inherited: Inherited | None = None,
    ) -> None:
        harness.invocation.executable()
        self._route = Route.find(harness, settings.upstream)
        self._settings = msgspec.structs.replace(settings, upstream=self._route.upstream, host="127.0.0.1", port=0)
        self._headless = headless
        self._max_loops = _LOOPS_FOR_ONE_AGENT if max_loops is None and harness.is_one_agent else max_loops
        self._inherited = inherited
        self._child = Child()
        self._stopped_for = ""
        self.totals = RunTotals()

    async def to_end(self, announce: Callable[[str], None]) -> RunResult:
        listeners = [self.totals.add, self._stop_after_loops]
        monitor = WorkspaceMonitor(self._settings, self._route.harness.invocation.cwd, ticks=self._headless)
        if self._settings.stop_on_stall:
            monitor.stalls.listeners.append(lambda stall: self.stop(f"{stall.message}."))

        def on_request(is_turn: bool) -> None:
            self.totals.count_request(is_turn)
            monitor.look_soon()

        harness = self._route.harness
        guard = serving(
            self._settings,
            listeners,
            one_run=True,
            one_agent=harness.is_one_agent,
            on_request=on_request,
            stalls=monitor.stalls,
            environment=harness.environment,
            inherited=self._inherited,
        )
        with tempfile.TemporaryDirectory(prefix="midthought-") as scratch:
            async with guard as url, monitor.watched():
                command = self._route.through(url, Path(scratch))
                if notice := harness.announce(self._route.urls(url)):
                    announce(notice)
                returncode = await self._child.run(command)
        return self._result(returncode, monitor.wrote)

    def stop(self, reason: str) -> None:
        """End a headless command, and the run with code 4. Call it on the event loop."""
        if self._headless and not self._stopped_for:
            self._stopped_for = reason
            self._child.stop()

    def _stop_after_loops(self, _: TurnRecord) -> None:
        if self._max_loops and self.totals.lost_to_loops >= self._max_loops:
            self.stop(f"it reached the limit on turns lost to loops (--max-loops {self._max_loops}).")

    def _result(self, returncode: int, wrote: Callable[[], bool]) -> RunResult:
        if self._stopped_for:
            reason = f"stopped the command: {self._stopped_for}"
            return RunResult(RunOutcome.STOPPED, EXIT_CODES[RunOutcome.STOPPED], reason)
        if returncode < 0 or (self._child.signal and returncode):
            return RunResult(RunOutcome.KILLED, returncode)
        judged = judge_run(self.totals, wrote, self._route.harness.is_one_agent)
        if judged.outcome is RunOutcome.OK:
            return RunResult(RunOutcome.FAILED, returncode) if returncode else judged
        if not self._headless:
            return msgspec.structs.replace(judged, code=returncode)
        reason = f"{judged.reason} The command's own exit code was {returncode}."
        if self._child.signal:  # it caught the signal, and exited as if all were well
            return RunResult(RunOutcome.KILLED, -self._child.signal, reason)
        return msgspec.structs.replace(judged, reason=reason)
