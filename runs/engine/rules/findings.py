"""The calls that the rules examine, and what they find out about each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ledger import paths
from ledger.common.text import clean
from ledger.models import Blocker
from ledger.models.details import CallDetail, Fit
from runs.engine.standing_writes import Made, Record

if TYPE_CHECKING:
    from runs.engine.call import Call

MAX_LISTED = 10_000
"""One stop covers this many calls or writes. Any more stop the run again afterwards."""


@dataclass(slots=True)
class WriteCall:
    """A call that writes: an effect, or the start of a child."""

    call: Call
    label: str
    source: str
    variant: str
    made: Made
    changes_from: Callable[[Record], list[dict[str, str]]] = lambda _: []
    """How its arguments differ from those of a record."""

    def detail(self, twin: tuple[Record, Fit] | None = None, **more: Any) -> CallDetail:
        found = detail_of(self.call)
        found.update({"label": self.label, "source": self.source, "variant": self.variant})
        if twin:
            record, fit = twin
            where = record.ledger_id
            found["twin"] = {"key": record.key, "ledger": where, "name": str(record), "fit": fit}
            if (run := self.call.execution.run).family:
                found["twin"]["as_of"] = run.changed_at.timestamp()
        found.update(more)  # type: ignore[typeddict-item]
        return found


@dataclass(slots=True)
class Withheld:
    """A write that was not sent, because of the recorded ones in `ahead_of`."""

    write: WriteCall
    ahead_of: list[list[Record]]
    twins: list[Record]
    pair: tuple[Record, Fit] | None


@dataclass(slots=True)
class Unrecorded:
    """A call that a dry pass met, and that no record answers."""

    call: Call
    write: WriteCall | None = None
    ahead_of: Sequence[Record] = ()
    blocker: Blocker | None = None


def detail_of(call: Call) -> CallDetail:
    scope = call.scope
    name = clean(call.name)
    return CallDetail(
        scope=scope.path, path=call.path, name=name, item_key=scope.key, digest=call.digest
    )


def title_of(call: CallDetail) -> str:
    return paths.title(call["name"], call["path"], call["item_key"])
