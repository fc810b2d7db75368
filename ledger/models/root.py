from django.db import models


class Ledger(models.Model):
    """The root of one run's records. It knows nothing of the run that links to it."""

    # The end of the audit chain, so that a trail whose tail was cut off is noticed.
    audit_count = models.PositiveIntegerField(default=0)
    audit_head = models.CharField(max_length=64, default="")

    class Meta:
        db_table = "runsconsole_ledger"

    def __str__(self) -> str:
        return f"Ledger {self.pk}"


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


CURRENT = models.Q(superseded_at__isnull=True)
