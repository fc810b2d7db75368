from typing import Self

from django.db import models
from django.db.models.functions import Concat, RowNumber

from ledger import paths
from ledger.models.blocker import Blocker
from ledger.models.querysets import CURRENT, CallQuerySet
from ledger.models.root import Call


class CheckpointQuerySet(CallQuerySet["Checkpoint"]):
    def steps(self) -> Self:
        return self.of_kind(Checkpoint.Kind.STEP)

    def children(self) -> Self:
        """Each holds the id of the run that it started."""
        return self.of_kind(Checkpoint.Kind.CHILD)

    def finished_calls(self) -> Self:
        """Without those that hold an exception, or an undo that is still under way."""
        kind = Checkpoint.Kind
        return self.exclude(kind__in=(kind.FAILED, kind.CANCELLED, kind.UNDOING))

    def cancels(self) -> Self:
        """Where the workflow got `Cancelled`: at a call, or at the end of a saga."""
        kind = Checkpoint.Kind
        at_a_saga = models.Q(kind=kind.UNDONE, value__contains='"type": "Cancelled"')
        return self.current().filter(models.Q(kind=kind.CANCELLED) | at_a_saga)

    def handled_failures(self) -> Self:
        """The `Failed` that the workflow was given, but for one that it let out and stopped at."""
        stops = Blocker.objects.filter(
            ledger=models.OuterRef("ledger"), scope=models.OuterRef("scope")
        ).alias(record=Concat("path", models.Value(paths.FAILED), output_field=models.TextField()))
        failures = self.current().of_kind(Checkpoint.Kind.FAILED)
        return failures.filter(
            ~models.Exists(stops.filter(record=models.OuterRef("path"))),
            path__endswith=paths.FAILED,
        )

    def published(self) -> Self:
        """The latest value of each name. The name is in `arguments`."""
        place = models.Window(RowNumber(), partition_by="arguments", order_by=("-epoch", "-seq"))
        return self.of_kind(Checkpoint.Kind.PUBLISH).current().annotate(place=place).filter(place=1)


def kinds() -> list[tuple[str, str]]:
    """As a function, so that a new kind needs no migration."""
    return Checkpoint.Kind.choices


class Checkpoint(Call):
    """A finished call, other than an effect, with what it returned."""

    class Kind(models.TextChoices):
        STEP = "step"
        SLEEP = "sleep"
        SIGNAL = "signal"
        ANY_SIGNAL = "any_signal", "First of several signals"
        PATCH = "patch"
        PUBLISH = "publish"
        CHILD = "child"
        RESULT = "result", "Result of a child"
        REVIEW = "review"
        ASK = "ask"
        CREDENTIAL = "credential"
        SPEND = "spend"
        ARTIFACT = "artifact"
        FAILED = "failed", "Failed, and handled"
        CANCELLED = "cancelled"
        UNDOING = "undoing", "Undo under way"
        UNDONE = "undone", "Undo finished"

    HANDLED = (Kind.FAILED, Kind.CANCELLED, Kind.UNDOING, Kind.UNDONE)
    """These hold no result, but an exception that the workflow was given, or an undo of its own."""

    kind = models.CharField(max_length=10, choices=kinds)
    arguments = models.TextField(default="", help_text="Their beginning, to show on a mismatch.")
    captured = models.CharField(
        max_length=24, default="", help_text="A digest of the values that its function closes over."
    )
    value = models.TextField()
    basis = models.TextField(default="", help_text="JSON: the assumptions it rests on, by digest.")
    epoch = models.PositiveIntegerField(default=0)
    stale = models.BooleanField(default=False)
    supplied_by = models.TextField(default="", help_text="The person who set the value, if any.")
    superseded_why = models.TextField(default="")
    started_at = models.DateTimeField()

    objects = CheckpointQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_checkpoint"
        constraints = (
            models.UniqueConstraint(
                fields=["ledger", "path"], condition=CURRENT, name="rc_checkpoint_once"
            ),
        )
        # With the scope in it, the run's own calls are found without reading those of its items.
        indexes = (
            models.Index(fields=["ledger", "seq", "scope"], name="rc_checkpoint_order"),
            models.Index(
                fields=["ledger"],
                condition=models.Q(kind="publish"),
                name="rc_checkpoint_published",
            ),
        )
