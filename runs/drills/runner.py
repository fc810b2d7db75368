"""A whole drill: undisturbed runs first, then one trial for each fault."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from runs.authoring.workflows import Workflow
from runs.drills import scratch
from runs.drills.baseline import Baseline
from runs.drills.compare import Judge, measure
from runs.drills.faults import Fault, faults_at, sampled
from runs.drills.report import Report
from runs.drills.setup import Setup
from runs.drills.trace import Record
from runs.drills.trial import Trial
from runs.registry import catalog, inputs

Progress = Callable[[int, int], None]
NO_SANDBOX = (
    "No effect, lookup or undo was called: that takes --sandbox (sandbox=True), "
    "your word that they reach nothing real."
)


def drill(
    workflow: Workflow[Any] | str,
    given: Mapping[str, Any] | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Drill a workflow in this process, which must be no worker. `Setup` has the options."""
    catalog.load()
    found = catalog.find(workflow) if isinstance(workflow, str) else workflow
    setup = Setup(found, given or {}, **options)
    if not setup.reset:
        inputs.check(found, setup.given)
    report = Report(found.name, setup.sandbox, bool(setup.observer), setup.sample, setup.seed)
    began = time.monotonic()
    with scratch.quiet_engine() as folder, scratch.scratch_database(folder):
        _Drill(setup, report, progress).run()
    report.seconds = round(time.monotonic() - began, 1)
    return report


def _is_undone_by_a_cancel(record: Record | None) -> bool:
    """A saga's undos never run in an undisturbed run, so only a cancel shows that they work."""
    return record is not None and record.in_saga and not record.call.path.startswith("~undo/")


class _Drill:
    def __init__(self, setup: Setup, report: Report, progress: Progress | None) -> None:
        self.setup, self.report, self.progress = setup, report, progress
        self.baseline = Baseline(setup, report)

    def run(self) -> None:
        report, began = self.report, time.monotonic()
        pair = self.baseline.establish()
        if pair is None:
            report.leave_out("Every fault, as there is no undisturbed run to compare with.")
            for tally in report.drills.values():
                tally.untried += 1
            return
        earlier, reference = pair
        names = {"result", *reference.measures}
        steady = {name for name in names if measure(earlier, name) == measure(reference, name)}
        judge = Judge(report, reference, steady, self.baseline.undisturbed)
        cut_short = bool(report.not_tried)
        self._try(judge, self._plan(reference))
        if not report.has("arguments_differ") and not self._must_stop():
            time.sleep(max(began + 1 - time.monotonic(), 0))
            self._try(judge, self._slow_resumes(earlier, self.baseline.undisturbed()))
        self._say_limits(judge, cut_short=cut_short)

    def _plan(self, reference: Trial) -> list[Fault]:
        records = {each.shape: each for each in reference.trace.records.values()}
        planned = []
        for (moment, shape), calls in reference.trace.points.items():
            call = records[shape].call if shape in records else None
            held = [each for each in call.scope.held if each.call is call] if call else []
            trusted = (held[0].max_age or 0) if held else 0
            chosen = sampled(len(calls), self.setup.sample, self.setup.seed, moment, shape)
            for name, how in faults_at(moment, shape, call.kind if call else ""):
                self.report.drills[name].points += len(calls)
                planned += [Fault(name, how, moment, shape, n, trusted) for n in chosen]
            if moment in ("after_send", "before_commit") and _is_undone_by_a_cancel(
                records.get(shape)
            ):
                self.report.drills["interruption"].points += len(calls)
                planned += [Fault("interruption", "cancelled", moment, shape, n) for n in chosen]
            if len(chosen) < len(calls):
                self.report.note(f"{shape}: {len(chosen)} of {len(calls):,} were sampled.")
        return planned

    def _slow_resumes(self, earlier: Trial, later: Trial) -> list[Fault]:
        """A resume takes milliseconds, which would hide an argument made of the time of day.

        Such an argument differs between runs too. A crash after the last of them in each scope
        has the resume pass them all.
        """
        digests = defaultdict(set)
        for record in earlier.trace.records.values():
            digests[record.shape].add(record.call.digest)
        last = {}
        for record in later.trace.records.values():
            if record.call.digest not in digests[record.shape] and record.call.kind != "artifact":
                for moment in ("before_checkpoint", "before_intent"):
                    if (moment, record.shape) in later.trace.points:
                        fault = Fault("interruption", "slow resume", moment, record.shape)
                        last[record.shape.rpartition("/")[0]] = fault
        return list(last.values())

    def _try(self, judge: Judge, faults: list[Fault]) -> None:
        for number, fault in enumerate(faults, 1):
            tally = self.report.drills[fault.drill]
            if self._must_stop():
                self.report.leave_out("The other trials, as each would repeat the hidden write.")
                tally.untried += 1
                continue
            trial = Trial(self.setup, self.baseline.people, fault)
            trial.play(lambda where: not self.report.has("false_absent", where))
            self.baseline.tidy()
            outcome = judge.judge(trial, fault)
            tally.trials += outcome != "untried"
            tally.untried += outcome == "untried"
            tally.failed += outcome == "failed"
            if self.progress:
                self.progress(number, len(faults))

    def _must_stop(self) -> bool:
        return not self.setup.sandbox and self.report.has("hidden_write")

    def _say_limits(self, judge: Judge, *, cut_short: bool) -> None:
        report, records = self.report, judge.reference.trace.records.values()
        if cut_short:
            for tally in report.drills.values():
                tally.untried += 1
        if not self.setup.sandbox and any(each.effect for each in records):
            report.not_tried.insert(0, NO_SANDBOX)
        if not any(tally.points for tally in report.drills.values()):
            report.leave_out("Every fault, as the run makes no call with this input.")
        if "result" not in judge.steady:
            report.note("The result differs between undisturbed runs, so it was not compared.")
        if not self.setup.observer:
            report.note("There was no observer, so nothing was counted at the receiver.")
        elif not judge.steady & {"count", "amount"}:
            report.leave_out("The observer's view: it differs even between undisturbed runs.")
        elif judge.reference.writes and not any(judge.reference.measures.values()):
            report.leave_out("The observer's view: it shows none of an undisturbed run's writes.")
