from django.db import models

from ledger.models import Effect


class WriteCount(models.Model):
    """How many of a workflow's writes happened in one past hour, so that metrics need not count."""

    hour = models.DateTimeField()
    workflow = models.CharField(max_length=100)
    writes = models.IntegerField()

    class Meta:
        db_table = "runsconsole_write_count"
        constraints = (models.UniqueConstraint(fields=["hour", "workflow"], name="rc_count_once"),)

    def __str__(self) -> str:
        return f"{self.workflow}: {self.writes:,} from {self.hour:%Y-%m-%d %H:%M} UTC"

    @classmethod
    def take_out(cls, workflow: str, effect: Effect) -> None:
        """Before a write's time is changed, or it would count in both hours."""
        if effect.state == Effect.State.HAPPENED and not effect.inherited:
            hour = effect.at.replace(minute=0, second=0, microsecond=0)
            cls.objects.filter(hour=hour, workflow=workflow).update(writes=models.F("writes") - 1)
