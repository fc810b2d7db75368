"""Holds a disturbed run against an undisturbed one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from runs.drills.faults import Fault
from runs.drills.inspection import OWN_CODE, inspect_calls
from runs.drills.report import Report
from runs.drills.trace import WITHHELD
from runs.drills.trial import Trial
from runs.models.causes import MISFITS, UNKNOWN, Cause
from runs.serialization.plain import readable, shown

Outcome = Literal["held", "failed", "untried"]

# Where stopping for a person is the right answer to the fault.
_SAFE_STOPS = {
    "request lost": (Cause.UNAVAILABLE,),
    "after_intent": (Cause.UNAVAILABLE,),
    "late": (Cause.DRIFT, Cause.CREDENTIAL),
    "expired": (Cause.APPROVAL_EXPIRED,),
    "drift": (Cause.DRIFT,),
}


@dataclass
class Judge:
    report: Report
    reference: Trial
    steady: set[str]
    """What undisturbed runs agree on: "result", and the observer's measures."""
    undisturbed: Callable[[], Trial]
    confirmed: set[str] = field(default_factory=set)

    def judge(self, trial: Trial, fault: Fault) -> Outcome:
        if inspect_calls(trial, self.report):
            return "failed"
        if not trial.trace.struck or trial.trace.drift == "impossible":
            why = (
                "no changed value fits its type"
                if trial.trace.struck
                else "the trial never got there"
            )
            self.report.leave_out(f"Could not stage {fault.story}: {why}.")
            return "untried"
        if fault.how == "reshaped":
            return self._reshaped(trial)
        verdict = self._lookups(trial) or self._unchecked(trial, fault)
        if fault.how == "cancelled" or trial.trace.caught - self.reference.trace.caught:
            return verdict or self._other_course(trial, fault)
        verdict = verdict or self._surplus(trial, fault) or self._stops(trial, fault)
        return verdict or self._ending(trial, fault) or "held"

    def _fail(self, kind: str, where: str, what: str) -> Outcome:
        self.report.find(kind, where, what)
        return "failed"

    def _other_course(self, trial: Trial, fault: Fault) -> Outcome:
        """A cancel or a caught failure leads elsewhere, but must cause no repeat or new stop."""
        for record in trial.trace.records.values():
            if len(record.landed) > 1:
                return self._fail("written_twice", record.where, f"After {fault.story}.")
        if fault.how != "cancelled":
            self.report.note(f"After {fault.story}, the workflow caught the failure.")
        elif trial.endless:
            return self._fail("does_not_recover", fault.shape, "After a cancel, it never ended.")
        return self._stops(trial, fault) or "held"

    def _reshaped(self, trial: Trial) -> Outcome:
        victim = trial.trace.victim
        assert victim is not None
        if len(victim.landed) > 1:
            return self._fail("written_twice", victim.where, "An odd reply had it sent again.")
        usual = {each.call.digest for each in self.reference.trace.records.values()}
        for write in trial.trace.writes_since_fault:
            made_up = "_v2" in write.call.arguments or '{"data": ' in write.call.arguments
            if write.call.digest not in usual and (made_up or "null" in write.call.arguments):
                self.report.note(
                    f"If {victim.shape} answers in another shape, {write.shape} goes ahead with "
                    "other arguments. A return annotation on its function would stop the run."
                )
        return "held"

    def _lookups(self, trial: Trial) -> Outcome | None:
        for record in trial.trace.records.values():
            if record.lied == "found" and trial.setup.reset:
                what = "It was never sent, but its lookup returned a result. So the write is lost."
                return self._fail("false_found", record.where, what)
            if record.lied == "found":
                self.report.leave_out(
                    f"The lookup of {record.shape} found a write that this run had not sent. It "
                    "may be an earlier trial's: give a reset function that clears the receiver."
                )
                return "untried"
        return None

    def _unchecked(self, trial: Trial, fault: Fault) -> Outcome | None:
        trace, victim = trial.trace, trial.trace.victim
        if victim and fault.how == "expired" and victim.landed:
            return self._fail("unchecked", victim.where, "It was sent though nobody approved it.")
        if victim and fault.how == "drift":
            if not trace.drift and trace.writes_since_fault:
                return self._fail("unchecked", victim.where, "A resume did not probe it again.")
            stopped = any(cause == Cause.DRIFT for cause, _ in trial.stops)
            if trace.drift and not stopped and len(victim.arguments) == 1:
                self.report.note(f"The tolerance of {victim.shape} let a large change pass.")
        return None

    def _surplus(self, trial: Trial, fault: Fault) -> Outcome | None:
        """The receiver got more than from an undisturbed run."""
        for name in sorted(self.steady & {"count", "amount"}):
            usual, now = self.reference.measures[name], trial.measures[name]
            if abs(now) > abs(usual) and self._is_steady(name):
                what = f"After {fault.story}, the receiver gained {now:g} instead of {usual:g}."
                return self._blame(trial, what)
        return None

    def _blame(self, trial: Trial, what: str) -> Outcome:
        records = trial.trace.records.values()
        if twice := [each for each in records if len(each.landed) > 1]:
            return self._fail("written_twice", twice[0].where, what)
        again = [each for each in records if len(each.sightings) > 1]
        victim = trial.trace.victim
        if victim and victim.call.kind == "step" and any(each is victim for each in again):
            if not self.report.has("hidden_write", OWN_CODE):
                self.report.find("hidden_write", victim.where, f"{what} The step was done twice.")
        elif not self.report.has("hidden_write"):
            self.report.find("hidden_write", again[0].where if again else OWN_CODE, what)
        return "failed"

    def _stops(self, trial: Trial, fault: Fault) -> Outcome | None:
        outcome: Outcome | None = None
        for stop in sorted(trial.stops.keys() - self.reference.stops.keys()):
            (cause, shape), blocker, record = stop, trial.stops[stop], trial.records_at[stop]
            where, effect = (record.where, record.effect) if record else (shape, None)
            where = OWN_CODE if shape in ("", "~self") else where
            what = f"After {fault.story}, the run stopped: {blocker.message}"
            if cause in _SAFE_STOPS.get(fault.how, ()) or blocker.message == WITHHELD:
                outcome = "held"
            elif cause in UNKNOWN and effect and not effect.lookup:
                if not (effect.no_lookup or effect.idempotent_for):
                    return "failed"
                outcome = "held"
            elif cause in UNKNOWN:
                return self._fail("lookup_cannot_tell", where, what)
            else:
                kind = "arguments_differ" if cause in MISFITS else "does_not_recover"
                return self._fail(kind, where, what)
        return outcome

    def _ending(self, trial: Trial, fault: Fault) -> Outcome | None:
        reference, victim = self.reference, trial.trace.victim
        where = victim.where if victim else fault.shape
        if trial.closed and trial.overdue:
            self.report.note("In some trials the run's deadline passed, and ended it.")
            return "held"
        if trial.endless or trial.closed != reference.closed:
            what = f"After {fault.story}, the run is {trial.run.state}. {trial.run.summary}"
            return self._fail("does_not_recover", where, what)
        for name in sorted(self.steady):
            usual, now = measure(reference, name), measure(trial, name)
            if now != usual and self._is_steady(name):
                if name == "content":  # Not shown: the observer's view knows no marked fields.
                    what = f"After {fault.story}, the receiver gained other records than usual."
                    return self._fail("different_outcome", where, what)
                thing = "the result" if name == "result" else "the receiver's gain"
                what = f"After {fault.story}, {thing} was {shown(now, 300)}"
                return self._fail("different_outcome", where, f"{what}, not {shown(usual, 300)}.")
        return None

    def _is_steady(self, name: str) -> bool:
        """Two runs may have agreed by chance, or within one second. So ask a few more."""
        if name not in self.confirmed:
            self.confirmed.add(name)
            usual = measure(self.reference, name)
            if any(measure(self.undisturbed(), name) != usual for _ in range(4)):
                self.steady.discard(name)
        return name in self.steady


def measure(trial: Trial, name: str) -> object:
    return readable(trial.run.result or None) if name == "result" else trial.measures[name]
