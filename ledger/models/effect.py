from datetime import datetime
from typing import NotRequired, Self, TypedDict

from django.db import models

from ledger.common import clock
from ledger.fields import JSONText
from ledger.models.querysets import CURRENT, CallQuerySet
from ledger.models.root import Call


class Outcome(models.TextChoices):
    """How one attempt ended."""

    IN_FLIGHT = "in_flight", "No reply recorded"
    HAPPENED = "happened", "Happened"
    UNKNOWN = "unknown", "Unknown"
    NOT_SENT = "not_sent", "Not sent"
    REJECTED = "rejected", "Rejected"
    ABSENT = "absent", "Did not happen"


OPEN_OUTCOMES = frozenset({Outcome.IN_FLIGHT, Outcome.UNKNOWN})


class Attempt(TypedDict):
    """One try at a write. Times are seconds since 1970."""

    worker: str
    started: float
    deadline: float
    outcome: str
    ended: NotRequired[float]  # when the call returned; missing if it may still be running
    detail: NotRequired[str]
    settled_by: NotRequired[str]  # "lookup", "late report" or a person's name
    approval: NotRequired[str]
    repeat: NotRequired[bool]  # a reviewer accepted that this may write twice
    restored: NotRequired[bool]  # stands in for the attempts that a restored database forgot
    key_spent: NotRequired[bool]  # it was refused, and the receiver may keep that under its key
    set_aside: NotRequired[bool]  # a person had the call made anew, as another write
    asked_for: NotRequired[bool]  # a person's retry, from which the attempts are counted anew
    transaction: NotRequired[bool]  # it commits with this record, so it is never in doubt


_EARLIER_TRY = models.Q(state="not_happened", superseded_at__isnull=False)


class EffectQuerySet(CallQuerySet["Effect"]):
    def writes(self) -> Self:
        """Without the undos."""
        return self.filter(undoes="")

    def labelled(self, label: str) -> Self:
        return self.filter(label=label)

    def undos(self) -> Self:
        return self.exclude(undoes="")

    def open(self) -> Self:
        """Those that may or may not have happened."""
        return self.in_state(*Effect.OPEN)

    def happened(self) -> Self:
        """Whether or not they were undone since."""
        return self.in_state(Effect.State.HAPPENED)

    def unconfirmed(self) -> Self:
        """Those that are not known to have happened."""
        return self.exclude(state=Effect.State.HAPPENED)

    def possible(self) -> Self:
        """Those that happened or may have, whether or not they were undone since."""
        return self.exclude(state=Effect.State.NOT_HAPPENED)

    def not_undone(self) -> Self:
        return self.filter(undone_at=None)

    def undone(self) -> Self:
        return self.filter(undone_at__isnull=False)

    def undone_after(self, time: datetime) -> Self:
        return self.filter(undone_at__gt=time)

    def earlier_tries(self) -> Self:
        """Those that did not happen, and whose call was then tried again under a new key."""
        return self.filter(_EARLIER_TRY)

    def without_earlier_tries(self, but: str = "") -> Self:
        """So that a write which was refused three times counts as one. The key `but` stays."""
        return self.exclude(_EARLIER_TRY & ~models.Q(key=but) if but else _EARLIER_TRY)

    def standing(self) -> Self:
        """The writes that happened or may have, and have not been undone."""
        return self.writes().not_undone().possible()

    def verifiable(self) -> Self:
        """The open ones that have a lookup."""
        return self.open().filter(can_verify=True)

    def schedule_lookup(self) -> int:
        """Have a worker look them up outside any pass."""
        return self.verifiable().update(lookup_due_at=clock.now())

    def set_aside_failures(self) -> None:
        """Let those that surely did not happen be made anew, though they were refused."""
        for effect in self.current().in_state(Effect.State.NOT_HAPPENED):
            effect.attempts[-1]["set_aside"] = True
            effect.save(update_fields=["attempts"])

    def lookup_due(self) -> Self:
        return self.filter(lookup_due_at__lte=clock.now())


class Effect(Call):
    """One write to the outside world, with every attempt at it."""

    class State(models.TextChoices):
        ATTEMPTED = "attempted"
        HAPPENED = "happened"
        NOT_HAPPENED = "not_happened", "Did not happen"
        UNKNOWN = "unknown"

    OPEN = (State.ATTEMPTED, State.UNKNOWN)

    key = models.CharField("idempotency key", max_length=64)
    generation = models.PositiveIntegerField(default=0)
    label = models.TextField()
    description = models.TextField(default="", help_text="From its describe option, if any.")
    source = models.TextField(help_text="The module and name of its function.")
    variant = models.CharField(max_length=16, default="", help_text="Among a factory's effects.")
    family = models.UUIDField(null=True, help_text="Of its run, if that has a parent or a child.")
    epoch = models.PositiveIntegerField(default=0, help_text="Of the run, at the last attempt.")
    arguments = models.TextField()
    state = models.CharField(max_length=12, choices=State)
    attempts = JSONText(default=list)
    writes = models.PositiveSmallIntegerField(default=0, help_text="Attempts known to have landed.")
    result = models.TextField(null=True, help_text="Null until it happened, or if unstorable.")  # noqa: DJ001
    can_verify = models.BooleanField(default=False)
    can_undo = models.BooleanField(default=False)
    undoes = models.CharField(max_length=64, default="", help_text="The key that it compensates.")
    undone_at = models.DateTimeField(null=True)
    inherited = models.BooleanField(default=False, help_text="Taken over in a restart.")
    waived = models.BooleanField(default=False, help_text="No pass has to reach it.")
    accepted_digest = models.CharField(max_length=32, default="")
    lookup_due_at = models.DateTimeField(null=True)

    handled = False
    """For pages, where `mark_failures` sets it: it failed, and the workflow caught that."""

    objects = EffectQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_effect"
        constraints = (
            models.UniqueConstraint(fields=["key", "ledger"], name="rc_effect_key"),
            models.UniqueConstraint(
                fields=["ledger", "path"], condition=CURRENT, name="rc_effect_once"
            ),
        )
        indexes = (
            # The columns after seq let a run's writes be totalled without reading their rows.
            models.Index(
                fields=["ledger", "state", "seq", "label", "can_undo", "undoes", "undone_at"],
                name="rc_effect_state",
            ),
            models.Index(fields=["ledger", "item_key", "state", "seq"], name="rc_effect_item"),
            models.Index(
                fields=["lookup_due_at"],
                condition=models.Q(lookup_due_at__isnull=False),
                name="rc_effect_lookup",
            ),
            models.Index(
                fields=["ledger", "undone_at"],
                condition=models.Q(undone_at__isnull=False),
                name="rc_effect_undone",
            ),
            # Only a family's writes are in these two, so other runs pay nothing for them.
            models.Index(
                fields=["family", "digest"],
                condition=models.Q(family__isnull=False),
                name="rc_effect_family_digest",
            ),
            models.Index(
                fields=["family", "item_key"],
                condition=models.Q(family__isnull=False),
                name="rc_effect_family_item",
            ),
        )

    @property
    def is_open(self) -> bool:
        """Whether it may or may not have happened."""
        return self.state in self.OPEN

    @property
    def is_transaction(self) -> bool:
        """Whether it changes the project's own tables."""
        return bool(self.attempts) and "transaction" in self.attempts[-1]

    @property
    def is_in_place(self) -> bool:
        """Whether it is known to have happened, and has not been undone."""
        return self.state == self.State.HAPPENED and not self.undone_at

    @property
    def open_attempts(self) -> list[int]:
        """The numbers, from 1, of the attempts whose outcome nobody knows."""
        return [n for n, each in enumerate(self.attempts, 1) if each["outcome"] in OPEN_OUTCOMES]

    def derive_state(self) -> None:
        """Outcomes belong to attempts: a later "not sent" says nothing of an earlier unknown."""
        outcomes = [each["outcome"] for each in self.attempts]
        self.writes = outcomes.count(Outcome.HAPPENED)
        if self.writes:
            self.state = self.State.HAPPENED
        elif Outcome.UNKNOWN in outcomes or Outcome.IN_FLIGHT in outcomes[:-1]:
            self.state = self.State.UNKNOWN
        elif Outcome.IN_FLIGHT in outcomes:
            self.state = self.State.ATTEMPTED
        else:
            self.state = self.State.NOT_HAPPENED

    def settle(self, number: int, outcome: Outcome, by: str) -> None:
        """Record what was learnt, after the fact, of one attempt."""
        self.attempts[number - 1].update(outcome=outcome.value, settled_by=by)
        self.derive_state()
