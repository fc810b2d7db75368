import uuid
from typing import Self

from django.conf import settings
from django.db import models
from django_fsm import RETURN_VALUE, FSMField, transition

from ledger.fields import JSONText
from ledger.models import Effect, Ledger
from ledger.models.querysets import EntryQuerySet


class Role(models.TextChoices):
    VIEWER = "viewer"
    OPERATOR = "operator"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class RoleGrant(models.Model):
    """One role of one user, for one workflow or for all."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="runsconsole_roles"
    )
    role = models.CharField(max_length=10, choices=Role)
    workflow = models.CharField(max_length=100, blank=True, help_text="Empty for every workflow.")

    class Meta:
        db_table = "runsconsole_role"
        constraints = (
            models.UniqueConstraint(fields=["user", "role", "workflow"], name="rc_role_once"),
        )

    def __str__(self) -> str:
        return f"{self.user}: {self.role} of {self.workflow or 'every workflow'}"


class SecondFactor(models.Model):
    """The authenticator app of one person (TOTP)."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    secret = models.TextField(help_text="Encrypted.")
    created_at = models.DateTimeField()
    last_step = models.BigIntegerField(help_text="The time step of the last code that was taken.")
    failures = models.PositiveIntegerField(default=0, help_text="Wrong codes in a row.")
    locked_until = models.DateTimeField(null=True)

    class Meta:
        db_table = "runsconsole_second_factor"

    def __str__(self) -> str:
        return f"The second factor of {self.user}"


class AccessPolicy(models.Model):
    """What admins have decided for the whole installation. There is at most one row."""

    ONLY = 1

    second_factor_required = models.BooleanField(default=False)

    class Meta:
        db_table = "runsconsole_access_policy"

    def __str__(self) -> str:
        return "The access policy"


class ApprovalQuerySet(EntryQuerySet["Approval"]):
    def pending(self) -> Self:
        return self.in_state(Approval.State.PENDING)

    def live(self) -> Self:
        """Those that are pending, or given and not yet used."""
        return self.in_state(*Approval.LIVE)

    def given(self) -> Self:
        return self.in_state(*Approval.GIVEN)

    def in_force(self, ledger_id: int) -> Self:
        """A ledger's live ones, and those that cover another attempt at an unconfirmed write."""
        keys = Effect.objects.of(ledger_id).current().unconfirmed().values("key")
        covering = models.Q(state=Approval.State.USED, bound_key__in=keys)
        return self.of(ledger_id).filter(models.Q(state__in=Approval.LIVE) | covering)


class Approval(models.Model):
    """A request that covers one action with exactly the terms shown, once, until it expires."""

    class Kind(models.TextChoices):
        EFFECT = "effect"
        STEP = "step"
        REVIEW = "review"
        ACTION = "action", "Recovery action"

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        USED = "used"
        SENT_BACK = "sent_back"
        REJECTED = "rejected"
        EXPIRED = "expired"
        VOID = "void"

    LIVE = (State.PENDING, State.APPROVED)
    GIVEN = (State.APPROVED, State.USED)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    ledger = models.ForeignKey(Ledger, models.CASCADE)
    workflow = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    action = models.CharField(max_length=20, default="", help_text="The recovery action, if any.")
    scope = models.TextField(default="")
    path = models.TextField(default="", help_text="Of the call that it is about, if any.")
    item_key = models.TextField(default="")
    title = models.TextField()
    description = models.TextField(default="", help_text="Of the write that it is about, if any.")
    terms = JSONText(default=list, help_text="Its exact scope, as [label, value] pairs.")
    details = JSONText(default=dict, help_text="An action's parameters, or a review's artifact.")
    digest = models.CharField(max_length=32)
    basis = models.TextField(default="", help_text="JSON: the assumptions it rests on, by digest.")
    state = FSMField(max_length=10, choices=State.choices, default=State.PENDING)
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    reason = models.TextField(default="")
    requested_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    decided_at = models.DateTimeField(null=True)
    decision_note = models.TextField(default="")
    void_reason = models.TextField(default="")
    bound_key = models.CharField(max_length=64, default="", help_text="The write it was used for.")
    used_at = models.DateTimeField(null=True)

    objects = ApprovalQuerySet.as_manager()

    class Meta:
        db_table = "runsconsole_approval"
        constraints = (
            models.CheckConstraint(
                condition=models.Q(decided_by=None)
                | models.Q(requested_by=None)
                | ~models.Q(decided_by=models.F("requested_by")),
                name="rc_approval_two_people",
            ),
        )
        indexes = (
            models.Index(fields=["state", "expires_at"], name="rc_approval_state"),
            models.Index(fields=["ledger", "path"], name="rc_approval_path"),
        )

    def __str__(self) -> str:
        return self.heading

    @property
    def heading(self) -> str:
        """What it is for, in the words of the business where there are any."""
        if self.description and self.kind == self.Kind.ACTION:
            return f"{self.title.partition(': ')[0]}: {self.description}"
        return self.description or self.title

    @transition(state, State.PENDING, RETURN_VALUE(State.APPROVED, State.SENT_BACK, State.REJECTED))
    def decide(self, decision: State) -> State:
        return decision

    @transition(state, State.APPROVED, State.USED)
    def use(self) -> None:
        """From now on it covers only attempts at one write."""

    @transition(state, list(LIVE), State.EXPIRED)
    def expire(self) -> None:
        """Its time ran out before it was used."""

    @transition(state, [*LIVE, State.USED], State.VOID)
    def void(self) -> None:
        """It was revoked, or what it covers has changed."""
