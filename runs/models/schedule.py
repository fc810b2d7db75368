import uuid

from django.conf import settings
from django.db import models

from ledger.common import clock
from ledger.fields import JSONText
from runs.models.run import Run


class Schedule(models.Model):
    """Starts runs of a workflow at the times of a cron expression."""

    class CatchUp(models.TextChoices):
        LATEST = "latest", "Start one run, for the latest"
        ALL = "all", "Start a run for each"
        NONE = "none", "Start none"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=100, unique=True)
    workflow = models.CharField(max_length=100)
    cron = models.CharField(max_length=200)
    zone = models.CharField(max_length=64)
    input = models.TextField(help_text="JSON, as it was given. It is checked at each firing.")
    goal = models.TextField(default="")
    auto = JSONText(default=list)
    catch_up = models.CharField(max_length=6, choices=CatchUp, default=CatchUp.LATEST)
    overlap = models.BooleanField(default=False, help_text="It fires while its last run is open.")
    run_as = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    next_at = models.DateTimeField(null=True, db_index=True, help_text="Null while it is paused.")

    class Meta:
        db_table = "runsconsole_schedule"

    def __str__(self) -> str:
        return self.name

    @property
    def is_due(self) -> bool:
        return self.next_at is not None and self.next_at <= clock.now()


class Firing(models.Model):
    """What became of one of a schedule's times."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="firings", db_index=False)
    due_at = models.DateTimeField()
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    error = models.TextField(default="", help_text="Why it started no run.")
    missed = models.PositiveIntegerField(default=0, help_text="Earlier times that it stands for.")

    class Meta:
        db_table = "runsconsole_firing"
        constraints = (
            models.UniqueConstraint(fields=["schedule", "due_at"], name="rc_firing_once"),
        )

    def __str__(self) -> str:
        return f"{self.schedule} at {self.due_at}"
