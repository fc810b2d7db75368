from django.db import models


class Throttle(models.Model):
    """The rate limit of one effect, shared by all workers. Times are seconds since 1970."""

    label = models.TextField(primary_key=True)
    last_at = models.FloatField(default=0, help_text="The latest time that was given to a write.")
    interval = models.FloatField(default=0, help_text="In the code that last asked for a turn.")
    parked_until = models.FloatField(default=0, help_text="No parked run is to wake later.")

    class Meta:
        db_table = "runsconsole_throttle"

    def __str__(self) -> str:
        return self.label
