import uuid
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Q

from ledger import audit, prepared
from ledger.common import clock
from ledger.fields import JSONText
from ledger.models import AuditEvent, Ledger
from runs.models import causes
from runs.models.causes import NextAction
from runs.models.states import FINAL, OPEN, Ending, Lifecycle, State, in_words


class Run(Lifecycle):
    """One execution of a workflow. Its row is the lock for everything that belongs to it."""

    # What it is for.
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    ledger = models.OneToOneField(Ledger, models.PROTECT, related_name="+")
    workflow = models.CharField(max_length=100)
    title = models.TextField(default="", help_text="What people call it, from its input.")
    goal = models.TextField(default="")
    outline = JSONText(default=list)
    input = models.TextField()
    start_key = models.TextField(default="")
    start_digest = models.CharField(max_length=32, default="")
    start_digest_key = models.CharField(  # noqa: DJ001
        max_length=8, null=True, help_text="Of the turn that was started, if that is another."
    )
    digest_key = models.CharField(
        max_length=8, default="", help_text="The id of its digests' key. Format 1 had none."
    )
    auto = JSONText(default=list, help_text="The tier-1 actions that the engine may take unasked.")
    priority = models.SmallIntegerField(default=0)
    started_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    restart_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="restarts")
    lineage = models.UUIDField(help_text="Idempotency keys derive from it; a restart keeps it.")
    family = models.UUIDField(null=True, help_text="Shared with its parent and its children.")
    created_at = models.DateTimeField()

    # Its place among the turns of `continue_as_new`. No foreign keys, as each is pruned by itself.
    chain = models.UUIDField(null=True, help_text="The lineage of the first turn.")
    turn = models.PositiveIntegerField(default=1)
    continues = models.UUIDField(null=True)
    continued_as = models.UUIDField(null=True)

    # Its limits.
    deadline = models.DateTimeField(null=True)
    concurrency = models.PositiveIntegerField(default=0, help_text="Of its workflow; 0 for none.")
    lane = models.TextField(default="", help_text="Its concurrency key.")
    lane_size = models.PositiveIntegerField(default=1)
    in_lane = models.BooleanField(default=False, help_text="Its turn has come.")

    # Where it stands. `runs.lifecycle.status` derives these from blockers.
    changed_at = models.DateTimeField(help_text="When it entered its state.")
    ending = models.CharField(max_length=20, choices=Ending, default="", db_default="")
    next_action = models.CharField(max_length=20, choices=NextAction, default="")
    cause = models.CharField(max_length=30, choices=causes.choices, default="")
    subject = models.TextField(default="")
    summary = models.TextField(default="", help_text="Why it is not running, in plain words.")
    needs_person_since = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)
    result = models.TextField(default="")
    progress = JSONText(default=dict, help_text="What a call last reported.")

    # What recovery has done to it.
    disturbed = models.BooleanField(default=False)
    has_gaps = models.BooleanField(default=False, help_text="An operator skipped something.")
    rolling_back = models.BooleanField(default=False)
    cancel_note = models.TextField(default="", help_text="Who cancelled it, and why.")
    cancel_fence = models.PositiveIntegerField(default=0, help_text="The pass that a cancel met.")
    unwinding = models.BooleanField(default=False, help_text="Its own code is undoing writes.")
    undone_by_saga = models.BooleanField(
        default=False, help_text="Its rollback is a parent's undo."
    )
    starts_again = models.BooleanField(default=False, help_text="Its parent's call restarts it.")
    epoch = models.PositiveIntegerField(default=0, help_text="Records older than it may be redone.")
    input_epoch = models.PositiveIntegerField(default=0, help_text="When its input last changed.")
    interventions = models.PositiveIntegerField(default=0)
    restored_at = models.DateTimeField(null=True, help_text="Its ledger may lack earlier writes.")

    # The lease.
    fence = models.PositiveIntegerField(default=0)
    worker = models.TextField(default="")
    edition = models.TextField(default="", help_text="The code of all its passes, and how many.")
    lease_until = models.DateTimeField(null=True)
    wakes = models.PositiveIntegerField(default=0)
    pause_asked = models.BooleanField(default=False)
    tell_parent = models.BooleanField(default=False)
    crashes = models.PositiveIntegerField(default=0, help_text="In a row, with no progress.")
    activity = JSONText(default=dict, help_text="Its calls under way, at the last heartbeat.")
    current_call = JSONText(default=dict, help_text="Kept after repeated crashes, or on a hang.")
    suspect = JSONText(default=dict, help_text="The current call at the last crash.")

    _saved: dict[str, Any]
    row_version = ""
    """On PostgreSQL, the transaction that last saved both it and its ledger, if that is known."""

    class Meta:
        db_table = "runsconsole_run"
        constraints = (
            models.UniqueConstraint(
                fields=["start_key"], condition=~Q(start_key=""), name="rc_run_start_key"
            ),
            models.CheckConstraint(
                condition=Q(state=State.RUNNING, lease_until__isnull=False)
                | (~Q(state=State.RUNNING) & Q(lease_until__isnull=True)),
                name="rc_run_leased_iff_running",
            ),
            models.CheckConstraint(
                condition=Q(state__in=OPEN, ended_at__isnull=True)
                | Q(state__in=FINAL, ended_at__isnull=False),
                name="rc_run_ended_iff_final",
            ),
        )
        indexes = (
            models.Index(
                fields=["-priority", "changed_at"],
                condition=Q(state=State.QUEUED),
                name="rc_run_queue",
            ),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="rc_run_due"),
            models.Index(fields=["state", "workflow", "-created_at"], name="rc_run_state"),
            # The metrics are counted from this one, without reading the runs' rows.
            models.Index(
                fields=["ended_at", "workflow", "state", "disturbed", "rolling_back", "id"],
                condition=Q(ended_at__isnull=False),
                name="rc_run_ended",
            ),
            models.Index(
                fields=["ledger", "input_epoch"],
                condition=Q(input_epoch__gt=0),
                name="rc_run_input_changed",
            ),
            models.Index(fields=["-created_at"], name="rc_run_newest"),
            models.Index(
                # The inbox is grouped and counted from the columns after the first.
                fields=["needs_person_since", "cause", "state", "workflow", "owner"],
                condition=Q(needs_person_since__isnull=False),
                name="rc_run_inbox",
            ),
            models.Index(
                fields=["family"], condition=Q(rolling_back=True), name="rc_run_rolled_back"
            ),
            models.Index(
                fields=["chain", "ledger"], condition=Q(chain__isnull=False), name="rc_run_chain"
            ),
            models.Index(fields=["parent"], condition=Q(tell_parent=True), name="rc_run_to_tell"),
            models.Index(
                fields=["workflow", "lane", "created_at"],
                condition=Q(lane__gt="", ended_at=None),
                name="rc_run_lane",
            ),
            models.Index(
                fields=["deadline"],
                condition=Q(deadline__isnull=False, ended_at=None),
                name="rc_run_deadline",
            ),
        )

    def __str__(self) -> str:
        return f"{self.workflow} {self.short_id}"

    @classmethod
    def from_db(cls, *args: Any, **kwargs: Any) -> Self:
        run = super().from_db(*args, **kwargs)
        run.note_saved()
        return run

    def keep_ledger(self, ledger: Ledger) -> None:
        """As `run.ledger = ledger` for its own ledger, without that assignment's slow checks."""
        self._state.fields_cache["ledger"] = ledger

    def note_saved(self) -> None:
        """The database holds the row as it is now."""
        self._saved = dict(vars(self))

    def save_changes(self, event: AuditEvent | None = None) -> None:
        """Write the fields that were assigned since the row was read, and the event, if any."""
        now, then = vars(self), self._saved
        changed = [name for name in _COLUMNS if name in now and now[name] != then.get(name)]
        if event:
            updates = [(self, changed), (self.ledger, audit.HEAD)]
            self.row_version = prepared.save_together([event], updates)
        else:
            self.save(update_fields=changed)
        self.note_saved()

    @property
    def short_id(self) -> str:
        return self.id.hex[:8]

    @property
    def heading(self) -> str:
        """Its title. Show it only to those whose role covers its workflow."""
        return self.title or self.workflow

    @property
    def state_in_words(self) -> str:
        return in_words(self.state, self.ending, self.next_action)

    @property
    def origin(self) -> uuid.UUID:
        """The same for all its restarts and turns."""
        return self.chain or self.lineage

    @property
    def key_of_start_digest(self) -> str:
        return self.digest_key if self.start_digest_key is None else self.start_digest_key

    @property
    def is_overdue(self) -> bool:
        """Cleaning up has no deadline, as it would leave the writes half undone."""
        if self.deadline is None or self.rolling_back or self.unwinding or self.cancel_note:
            return False
        return self.deadline <= clock.now()

    @property
    def stalled(self) -> bool:
        """It is recorded as running, but its lease has lapsed and no sweep has noticed yet."""
        return self.lease_until is not None and self.lease_until < clock.now()


_COLUMNS = [field.attname for field in Run._meta.concrete_fields if not field.primary_key]
