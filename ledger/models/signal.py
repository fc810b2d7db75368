from collections.abc import Iterable
from typing import Self
from uuid import UUID

from django.db import models

from ledger.models.querysets import EntryQuerySet
from ledger.models.root import Entry


class SignalQuerySet(EntryQuerySet["Signal"]):
    def untaken(self) -> Self:
        return self.filter(taken_at=None)


class Signal(Entry):
    """A message from outside, kept until a `wait_for` of its name takes it."""

    name = models.TextField()
    data = models.TextField()
    at = models.DateTimeField()
    taken_at = models.DateTimeField(null=True)
    id_digest = models.CharField(max_length=64, default="", help_text="Of its sender's id.")

    objects = SignalQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_signal"
        indexes = (models.Index(fields=["ledger", "name"], name="rc_signal_name"),)

    def __str__(self) -> str:
        return self.name


class SignalIdQuerySet(models.QuerySet["SignalId"]):
    def sent_to(self, origins: Iterable[UUID]) -> Self:
        return self.filter(origin__in=origins)


class SignalId(models.Model):
    """An id that a sender gave a signal. It belongs to all the restarts and turns of a run."""

    origin = models.UUIDField(help_text="The lineage of the first of those runs.")
    digest = models.CharField(max_length=64)

    objects = SignalIdQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_signal_id"
        constraints = (
            models.UniqueConstraint(fields=["origin", "digest"], name="rc_signal_id_once"),
        )

    def __str__(self) -> str:
        return self.digest
