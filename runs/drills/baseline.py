"""The undisturbed runs, which show where a drill can strike and what it may expect."""

from ledger.common import clock
from ledger.models import Effect
from runs import testing
from runs.drills.inspection import inspect_calls
from runs.drills.people import People
from runs.drills.report import Report
from runs.drills.setup import Setup
from runs.drills.trace import WITHHELD
from runs.drills.trial import MAX_TURNS, MAX_WAITS, Trial
from runs.models import Run
from runs.models.causes import Cause

_HINTS: dict[str, str] = {
    Cause.SIGNAL: " Give the drill that signal.",
    Cause.QUESTION: " Give the drill an answer.",
    Cause.HELD: "",
}


class Baseline:
    def __init__(self, setup: Setup, report: Report) -> None:
        self.setup, self.report, self.people = setup, report, People()
        self.undoes = False
        """Whether each run is rolled back, as the next would otherwise find its work done."""

    def establish(self) -> tuple[Trial, Trial] | None:
        """Two runs that took the same course, as far as such a pair can be had."""
        first = self.undisturbed()
        if not self._is_usable(first, "does_not_finish"):
            return None
        # Undone only once it is needed, so the first run's records must outlive the second.
        keep = self._can_undo(first)
        earlier, later = first, self.undisturbed(beside=keep)
        if later.course != first.course and keep:
            self._roll_back()
            self.undoes = True
            later = self.undisturbed()
            self.report.note("Each run was rolled back, or the next would find its work done.")
        if later.course != first.course or later.measures != first.measures:
            earlier, later = later, self.undisturbed()
        if not self._is_usable(later, "not_repeatable"):
            return None
        missed = {shape for _, shape in first.trace.points.keys() - later.trace.points.keys()}
        if missed:
            self.report.leave_out(
                f"Only the first run got to {', '.join(sorted(missed))}. Give a reset function "
                "that clears the receiver or returns fresh input."
            )
        return earlier, later

    def undisturbed(self, *, beside: bool = False) -> Trial:
        trial = Trial(self.setup, self.people).play(beside=beside)
        inspect_calls(trial, self.report)
        self.tidy()
        return trial

    def tidy(self) -> None:
        if self.undoes:
            self._roll_back()

    def _can_undo(self, trial: Trial) -> bool:
        writes = [each for each in trial.writes if not each.call.path.startswith("~undo/")]
        undoable = [each.effect and each.effect.compensation for each in writes]
        return not self.setup.reset and not trial.stops and bool(undoable) and all(undoable)

    def _roll_back(self) -> None:
        assert self.setup.sandbox
        standing = Effect.objects.standing().happened().filter(can_undo=True)
        with clock.kept():
            for run in list(Run.objects.filter(ledger__in=standing.values("ledger"))):
                if standing.of(run).exists():  # Its parent's rollback may have come first.
                    self.people.act(run, "roll_back")
                    testing.settle(run)

    def _is_usable(self, trial: Trial, kind: str) -> bool:
        report = self.report
        if not self.setup.sandbox and report.has("hidden_write"):
            return False
        if report.has("arguments_differ") and trial.stops:
            return False
        if trial.endless:
            report.find(kind, report.workflow, f"It still goes on after {MAX_WAITS:,} waits.")
            return False
        for (cause, shape), blocker in trial.stops.items():
            if blocker.message == WITHHELD:
                report.leave_out(f"The write {shape}, and all that follows it.")
            elif cause in _HINTS:
                where = f"What follows {shape}, where the run stops"
                report.leave_out(f"{where}: {blocker.message}{_HINTS[cause]}")
            else:
                report.find(kind, shape or report.workflow, blocker.message)
                return False
        if trial.continues and trial.run.turn <= MAX_TURNS:
            report.leave_out(
                f"What follows a child that still continues as new after {MAX_TURNS} turns. "
                "Give an input, or a sandbox, with which it ends sooner."
            )
        elif trial.continues:
            report.note(f"It continues as new. The first {MAX_TURNS} turns were drilled.")
        if trial.closed:
            report.leave_out(f"What follows the run's early end: {trial.run.summary}")
        return True
