"""What the `runs_console` fixture gives a test: the real engine, with no worker and no waiting."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from approvals.models import Approval
from ledger.errors import Refused
from runs import starting, testing
from runs.authoring.workflows import Workflow
from runs.drills import runner
from runs.drills.people import People
from runs.drills.report import Report
from runs.handoff import Handoff, handoff
from runs.lifecycle import signals, turns
from runs.models import Run
from runs.recovery import decisions
from runs.serialization import tagged


class Harness:
    """Each method works until the run ends or waits, and returns the run as it then is.

    For a run that has continued as a new one, that is its current turn.
    """

    def __init__(self) -> None:
        self.people = People()

    def start(
        self, workflow: Workflow[Any] | str, given: Mapping[str, Any] | None = None, **options: Any
    ) -> Run:
        return _settled(starting.start(workflow, given, **options))

    def skip_time(self, run: Run, span: float | timedelta) -> Run:
        testing.skip_time(span.total_seconds() if isinstance(span, timedelta) else span)
        return _settled(run)

    def signal(self, run: Run, name: str, data: Any = None, *, id: object = None) -> Run:  # noqa: A002
        signals.send_signal(run.pk, name, data, signal_id=id)
        return _settled(run)

    def answer(self, run: Run, value: Any, *, item: str = "") -> Run:
        self.people.answer(_current(run), value, item=item)
        return _settled(run)

    def approve(self, run: Run, *, item: str = "") -> Run:
        return self._decide(run, item, decisions.approve, "")

    def reject(self, run: Run, reason: str, *, item: str = "") -> Run:
        return self._decide(run, item, decisions.reject, reason)

    def send_back(self, run: Run, direction: str, *, item: str = "") -> Run:
        return self._decide(run, item, decisions.send_back, direction)

    def recover(self, run: Run, action: str, **request: Any) -> Run:
        self.people.act(_current(run), action, **request)
        return _settled(run)

    def result(self, run: Run) -> Any:
        """What the workflow returned."""
        run = _current(run)
        if not run.result:
            raise Refused(f"The run has no result: it is {run.state}. {run.summary}")
        return tagged.loads(run.result)

    def show(self, run: Run) -> Handoff:
        """The hand-off, with `published` and `progress`."""
        return handoff(_current(run))

    def drill(
        self, workflow: Workflow[Any] | str, given: Mapping[str, Any] | None = None, **options: Any
    ) -> Report:
        return runner.drill(workflow, given, **options)

    def _decide(self, run: Run, item: str, decide: Any, note: str) -> Run:
        """Every open request of the run and its descendants, or that of one item."""
        family = generation = [_current(run)]
        while generation := list(Run.objects.filter(parent__in=generation)):
            family = family + generation
        ledgers = [each.ledger_id for each in family]
        pending = Approval.objects.of_any(ledgers).pending()
        found = list(pending.filter(item_key=item) if item else pending)
        if not found:
            raise Refused(f"Nothing waits for a reviewer{f' in the item {item}' if item else ''}.")
        for approval in found:
            decide(approval.pk, self.people.reviewer, note)
        return _settled(run)


def _current(run: Run) -> Run:
    return turns.current(Run.objects.get(pk=run.pk))


def _settled(run: Run) -> Run:
    return turns.current(testing.settle(run))
