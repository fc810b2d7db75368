from django.db import models

from runs.models.run import Run


class Pickup(models.Model):
    """How long a run needed a person before one acted on it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    since = models.DateTimeField()
    at = models.DateTimeField(db_index=True)
    seconds = models.FloatField()

    class Meta:
        db_table = "runsconsole_pickup"
        constraints = (models.UniqueConstraint(fields=["run", "since"], name="rc_pickup_once"),)

    def __str__(self) -> str:
        return f"{self.run} after {self.seconds:.0f} s"
