import hashlib
import json
from typing import Self

from django.db import models

from ledger import seals
from ledger.fields import JSONText
from ledger.models.querysets import EntryQuerySet
from ledger.models.root import Entry, Trail

_as_json = json.JSONEncoder(sort_keys=True).encode


class AuditEventQuerySet(EntryQuerySet["AuditEvent"]):
    def by_people(self) -> Self:
        return self.filter(by_person=True)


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

    objects = AuditEventQuerySet.as_manager()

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
        return hashlib.sha256(_as_json(content).encode()).hexdigest()


class PrunedEvent(models.Model):
    """The id and hash of an audit event that retention deleted, so that earlier heads hold."""

    id = models.BigIntegerField(primary_key=True)
    hash = models.CharField(max_length=64)
    audit_seal = models.TextField(help_text="Tells retention from any other deletion.")

    class Meta:
        db_table = "runsconsole_pruned_event"

    def __str__(self) -> str:
        return f"Pruned event {self.pk}"

    def seal(self) -> None:
        self.audit_seal = seals.make("pruned", self.pk, self.hash)

    def seal_fault(self) -> seals.Fault | None:
        return seals.fault(self.audit_seal, "pruned", self.pk, {self.pk: self.hash})


class AdminTrail(Trail):
    """The end of the chain of admin events. There is one row, whose lock orders them."""

    ONLY = 1

    class Meta:
        db_table = "runsconsole_admin_trail"

    def __str__(self) -> str:
        return "The trail of admin events"


class AdminEvent(models.Model):
    """A change that belongs to no run: to an account, a role, a token or a schedule, or upkeep."""

    class Kind(models.TextChoices):
        ACCOUNT = "account"
        ROLE = "role"
        TOKEN = "token"  # noqa: S105 - no password
        SCHEDULE = "schedule"
        CREDENTIAL = "credential"
        UPKEEP = "upkeep"

    number = models.PositiveIntegerField(primary_key=True)
    at = models.DateTimeField()
    actor = models.TextField(help_text="A user's name, 'provider', 'engine' or 'system'.")
    by_person = models.BooleanField(default=False)
    kind = models.CharField(max_length=30, choices=Kind)
    subject = models.TextField(default="", help_text="The account, schedule or credential.")
    workflow = models.TextField(default="", help_text="Empty unless it concerns only one.")
    message = models.TextField()
    data = JSONText(default=dict)
    hash = models.CharField(max_length=64)

    class Meta:
        db_table = "runsconsole_admin_event"

    def __str__(self) -> str:
        return f"{self.actor}: {self.message}"

    def hash_after(self, previous: str) -> str:
        content = [
            *(previous, self.number, f"{self.at.timestamp():.6f}", self.actor, self.by_person),
            *(self.kind, self.subject, self.workflow, self.message, self.data),
        ]
        return hashlib.sha256(_as_json(content).encode()).hexdigest()
