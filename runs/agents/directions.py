"""New directions for a run's agents.

A direction is a signal that is never taken. Each model call reads those that it has not seen and
records them with its response, so one that fails and is retried misses none, and a replay of the
record reads nothing.
"""

from typing import Any, TypedDict
from uuid import UUID

from approvals import roles
from approvals.models import Role
from ledger import audit
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Invalid, Refused
from ledger.models import Assumption, Signal
from ledger.models.assumption import AssumptionQuerySet
from runs.agents.names import TOOLS
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.serialization.codec import UNTYPED
from runs.serialization.plain import readable, shown

SIGNAL = "Direction for the agent"
MAX_LENGTH = 4000
_DOUBLE_CLICK_SECONDS = 60


class Direction(TypedDict):
    id: int
    text: str
    by: str


def direct(run_id: UUID | str, text: str, user: Any) -> None:
    """Tell the run's agents something, which they read at their next model call.

    The same words from the same person, straight after, are a double click and are kept once.
    """
    text = text.replace("\r\n", "\n").strip()
    if not text:
        raise Invalid("Say what the agent should do.")
    if len(text) > MAX_LENGTH:
        raise Invalid(f"A direction has at most {MAX_LENGTH:,} characters, not {len(text):,}.")
    text = clean(text, MAX_LENGTH)
    with locked(run_id) as run:
        roles.require(user, Role.OPERATOR, run.workflow, "direct an agent")
        if run.ended_at:
            raise Refused(f"The run has ended ({run.state}), so no agent would read a direction.")
        if not agents_of(run).exists():
            raise Refused("No agent has started in this run.")
        data = UNTYPED.dumps({"text": text, "by": audit.name_of(user)})
        latest = Signal.objects.of(run).filter(name=SIGNAL).order_by("-pk").first()
        if latest and latest.data == data and latest.at > clock.after(-_DOUBLE_CLICK_SECONDS):
            return
        Signal.objects.create(ledger=run.ledger, name=SIGNAL, data=data, at=clock.now())
        audit.record(run.ledger, user, "direction", "Gave the agent a new direction.", reason=text)


def agents_of(run: Run) -> AssumptionQuerySet:
    """A row for each agent that has started. A run has far fewer assumptions than checkpoints."""
    rows = Assumption.objects.of(run).current().filter(name__startswith=TOOLS)
    return rows.exclude(name__contains="(").exclude(name__contains="#")


def since(run_id: UUID | str, seen: int = 0) -> list[Direction]:
    """The directions after the one with this id, oldest first."""
    ledger = Run.objects.filter(pk=run_id).values("ledger_id")
    rows = Signal.objects.of_any(ledger).filter(name=SIGNAL, pk__gt=seen).order_by("pk")
    return [_direction(pk, readable(data)) for pk, data in rows.values_list("pk", "data")]


def _direction(pk: int, data: Any) -> Direction:
    # Sent as an ordinary signal, it can hold anything.
    fields = data if isinstance(data, dict) and "text" in data else {"text": data}
    return Direction(id=pk, text=shown(fields["text"], MAX_LENGTH), by=str(fields.get("by", "")))
