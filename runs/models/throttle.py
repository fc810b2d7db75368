from django.db import models


class Throttle(models.Model):
    """The rate limit of one effect, shared by all workers. Times are seconds since 1970."""

    label = models.TextField(primary_key=True)
    next_at = models.FloatField(default=0, help_text="The first time that is not given away.")
    queue_at = models.FloatField(default=0, help_text="Spreads the wake-ups of parked runs.")

    class Meta:
        db_table = "runsconsole_throttle"

    def __str__(self) -> str:
        return self.label
