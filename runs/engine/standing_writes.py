"""The writes of a run that stand, and which of them the code has made again in this pass."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, Q

from ledger import paths
from ledger.models import Adoption, Effect
from ledger.models.adoption import CHILD
from ledger.models.effect import EffectQuerySet
from runs.authoring.identity import Recorded

Made = Callable[[Recorded], bool]
"""Whether a record is of the same effect, or the same child workflow, as some call."""


class Record(NamedTuple):
    """A write that happened or may have, and is not undone. The start of a child is one too."""

    key: str
    path: str
    name: str
    item_key: str
    digest: str
    label: str
    source: str
    variant: str
    ledger_id: int
    happened: bool
    left: bool
    """A person has left it standing, so no pass has to reach it."""

    def __str__(self) -> str:
        return paths.title(self.name, self.path, self.item_key)

    @property
    def is_child(self) -> bool:
        return self.source == CHILD


def records_of(effects: EffectQuerySet) -> Iterator[Record]:
    happened = ExpressionWrapper(Q(state=Effect.State.HAPPENED), BooleanField())
    left = ExpressionWrapper(Q(waived=True) | Q(superseded_at__isnull=False), BooleanField())
    return map(Record._make, effects.values_list(*Record._fields[:-2], happened, left))


def record_of(effect: Effect) -> Record:
    fields = (getattr(effect, name) for name in Record._fields[:-2])
    return Record._make([*fields, effect.state == Effect.State.HAPPENED, effect.waived])


def by_call(records: Iterable[Record], scope: str) -> dict[str, list[Record]]:
    """The records within a scope, by the path of that scope's own call: a write or a batch."""
    found: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        end = record.path.find("[", len(scope))
        found[record.path if end < 0 else record.path[:end]].append(record)
    return dict(found)


def by_item(records: Iterable[Record], batch: str) -> dict[str, list[Record]]:
    found: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        found[record.path[: record.path.index("]", len(batch)) + 1]].append(record)
    return dict(found)


class StandingWrites:
    def __init__(
        self, records: Iterable[Record] = (), adoptions: Mapping[str, Adoption] | None = None
    ) -> None:
        self.records = _after_adoptions(records, adoptions) if adoptions else list(records)
        self.excused: set[str] = set()
        """The paths of the items that were skipped, or that a recovery took out of the input."""
        self.calls: dict[str, tuple[str, str, Made]] = {}
        """By path, the digest, label and effect of each write that the code has called for."""
        self.answers: dict[str, tuple[str, str]] = {}
        """By the key of a record, the path and digest of the call that it answered."""
        self.lock = threading.RLock()
        self._unreached = list(self.records)

    def expect_again(self, items: Iterable[str]) -> None:
        """These items are back in the input."""
        with self.lock:
            self.excused.difference_update(items)
            self._unreached = list(self.records)

    def is_due(self, record: Record) -> bool:
        """Whether the code still has to reach it."""
        if record.left or record.key in self.answers:
            return False
        return not self.excused or self.excused.isdisjoint(paths.items_around(record.path))

    def any_due(self, records: list[Record] | None = None) -> bool:
        """Drops from the list what is no longer due, so that asking often stays cheap."""
        records = self._unreached if records is None else records
        with self.lock:
            while records and not self.is_due(records[-1]):
                records.pop()
            return bool(records)

    def has_answered(self, key: str, digest: str) -> bool:
        return key in self.answers and self.answers[key][1] == digest

    def still_makes(self, record: Record, *, exactly: bool) -> bool:
        """Whether the code has called for it, with its very arguments if `exactly`."""
        digests = [self.answers[record.key][1]] if record.key in self.answers else []
        if (call := self.calls.get(record.path)) and call[2](record):
            digests.append(call[0])
        return record.digest in digests if exactly else bool(digests)

    @cached_property
    def places(self) -> set[str]:
        return {paths.place_of(record.path) for record in self.records}

    @cached_property
    def by_digest(self) -> dict[str, list[Record]]:
        return self._index(lambda record: [record.digest])

    @cached_property
    def by_item_key(self) -> dict[str, list[Record]]:
        """Under the escaped key of every item around them."""
        return self._index(lambda record: set(paths.keys_around(record.path)))

    def _index(self, keys_of: Callable[[Record], Iterable[Any]]) -> dict[str, list[Record]]:
        index: defaultdict[str, list[Record]] = defaultdict(list)
        for record in self.records:
            for key in keys_of(record):
                index[key].append(record)
        return dict(index)


def _after_adoptions(records: Iterable[Record], adoptions: Mapping[str, Adoption]) -> list[Record]:
    """An adopted write belongs to its new place. Its own arguments still make it a twin,
    for the effect that sent it and for the one that adopted it."""
    records = list(records)
    own = {record.key: record for record in records}
    moved: dict[str, Adoption] = {}
    for row in sorted(adoptions.values(), key=lambda row: row.pk):
        if not row.undone_at and (row.by or row.key in own):
            moved[row.key] = row
    kept = [record for record in records if record.key not in moved]
    for key, row in moved.items():
        call = (row.path, row.name, row.item_key, row.digest, row.label, row.source, row.variant)
        kept.append(Record(key, *call, row.made_in or 0, happened=True, left=row.waived))
        if (first := own.get(key)) and first.digest != row.digest:
            kept.append(sent := first._replace(path=row.path, left=True))
            taken = sent._replace(label=row.label, source=row.source, variant=row.variant)
            kept += [taken] if taken != sent else []
    return kept
