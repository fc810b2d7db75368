from collections.abc import Collection
from typing import Self

from django.db import models

from ledger.models.effect import Effect
from ledger.models.querysets import EntryQuerySet


class OnceNameQuerySet(EntryQuerySet["OnceName"]):
    def named(self, name: str) -> Self:
        """Every hold on a name, newest first."""
        return self.filter(name=name).order_by("-generation")

    def held_by(self, ledgers: Collection[int]) -> Self:
        keys = Effect.objects.of_any(ledgers).values("key")
        return self.filter(key__in=keys, ledger_id__in=ledgers)

    def not_free(self) -> Self:
        return self.exclude(state=OnceName.State.FREE)


class OnceName(models.Model):
    """One write's hold on a `once` name. It belongs to no ledger, so it outlives the run."""

    class State(models.TextChoices):
        PENDING = "pending", "In flight, in doubt or being undone"
        MADE = "made"
        FREE = "free", "Did not happen, or was undone"

    name = models.TextField()
    generation = models.PositiveIntegerField()
    key = models.CharField("idempotency key", max_length=64)
    ledger_id = models.BigIntegerField(help_text="Of the write. The ledger may have been pruned.")
    workflow = models.CharField(max_length=100)
    label = models.TextField()
    source = models.TextField()
    variant = models.CharField(max_length=16, default="")
    digest = models.CharField(max_length=32, help_text="Of the arguments, by parameter.")
    state = models.CharField(max_length=10, choices=State)
    replaced = models.BooleanField(default=False, help_text="A later write took the name over.")
    taken_at = models.DateTimeField()
    free_at = models.DateTimeField(null=True, help_text="Set by once_for.")

    objects = OnceNameQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_once_name"
        constraints = (
            models.UniqueConstraint(fields=["name", "generation"], name="rc_once_generation"),
            models.UniqueConstraint(
                fields=["name"],
                condition=models.Q(replaced=False) & ~models.Q(state="free"),
                name="rc_once_holder",
            ),
        )
        indexes = (
            models.Index(fields=["key"], name="rc_once_key"),
            models.Index(fields=["ledger_id"], name="rc_once_ledger"),
        )

    def __str__(self) -> str:
        return self.name


class RestoreQuerySet(models.QuerySet["Restore"]):
    def open(self) -> Self:
        return self.filter(ended_at=None)


class Restore(models.Model):
    """A restore from a backup. Until it is ended, the table of `once` names may lack some."""

    at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    objects = RestoreQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_restore"

    def __str__(self) -> str:
        return f"Restore at {self.at:%Y-%m-%d %H:%M:%S} UTC"
