from django.db import models

from runs.models.run import Run


class StreamEvent(models.Model):
    """A piece of a model's response, or that response's end. No resume reads it."""

    class Kind(models.TextChoices):
        TEXT = "text"
        DONE = "done"
        DROPPED = "dropped"

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    response = models.CharField(max_length=32, help_text="The same in all events of a response.")
    agent = models.TextField()
    item_key = models.TextField(default="")
    path = models.TextField(help_text="Of the call whose record will hold the response.")
    fence = models.BigIntegerField(help_text="Of the pass that made the call.")
    is_open = models.BooleanField(default=False, help_text="Set on its first event until its end.")
    text = models.TextField(default="")
    at = models.DateTimeField()

    class Meta:
        db_table = "runsconsole_stream_event"
        indexes = (
            models.Index(fields=["run", "id"], name="rc_stream_order"),
            models.Index(fields=["run"], condition=models.Q(is_open=True), name="rc_stream_open"),
        )

    def __str__(self) -> str:
        return f"{self.kind} of {self.agent}"
