from typing import Self

from django.db import models

from ledger.models.querysets import EntryQuerySet
from ledger.models.root import Entry

LEFT_OUT = "~left-out"
"""The path of the batch that holds what `run.skip` left out."""


class BatchQuerySet(EntryQuerySet["Batch"]):
    def without_left_out(self) -> Self:
        return self.exclude(path=LEFT_OUT)

    def totals(self) -> dict[str, int]:
        """How many of their items are in each counted state."""
        found = self.aggregate(**{f"all_{s}": models.Sum(s, default=0) for s in Item.COUNTED})
        return {state: found[f"all_{state}"] for state in Item.COUNTED}

    def recount(self) -> None:
        for batch in self:
            items = Item.objects.of(batch).filter(batch=batch.path)
            counts = dict(items.values_list("state").annotate(models.Count("pk")))
            vars(batch).update({state: counts.get(state, 0) for state in Item.COUNTED})
            batch.save(update_fields=Item.COUNTED)


class Batch(Entry):
    """One `each`, with counters so that no page has to count its items."""

    scope = models.TextField(default="")
    path = models.TextField()
    name = models.TextField()
    epoch = models.PositiveIntegerField(default=0, help_text="Of the run, when it last had items.")
    source = models.CharField(
        max_length=16, default="", db_default="", help_text="Of the code that last listed them."
    )
    pending = models.IntegerField(default=0)
    completed = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    replays = models.BooleanField(
        default=False, help_text="Its items may have changed values of the code around them."
    )
    of_branches = models.BooleanField(
        default=False, db_default=False, help_text="A gather: no measure of a run's progress."
    )

    undone = False
    """For pages, which set it: a saga has undone its writes."""

    objects = BatchQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_batch"
        verbose_name_plural = "batches"
        constraints = (models.UniqueConstraint(fields=["ledger", "path"], name="rc_batch_once"),)

    def __str__(self) -> str:
        return self.name

    @property
    def total(self) -> int:
        return self.pending + self.completed + self.skipped + self.failed


class ItemQuerySet(EntryQuerySet["Item"]):
    def unfinished(self) -> Self:
        return self.in_state(*Item.UNFINISHED)

    def finished(self) -> Self:
        return self.in_state(*Item.FINISHED)

    def in_input(self) -> Self:
        return self.exclude(state=Item.State.REMOVED)

    def reopen(self) -> int:
        """The caller recounts their batches."""
        return self.update(state=Item.State.PENDING, reason="")


class Item(Entry):
    """One unit of a batch. Rows are made in input order."""

    class State(models.TextChoices):
        PENDING = "pending"
        COMPLETED = "completed"
        SKIPPED = "skipped"
        FAILED = "failed"
        REMOVED = "removed", "No longer in the input"

    COUNTED = ("completed", "skipped", "failed", "pending")
    UNFINISHED = (State.PENDING, State.FAILED)
    FINISHED = (State.COMPLETED, State.SKIPPED)

    batch = models.TextField(help_text="The path of its batch.")
    path = models.TextField()
    key = models.TextField()
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    digest = models.CharField(max_length=32, default="")
    result = models.TextField(default="")
    reason = models.TextField(default="", help_text="Why it was skipped or has failed.")
    skipped_by = models.TextField(default="", help_text="An operator; empty for the workflow.")
    added_later = models.BooleanField(default=False, help_text="A recovery brought it in.")
    passed_by = models.BooleanField(default=False, help_text="The code dropped it after a write.")
    after_restore = models.BooleanField(
        default=False, help_text="It is known by its position in a list from after a restore."
    )
    epoch = models.PositiveIntegerField(default=0)
    at = models.DateTimeField()

    objects = ItemQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_item"
        constraints = (models.UniqueConstraint(fields=["ledger", "path"], name="rc_item_once"),)
        indexes = (
            models.Index(fields=["ledger", "state", "id"], name="rc_item_state"),
            models.Index(fields=["key"], name="rc_item_key"),
        )

    def __str__(self) -> str:
        return self.key
