from typing import Any, Self

from django.db import models

from ledger.fields import JSONText
from ledger.models.details import AnyDetail
from ledger.models.querysets import EntryQuerySet
from ledger.models.root import Entry


class BlockerQuerySet(EntryQuerySet["Blocker"]):
    def stuck(self) -> Self:
        return self.in_state(*Blocker.STUCK)

    def unreleased(self) -> Self:
        return self.exclude(state=Blocker.State.RELEASED)

    def reached(self) -> Self:
        """Those that the last pass got as far as."""
        return self.filter(dormant=False)

    def caused_by(self, *causes: str) -> Self:
        return self.filter(cause=causes[0]) if len(causes) == 1 else self.filter(cause__in=causes)

    def of_items(self) -> Self:
        return self.exclude(scope="")

    def release(self, **changes: Any) -> int:
        """Let the next pass enter their scopes."""
        return self.update(state=Blocker.State.RELEASED, **changes)


class Blocker(Entry):
    """Why the run itself, or one item, is not moving. The row goes when it moves again."""

    class State(models.TextChoices):
        RELEASED = "released"
        RETRYING = "retrying"
        BLOCKED = "blocked"
        AWAITING_APPROVAL = "awaiting_approval"
        WAITING = "waiting"
        FAILED = "failed"

    STUCK = (State.BLOCKED, State.FAILED)
    """No worker enters a scope in these states until it is released."""

    scope = models.TextField(default="", help_text="The path of the item; empty for the run.")
    item_key = models.TextField(default="")
    path = models.TextField(default="", help_text="Of the call that stopped, if it was one.")
    step = models.TextField(default="")
    state = models.CharField(max_length=20, choices=State)
    cause = models.CharField(max_length=30)
    subject = models.TextField(default="", help_text="Groups one cause: a credential's name, say.")
    message = models.TextField()
    detail: "models.Field[AnyDetail, AnyDetail]" = JSONText(default=dict)
    traceback = models.TextField(default="")
    tries = models.PositiveIntegerField(default=0)
    max_tries = models.PositiveIntegerField(default=0)
    since = models.DateTimeField()
    wake_at = models.DateTimeField(null=True)
    released_by = models.CharField(max_length=20, default="", help_text="The action that did.")
    request = models.UUIDField(null=True, help_text="The pending approval that would end it.")
    note = models.TextField(default="", help_text="What became of the last such request.")
    needs_new_request = models.BooleanField(default=False)
    refused = models.BooleanField(default=False, help_text="The engine refused the call.")
    dormant = models.BooleanField(default=False, help_text="The last pass did not get this far.")

    objects = BlockerQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_blocker"
        constraints = (models.UniqueConstraint(fields=["ledger", "scope"], name="rc_blocker_once"),)
        indexes = (
            models.Index(fields=["cause", "state"], name="rc_blocker_cause"),
            # The inbox looks for these among the stops of all runs.
            models.Index(
                fields=["cause"],
                condition=models.Q(state__in=("blocked", "failed")) & ~models.Q(scope=""),
                name="rc_blocker_stuck_item",
            ),
        )

    def __str__(self) -> str:
        return self.message

    @property
    def signals(self) -> list[str]:
        """Of a wait for a signal: the names that would end it."""
        return list(self.detail.get("signals", [self.subject]))
