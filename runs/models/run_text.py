from django.db import models
from django.db.models import Q

from ledger.models import Ledger


class RunText(models.Model):
    """A run's title, goal and input as a search reads them. `runs.search.run_text` keeps it."""

    ledger = models.OneToOneField(
        Ledger, models.CASCADE, primary_key=True, db_constraint=False, related_name="+"
    )
    text = models.TextField(default="", help_text="Empty while the run's start has not committed.")
    input_epoch = models.PositiveIntegerField(default=0, help_text="Of the run, when it was read.")

    class Meta:
        db_table = "runsconsole_run_text"
        indexes = (models.Index(fields=["ledger"], condition=Q(text=""), name="rc_run_text_gap"),)

    def __str__(self) -> str:
        return self.text[:80]
