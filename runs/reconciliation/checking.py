"""Compares writes with what their lookups find, under the engine's rules of evidence."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from django.db.models import Q

from ledger.common import clock
from ledger.common.redaction import hiding
from ledger.models import Effect
from runs.authoring.effects import ABSENT, EffectDefinition
from runs.engine import failures
from runs.engine.calls.effect import lookup
from runs.engine.calls.effect.definitions import Definitions
from runs.engine.executor import play
from runs.models import Run
from runs.models.reconciliation import DIFFERENCES, Verdict
from runs.reconciliation.lookup_thread import LookupThread
from runs.system.process import Process
from runs.telemetry.hooks import observed_lookup

Definition = EffectDefinition[..., Any]
MAX_FAILURES = 20
"""After so many in a row the receiver is taken to be down, and spared the rest."""
MAX_SETTLE = 60
"""A write that is younger than its `settle` is waited for, but no longer than this."""


@dataclass
class Check:
    write: Effect
    run: Run
    definition: Definition | None
    verdict: Verdict | None = None
    """None if the receiver agrees."""
    detail: str = ""
    answer: Literal["found", "absent", ""] = ""

    def conclude(self, verdict: Verdict, detail: str = "") -> None:
        self.verdict, self.detail = verdict, detail


class Checker:
    """Serves one reconciliation. It remembers what the lookups have found, to test them by."""

    def __init__(self) -> None:
        self.wait_until = 0.0
        """Set when the next write is too young for "absent" to mean anything."""
        self._thread = LookupThread()
        self._oldest_found: dict[Definition, Effect] = {}
        self._failures: Counter[str] = Counter()
        self._definitions: dict[int, Definitions] = {}

    def close(self) -> None:
        self._thread.close()

    def check(self, writes: list[Effect], seconds: float) -> list[Check]:
        """As many of the writes, from the first, as there is time for."""
        runs = Run.objects.in_bulk({write.ledger_id for write in writes}, field_name="ledger_id")
        self._definitions = {
            ledger: self._definitions.get(ledger) or Definitions.for_lookups(run, play)
            for ledger, run in runs.items()
        }
        checks: list[Check] = []
        self.wait_until, until = 0.0, time.monotonic() + seconds
        for write in writes:
            if write.ledger_id in runs:  # Or it has just been pruned.
                check = self._first_look(write, runs[write.ledger_id])
                if self.wait_until:
                    break
                checks.append(check)
                if time.monotonic() >= until or Process.stopping:
                    break
        self._judge_absences(checks)
        _discount_changes(checks)
        return checks

    def _first_look(self, write: Effect, run: Run) -> Check:
        undone = lookup.undone_by(write)
        check = Check(write, run, definition := self._definitions[run.ledger_id].of(write, undone))
        if definition is None:
            check.conclude(Verdict.NO_CODE, "The process that checked it lacks this effect.")
        elif definition.lookup is None:
            check.conclude(Verdict.NO_LOOKUP)
        elif self._failures[write.label] >= MAX_FAILURES:
            check.conclude(Verdict.FAILED, f"Not asked, after {MAX_FAILURES} failures in a row.")
        elif _is_in_flight(write, definition):
            check.conclude(Verdict.CHANGING)
        else:
            settled_at = write.at.timestamp() + definition.settle
            left = settled_at - clock.seconds()
            self._ask(check, definition)
            self._failures[write.label] += 1
            if check.verdict != Verdict.FAILED:
                del self._failures[write.label]
            if check.answer == "found":
                self._judge_find(check, definition)
            elif check.answer == "absent" and _happened(write) and left > MAX_SETTLE:
                check.conclude(Verdict.CHANGING, "The receiver may not show it yet.")
            elif check.answer == "absent" and _happened(write) and left > 0:
                self.wait_until = settled_at
        return check

    @hiding()
    def _ask(self, check: Check, definition: Definition) -> None:
        write = check.write

        def invoke(fn: Any) -> Any:
            return self._thread.call(
                lambda: observed_lookup(write, fn, check.run), definition.timeout
            )

        undone = lookup.undone_by(write)
        try:
            if write.result is not None and not definition.wrote(write.result):
                return  # The call said that it did nothing, so there is nothing to find.
            value = lookup.answer_of(definition, write, undone, invoke)
            if value is ABSENT:
                check.answer = "absent"
            elif lookup.is_a_find(value):
                check.answer = "found"
            else:
                check.conclude(Verdict.CANNOT_TELL, f"It {lookup.what_it_returned(value)}")
        except BaseException as error:
            if failures.is_shutdown(error) and isinstance(error, KeyboardInterrupt):
                raise
            check.conclude(Verdict.FAILED, failures.describe(error))
        time.sleep(min(definition.interval, 1))

    def _judge_find(self, check: Check, definition: Definition) -> None:
        write = check.write
        if _happened(write):
            oldest = self._oldest_found.get(definition, write)
            self._oldest_found[definition] = min(write, oldest, key=lambda each: each.at)
        elif _has_standing_twin(write):
            check.conclude(
                Verdict.CANNOT_TELL, "It finds a write, which may be another for the same thing."
            )
        else:
            check.conclude(Verdict.LANDED if write.is_open else Verdict.UNEXPECTED)

    def _judge_absences(self, checks: list[Check]) -> None:
        """Each is believed only if, after it was said, the lookup finds a write that happened."""
        absent = [check for check in checks if check.answer == "absent" and not check.verdict]
        seen = {check.write.key: False for check in absent}
        witnesses: dict[tuple[Definition, bool], list[Effect]] = {}
        for check in sorted(absent, key=lambda each: each.write.at):
            write, definition = check.write, check.definition
            assert definition is not None
            is_old = write.at < clock.after(-definition.lookup_keeps)
            if (definition, is_old) not in witnesses:
                witnesses[definition, is_old] = _witnesses(write, definition, is_old=is_old)
            oldest = self._oldest_found.get(definition)
            found = [c.write for c in checks if c.definition is definition and c.answer == "found"]
            known = [
                *filter(None, [oldest]),
                *filter(_happened, found),
                *witnesses[definition, is_old],
            ]
            known = [each for each in known if not is_old or each.at <= write.at]
            if self._finds_any(check, known, seen) or not (known or is_old or _happened(write)):
                _believe_absence(check)
            elif is_old:
                check.conclude(
                    Verdict.TOO_OLD,
                    "It is not found, but it is older than the effect's lookup_keeps, and no "
                    "write as old is found either.",
                )
            else:
                check.conclude(
                    Verdict.BLIND,
                    "It is not found, but neither is any write of this effect that happened. "
                    "Either the lookup looks in the wrong place, or all of them are gone.",
                )

    def _finds_any(self, check: Check, known: Iterable[Effect], seen: dict[str, bool]) -> bool:
        assert check.definition is not None
        tries = 2 * lookup.WITNESSES
        for write in known:
            if write.key not in seen and tries:
                self._ask(test := Check(write, check.run, check.definition), check.definition)
                seen[write.key], tries = test.answer == "found", tries - 1
            if seen.get(write.key):
                return True
        return False


def _happened(write: Effect) -> bool:
    return write.state == Effect.State.HAPPENED


def _is_in_flight(write: Effect, definition: Definition) -> bool:
    in_time = clock.seconds() < write.at.timestamp() + definition.timeout
    return write.state == Effect.State.ATTEMPTED and in_time


def _witnesses(write: Effect, definition: Definition, *, is_old: bool) -> list[Effect]:
    """The latest writes that happened or, for an old one, the latest of those before it."""
    if is_old:
        return lookup.witnesses(write, definition, Q(pk__lt=write.pk, at__lte=write.at))
    return lookup.witnesses(write, definition, Q(at__gte=clock.after(-definition.lookup_keeps)))


def _believe_absence(check: Check) -> None:
    write = check.write
    if write.is_open:
        check.conclude(
            Verdict.IN_DOUBT, "The lookup does not find it. Settle it on the run's page."
        )
    elif _happened(write):
        by = lookup.confirmed_by(write)
        by_hand = f"{by} confirmed it, so it may have been made by hand, without its key."
        check.conclude(Verdict.MISSING, by_hand if by else "")


def _has_standing_twin(write: Effect) -> bool:
    """A lookup that goes by an invoice's number would find the retry that followed a refusal."""
    twins = Effect.objects.happened().filter(label=write.label).exclude(key=write.key)
    if twins.of(write).filter(item_key=write.item_key, path=write.path).exists():
        return True
    return not write.is_open and twins.filter(arguments=write.arguments).exists()


def _discount_changes(checks: list[Check]) -> None:
    """Runs go on meanwhile. What was said of a write that has changed since proves nothing."""
    differing = [check for check in checks if check.verdict in DIFFERENCES]
    if not differing:
        return
    # Undos are read first, so that one which ends between the two queries shows in the second.
    missing = [check.write for check in differing if check.verdict == Verdict.MISSING]
    undos = Effect.objects.of_any({write.ledger_id for write in missing}).open()
    undoing = set(undos.undos().values_list("undoes", flat=True))
    rows = Effect.objects.with_ids([check.write.pk for check in differing])
    now = {pk: rest for pk, *rest in rows.values_list("pk", "state", "undone_at")}
    for check in differing:
        write = check.write
        if now.get(write.pk) != [write.state, None] or write.key in undoing:
            check.conclude(Verdict.CHANGING)
