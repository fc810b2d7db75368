import uuid
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q

from ledger.common.text import counted
from ledger.fields import JSONText
from ledger.models import Effect
from runs.models.run import Run


class Reconciliation(models.Model):
    """A comparison of some of the ledger's writes with what their lookups find."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    ledgers = JSONText(default=list, help_text="Of that run, its restarts and its children.")
    label = models.TextField(default="", help_text="Of the effect; empty for every effect.")
    source = models.TextField(default="", help_text="Finds its writes under earlier labels.")
    since = models.DateTimeField(null=True)
    until = models.DateTimeField(null=True)
    workflows = JSONText(default=list, help_text="Those whose writes it covers.")
    requested_by = models.TextField()
    created_at = models.DateTimeField()

    total = models.PositiveIntegerField(default=0)
    asked = models.PositiveIntegerField(default=0)
    agreed = models.PositiveIntegerField(default=0)
    differed = models.PositiveIntegerField(default=0)
    position = models.BigIntegerField(default=0, help_text="The id of the last write dealt with.")
    last = models.BigIntegerField(default=0, help_text="The id of the last write that it covers.")
    due_at = models.DateTimeField(null=True, help_text="When a worker may go on with it.")
    ended_at = models.DateTimeField(null=True)
    stopped_by = models.TextField(default="")

    class Meta:
        db_table = "runsconsole_reconciliation"
        indexes = (
            models.Index(
                fields=["due_at"], condition=Q(due_at__isnull=False), name="rc_reconciliation_due"
            ),
        )

    def __str__(self) -> str:
        if self.run:
            children = " and its related runs" if len(self.ledgers) > 1 else ""
            return f"The writes of {self.run.heading}{children}"
        span = f"{self.since:%Y-%m-%d %H:%M} to {self.until:%Y-%m-%d %H:%M} UTC"
        return f"{self.label or 'All writes'}, {span}"

    @property
    def unchecked(self) -> int:
        return self.asked - self.agreed - self.differed

    @property
    def outcome(self) -> str:
        parts = [
            f"{self.agreed:,} {'agrees' if self.agreed == 1 else 'agree'}",
            f"{self.differed:,} {'differs' if self.differed == 1 else 'differ'}",
            f"{self.unchecked:,} could not be checked",
        ]
        if left := max(self.total - self.asked, 0):
            parts.append(f"{left:,} {'not reached' if self.ended_at else 'to go'}")
        return f"Of {counted(self.total, 'write')}: {', '.join(parts)}."


class Verdict(models.TextChoices):
    """Why a write is not among those on which the ledger and the receiver agree."""

    MISSING = "missing", "Missing at the receiver"
    LANDED = "landed", "In doubt, but the receiver has it"
    UNEXPECTED = "unexpected", "Recorded as not made, but the receiver has it"
    NO_LOOKUP = "no_lookup", "It has no lookup"
    NO_CODE = "no_code", "Its code is not loaded"
    FAILED = "failed", "The lookup failed"
    CANNOT_TELL = "cannot_tell", "The lookup cannot tell"
    BLIND = "blind", "The lookup may be blind"
    TOO_OLD = "too_old", "The receiver may no longer keep it"
    IN_DOUBT = "in_doubt", "Still in doubt"
    CHANGING = "changing", "It was being sent or undone"


DIFFERENCES = (Verdict.MISSING, Verdict.LANDED, Verdict.UNEXPECTED)
"""The other verdicts say why a write could not be checked."""
_ADVICE: dict[str, str] = {
    Verdict.MISSING: "Nothing sends it again by itself. Make it at the receiver, or accept that.",
    Verdict.LANDED: "Have the run look it up, and this goes away.",
    Verdict.UNEXPECTED: "A retry could make it twice, and a rollback would not undo it.",
}
_CAUGHT_UP = {
    Verdict.MISSING: Q(undone_at__isnull=False),
    Verdict.LANDED: Q(state=Effect.State.HAPPENED),
    Verdict.UNEXPECTED: Q(state=Effect.State.HAPPENED),
}


class EntryQuerySet(models.QuerySet["ReconciliationEntry"]):
    def differences(self) -> Self:
        return self.filter(verdict__in=DIFFERENCES)

    def unchecked(self) -> Self:
        return self.exclude(verdict__in=DIFFERENCES)

    def standing(self) -> Self:
        """The differences that neither a later check nor the ledger itself has overtaken."""
        same = Effect.objects.with_key(OuterRef("key"))
        caught_up = [Q(Exists(same.filter(now)), verdict=was) for was, now in _CAUGHT_UP.items()]
        return self.filter(~Q(*caught_up, _connector=Q.OR), is_latest=True)

    def with_runs(self) -> Self:
        return self.select_related("run").defer("run__input", "run__result")

    def open(self) -> Self:
        return self.standing().filter(needs_person=True)


class ReconciliationEntry(models.Model):
    """A write on which the receiver differs, or that could not be checked."""

    reconciliation = models.ForeignKey(
        Reconciliation, models.SET_NULL, null=True, related_name="entries"
    )
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    key = models.CharField("idempotency key", max_length=64)
    label = models.TextField()
    description = models.TextField()
    item_key = models.TextField(default="")
    verdict = models.CharField(max_length=12, choices=Verdict)
    detail = models.TextField(default="")
    at = models.DateTimeField()
    is_latest = models.BooleanField(default=False, help_text="No later check has overtaken it.")
    needs_person = models.BooleanField(default=False)
    closed_by = models.TextField(default="", help_text="The person who closed it, if one did.")
    closing_note = models.TextField(default="")

    objects = EntryQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_reconciliation_entry"
        verbose_name_plural = "reconciliation entries"
        constraints = (
            models.UniqueConstraint(
                fields=["key"], condition=Q(is_latest=True), name="rc_difference_once"
            ),
        )
        indexes = (
            models.Index(fields=["run"], condition=Q(needs_person=True), name="rc_difference_open"),
        )

    def __str__(self) -> str:
        return self.description

    @property
    def advice(self) -> str:
        return _ADVICE.get(self.verdict, "")
