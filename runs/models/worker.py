from __future__ import annotations

from django.db import models

from ledger.common import clock
from ledger.common.settings import conf
from ledger.fields import JSONText
from runs.authoring.workflows import EVERY_QUEUE


class Worker(models.Model):
    """A process that executes runs."""

    name = models.TextField(primary_key=True)
    host = models.TextField()
    pid = models.PositiveIntegerField()
    slots = models.PositiveIntegerField(default=1)
    queues = JSONText(default=list, help_text="Those that it serves.")
    workflows = JSONText(default=dict, help_text="The queue of each workflow that it has.")
    sources = JSONText(default=dict, db_default={}, help_text="A digest of each one's source.")
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    dead_at = models.DateTimeField(null=True, help_text="When the process was known to be gone.")

    # Its lifeline and its kill timer: see `runs.system.lifeline`.
    lifeline = models.BigIntegerField(null=True, help_text="The key of its session's lock.")
    server = models.TextField(default="", help_text="The start of the server with that session.")
    lifeline_until = models.DateTimeField(null=True, help_text="It cannot time out before then.")
    hung_up_at = models.DateTimeField(null=True, help_text="When it was found to be closed.")
    spared_until = models.DateTimeField(null=True, help_text="Its timer does not fire before then.")

    class Meta:
        db_table = "runsconsole_worker"

    def __str__(self) -> str:
        return self.name

    def queue_of(self, workflow: str) -> str:
        """Empty if it lacks that workflow."""
        return str(self.workflows.get(workflow, ""))

    def takes(self, workflow: str) -> bool:
        """One that has not yet said what it serves may take anything."""
        if not self.queues:
            return True
        queue = self.queue_of(workflow)
        return bool(queue) and (queue in self.queues or EVERY_QUEUE in self.queues)

    @classmethod
    def alive(cls) -> models.QuerySet[Worker]:
        heard = cls.objects.filter(seen_at__gte=clock.after(-conf.lease_seconds))
        return heard.filter(dead_at=None, hung_up_at=None)
