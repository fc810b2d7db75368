import hashlib
import json

from django.db import models

from ledger.fields import JSONText
from ledger.models.root import Entry


class AuditEvent(Entry):
    """Who did what, why and when. Each event's hash covers the one before it."""

    number = models.PositiveIntegerField()
    at = models.DateTimeField()
    actor = models.TextField(help_text="A user's name, a worker's, or 'engine'.")
    by_person = models.BooleanField(default=False)
    kind = models.CharField(max_length=30)
    message = models.TextField()
    reason = models.TextField(default="")
    from_state = models.CharField(max_length=20, default="")
    to_state = models.CharField(max_length=20, default="")
    data = JSONText(default=dict)
    hash = models.CharField(max_length=64)

    class Meta:
        db_table = "runsconsole_audit_event"
        constraints = (models.UniqueConstraint(fields=["ledger", "number"], name="rc_audit_once"),)
        indexes = (models.Index(fields=["kind", "at"], name="rc_audit_kind"),)

    def __str__(self) -> str:
        return f"{self.actor}: {self.message}"

    def hash_after(self, previous: str) -> str:
        content = [
            *(previous, self.ledger_id, self.number, f"{self.at.timestamp():.6f}"),
            *(self.actor, self.by_person, self.kind, self.message, self.reason),
            *(self.from_state, self.to_state, self.data),
        ]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
