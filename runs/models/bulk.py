import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q

from approvals.models import Approval
from ledger.fields import JSONText
from runs.models.run import Run


class Bulk(models.Model):
    """One action on many runs or items. It is a preview until it is confirmed."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    action = models.CharField(max_length=20)
    selection = models.TextField(help_text="What was selected, in words.")
    noun = models.CharField(max_length=10, default="run", help_text="What it counts: run or item.")
    input = JSONText(default=dict, help_text="The rules or budgets to change, by name.")
    credential = models.TextField(default="", help_text="The name of the one that was renewed.")
    back = models.TextField(default="", help_text="The page where it was made, with its filters.")
    reason = models.TextField(default="")
    requested_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField()
    confirmed_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "runsconsole_bulk"
        verbose_name = "bulk action"

    def __str__(self) -> str:
        return f"{self.action}: {self.selection}"

    @property
    def short_id(self) -> str:
        return self.id.hex[:8]


class BulkEntry(models.Model):
    """One request to one run. Its state commits together with what it did."""

    class State(models.TextChoices):
        PLANNING = "planning", "Being checked"
        READY = "ready", "Ready"
        LEFT_OUT = "left_out", "Left out"
        QUEUED = "queued", "Queued"
        ASKED = "asked", "Awaiting approval"
        APPROVING = "approving", "Approved, queued"
        REJECTING = "rejecting", "Rejected, queued"
        DONE = "done", "Taken"
        REFUSED = "refused", "Not done"

    FOR_WORKERS = (State.PLANNING, State.QUEUED, State.APPROVING, State.REJECTING)

    bulk = models.ForeignKey(Bulk, models.CASCADE, related_name="entries")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    workflow = models.CharField(max_length=100)
    cause = models.CharField(max_length=30, default="", help_text="Of the stops that it is about.")
    subject = models.TextField(null=True, help_text="Of those stops; null for any.")  # noqa: DJ001
    step = models.TextField(default="")
    items = JSONText(default=list, help_text="Their keys; empty for the whole run.")
    size = models.PositiveIntegerField(default=1, help_text="How many runs or items it counts as.")
    state = models.CharField(max_length=10, choices=State, default=State.PLANNING)
    action = models.CharField(max_length=20, default="")
    tier = models.PositiveSmallIntegerField(default=0)
    preview = JSONText(default=dict, help_text="What the planner said, and of which facts.")
    outcome = models.TextField(default="", help_text="What came of it, or why it is left out.")
    approval = models.OneToOneField(Approval, models.SET_NULL, null=True, related_name="bulk_entry")
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    decision_note = models.TextField(default="")
    not_before = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "runsconsole_bulk_entry"
        verbose_name_plural = "bulk entries"
        indexes = (
            models.Index(
                fields=["state", "id"],
                condition=Q(ended_at__isnull=True),
                name="rc_bulk_entry_open",
            ),
            models.Index(fields=["bulk", "run"], name="rc_bulk_entry_run"),
        )

    def __str__(self) -> str:
        return f"{self.action} {self.run_id}"
