from django.db import models

from ledger.fields import JSONText


class DrillResult(models.Model):
    """The report of one drill. Its runs were on a scratch database, and are gone."""

    workflow = models.CharField(max_length=100, db_index=True)
    at = models.DateTimeField()
    verdict = models.CharField(max_length=12)
    report = JSONText(default=dict)

    class Meta:
        db_table = "runsconsole_drill"

    def __str__(self) -> str:
        return f"Drill of {self.workflow}: {self.verdict}"
