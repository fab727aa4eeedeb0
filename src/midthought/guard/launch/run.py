"""One run: find the upstreams, start a guard for them, start the command, wait, and record how it ended."""

import logging
import secrets
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from midthought.archives.journal.report import write_report
from midthought.archives.journal.runs import RunRecord
from midthought.archives.sessions.outcome import RunOutcome
from midthought.base import system
from midthought.base.errors import UsageError
from midthought.base.system import state_folder
from midthought.guard.launch.child import Child
from midthought.guard.launch.keys import KeyCheck
from midthought.guard.launch.monitor import WorkspaceMonitor
from midthought.guard.launch.result import RunResult, judge_run, lost, unguarded
from midthought.guard.launch.stopping import Stopper
from midthought.guard.launch.totals import RunTotals
from midthought.guard.live.carrying import Inherited
from midthought.guard.live.guard import Guard, Owner
from midthought.guard.proxy import listening
from midthought.guard.stall import Workspace, output_files
from midthought.harnesses import Harness, Route
from midthought.settings import Settings

log = logging.getLogger("midthought")

_SIGNALS = {each.value: each.name for each in signal.Signals}


class Run:
    """One command behind a guard of its own. Creating it raises UsageError if the command cannot be guarded."""

    def __init__(
        self,
        harness: Harness,
        settings: Settings,
        *,
        headless: bool,
        max_loops: int | None,
        inherited: Inherited | None = None,
        report: Path | None = None,
    ) -> None:
        call = harness.invocation
        call.executable()
        self._harness = harness
        self._route = route = Route.find(harness, settings.upstream)
        self._keys = KeyCheck(route)
        self._settings = replace(settings, upstream=route.upstream, upstreams=route.upstreams, host="127.0.0.1", port=0)
        self._headless = headless
        self._max_loops = max_loops
        self._inherited = inherited
        self._report = report
        self._child = Child()
        not_work = [state_folder(), *output_files(), *harness.own_paths, *filter(None, [report])]
        # A known harness says where its transcripts go, so any other `.jsonl` is a product.
        self._workspace = Workspace(harness.working_folder, not_work, jsonl_is_work=harness.is_one_agent)
        self._workspace.remember_contents(even_if_large=headless)
        self._left_the_guard = False
        self._roams = call.has(*harness.roaming_options)
        self._began = time.monotonic()
        self._record = RunRecord(
            id=secrets.token_hex(4),
            started=time.time(),
            label=settings.label,
            program=call.program,
            folder=str(call.cwd),
            process=system.process_token(),
        )
        self.totals = RunTotals(may_have_acted=harness.traffic.acts_in_text, offers_no_tools=harness.offers_no_tools)
        if report and (report.is_file() or report.is_dir() or not report.exists()):  # a pipe gets only the result
            write_report(report, self._record)

    async def to_end(self, announce: Callable[[str], None]) -> RunResult:
        owner = Owner(
            id=self._record.id,
            traffic=self._harness.traffic if self._harness.is_one_agent else None,
            sees_workspace=self._workspace.visible and not self._roams,
            headless=self._headless,
            inherited=self._inherited,
        )
        with closing(Guard(self._settings, [self.totals.add], one_run=True, owner=owner)) as guard:
            guard.listeners.append(lambda _: guard.journal.write_run(self._so_far()))
            guard.journal.write_run(self._record)
            try:
                returncode, stopped = await self._run(guard, announce)
            except UsageError:
                self._finish(guard, RunResult(RunOutcome.FAILED, 2, cause="not_started"), changed=None)
                raise
            changed = self._workspace.changed_files()
            # Where the folder is too large to look at, or the work may be outside it, the run's calls tell.
            calls_tell = changed is None or self._roams
            result = stopped or self._result(returncode, bool(changed) or (calls_tell and guard.stalls.saw_a_write))
            self._finish(guard, result, changed)
        return result

    async def _run(self, guard: Guard, announce: Callable[[str], None]) -> tuple[int, RunResult | None]:
        """The command's return code, and the run's result if we stopped it."""
        harness, route = self._harness, self._route
        monitor = WorkspaceMonitor(self._workspace, guard.stalls, ticks=self._headless)
        stopper = None
        if self._headless:
            stopper = Stopper(guard, self._child, self.totals, self._max_loops, harness.is_one_agent)

        def on_request(is_turn: bool) -> None:
            self.totals.count_request(is_turn)
            monitor.look_soon()
            if stopper and is_turn:
                stopper.turn_was_asked_for()

        with tempfile.TemporaryDirectory(prefix="midthought-") as scratch:
            async with (
                listening(guard, on_request, harness.environment, self._keys) as url,
                monitor.watched(),
            ):
                command = route.through(url, Path(scratch))
                for notice in route.notices(url):
                    announce(notice)
                tidy_up = partial(harness.tidy_up, route.urls(url), Path(scratch))
                returncode = await self._child.run(command, scratch, tidy_up)
            self._left_the_guard = harness.left_the_guard(Path(scratch))
            try:
                tidy_up()
            except (OSError, UsageError) as error:
                log.warning("Could not keep what %s saved in its settings: %s", harness.name, error)
        return returncode, stopper.result if stopper else None

    def _result(self, returncode: int, wrote: bool) -> RunResult:
        sent = self._child.signal
        if returncode < 0 or (sent and returncode):
            return RunResult(RunOutcome.KILLED, returncode, cause=_SIGNALS.get(sent or -returncode))
        judged = self._judged(returncode, wrote)
        if judged.outcome is RunOutcome.OK:
            return RunResult(RunOutcome.FAILED, returncode, cause="command") if returncode else judged
        if not self._headless:
            return replace(judged, code=returncode)
        reason = f"{judged.reason} The command's own exit code was {returncode}."
        if sent:  # it caught the signal, and exited as if all were well
            return RunResult(RunOutcome.KILLED, -sent, reason, _SIGNALS.get(sent))
        return replace(judged, reason=reason)

    def _judged(self, returncode: int, wrote: bool) -> RunResult:
        """What the turns show, in the light of what is known of the harness."""
        harness, totals = self._harness, self.totals
        if self._left_the_guard:
            return unguarded("unread", "the last turn went to a server that is not guarded, so it may have been empty.")
        judged = judge_run(totals, wrote, harness.is_one_agent)
        if judged.cause == "no_turn" and totals.last_asked <= totals.last_started:
            if harness.may_need_no_turn:
                return RunResult(RunOutcome.OK, 0)
            if harness.is_one_agent and not self._headless:  # someone opened it and left
                return RunResult(RunOutcome.OK, 0, judged.reason)
        looks_done = judged.outcome is RunOutcome.OK and self._headless and returncode == 0
        if looks_done and totals.last_turn and (why := harness.why_unfinished(totals.last_turn.tools)):
            return lost("unfinished", f"{harness.name} did not finish its job: {why}.")
        return judged

    def _so_far(self) -> RunRecord:
        totals, cut = self.totals, self.totals.lost_thought
        return replace(
            self._record,
            turns=totals.turns,
            rescues=totals.rescues,
            output_tokens=totals.output_tokens,
            seconds=time.monotonic() - self._began,
            resumed_from=totals.resumed_from,
            cut=cut.id if cut and not cut.sealed and self._settings.thoughts else None,
        )

    def _finish(self, guard: Guard, result: RunResult, changed: int | None) -> None:
        record = self._so_far()
        record.outcome, record.cause, record.changed_files = result.outcome, result.cause, changed
        record.exit_code = system.shell_code(result.code)
        if result.outcome is RunOutcome.OK:
            record.cut = None
        guard.journal.write_run(record)
        if self._report:
            try:
                write_report(self._report, record)
            except UsageError as error:  # the exit code must still be the run's
                log.warning("%s", error)
