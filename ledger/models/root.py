from typing import Self

from django.db import models

from ledger import seals
from ledger.models.querysets import EntryQuerySet


class Trail(models.Model):
    """The end of a chain of audit events, so that one that was cut off or rewritten is noticed."""

    audit_count = models.PositiveIntegerField(default=0)
    audit_head = models.CharField(max_length=64, default="")
    audit_seal = models.TextField(default="")

    class Meta:
        abstract = True

    @property
    def trail_name(self) -> str:
        """Part of the seal, so that no seal fits another trail."""
        return f"{self._meta.model_name} {self.pk}"

    def seal(self) -> None:
        """Vouch for the trail as it stands."""
        self.audit_seal = seals.make(self.trail_name, self.audit_count, self.audit_head)

    def extend(self, head: str) -> None:
        """Move the end to a new event with this hash."""
        end = self.trail_name, self.audit_count, self.audit_head
        self.audit_seal = seals.renew(self.audit_seal, *end, head)
        self.audit_count, self.audit_head = self.audit_count + 1, head


class LedgerQuerySet(EntryQuerySet["Ledger"]):
    def with_id(self, pk: models.OuterRef) -> Self:
        return self.filter(pk=pk)


class Ledger(Trail):
    """The root of one run's records. It knows nothing of the run that links to it."""

    objects = LedgerQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_ledger"

    def __str__(self) -> str:
        return f"Ledger {self.pk}"

    @property
    def ledger_id(self) -> int:
        return self.pk


class Entry(models.Model):
    """A row of a ledger.

    The foreign key has no index, as every table has one that starts with it, and no constraint,
    whose check would add a query to each step: rows are only written under the run's lock.
    """

    ledger = models.ForeignKey(Ledger, models.CASCADE, db_constraint=False, db_index=False)

    class Meta:
        abstract = True


class Call(Entry):
    """What is kept of any call that a workflow made."""

    scope = models.TextField(default="", help_text="The path of the item; empty for the run.")
    path = models.TextField(help_text="Finds the call again on resume.")
    name = models.TextField()
    item_key = models.TextField(default="")
    seq = models.BigIntegerField(help_text="Orders the calls of one ledger.")
    digest = models.CharField(max_length=32, help_text="Of the arguments.")
    at = models.DateTimeField()
    superseded_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.name} ({self.item_key})" if self.item_key else self.name
