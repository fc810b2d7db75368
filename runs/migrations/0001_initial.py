import uuid

import django.db.models.deletion
import django_fsm
from django.conf import settings
from django.db import migrations, models

import ledger.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runsconsole_approvals", "0001_initial"),
        ("runsconsole_ledger", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="DrillResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workflow", models.CharField(db_index=True, max_length=100)),
                ("at", models.DateTimeField()),
                ("verdict", models.CharField(max_length=12)),
                ("report", ledger.fields.JSONText(default=dict)),
            ],
            options={
                "db_table": "runsconsole_drill",
            },
        ),
        migrations.CreateModel(
            name="LoginAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Hashed: people type passwords there too.", max_length=32
                    ),
                ),
                ("address", models.CharField(max_length=64)),
                ("at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "runsconsole_login_attempt",
            },
        ),
        migrations.CreateModel(
            name="NoticeGate",
            fields=[
                ("channel", models.CharField(max_length=50, primary_key=True, serialize=False)),
                ("opens_at", models.DateTimeField()),
            ],
            options={
                "db_table": "runsconsole_notice_gate",
            },
        ),
        migrations.CreateModel(
            name="Throttle",
            fields=[
                ("label", models.TextField(primary_key=True, serialize=False)),
                (
                    "next_at",
                    models.FloatField(
                        default=0, help_text="The first time that is not given away."
                    ),
                ),
                (
                    "queue_at",
                    models.FloatField(default=0, help_text="Spreads the wake-ups of parked runs."),
                ),
            ],
            options={
                "db_table": "runsconsole_throttle",
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("host", models.TextField()),
                ("pid", models.PositiveIntegerField()),
                ("slots", models.PositiveIntegerField(default=1)),
                ("started_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                (
                    "dead_at",
                    models.DateTimeField(
                        help_text="When the process was known to be gone.", null=True
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_worker",
            },
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.CharField(
                        help_text="Its public part.",
                        max_length=12,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(default="", help_text="What it is for.", max_length=100)),
                ("digest", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "minute",
                    models.BigIntegerField(
                        default=0, help_text="Since 1970, of its latest request."
                    ),
                ),
                ("requests", models.PositiveIntegerField(default=0, help_text="In that minute.")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
                "db_table": "runsconsole_api_token",
            },
        ),
        migrations.CreateModel(
            name="Bulk",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("action", models.CharField(max_length=20)),
                ("selection", models.TextField(help_text="What was selected, in words.")),
                (
                    "noun",
                    models.CharField(
                        default="run", help_text="What it counts: run or item.", max_length=10
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        default="", help_text="Of the stops that it is about.", max_length=30
                    ),
                ),
                (
                    "input",
                    ledger.fields.JSONText(
                        default=dict, help_text="The rules or budgets to change, by name."
                    ),
                ),
                (
                    "credential",
                    models.TextField(default="", help_text="The name of the one that was renewed."),
                ),
                (
                    "back",
                    models.TextField(
                        default="", help_text="The page where it was made, with its filters."
                    ),
                ),
                ("reason", models.TextField(default="")),
                ("created_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField(null=True)),
                (
                    "requested_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "bulk action",
                "db_table": "runsconsole_bulk",
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "state",
                    django_fsm.FSMField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("waiting", "Waiting"),
                            ("paused", "Paused"),
                            ("blocked", "Blocked"),
                            ("awaiting_approval", "Awaiting approval"),
                            ("partial_complete", "Partly complete"),
                            ("completed", "Completed"),
                            ("recovered", "Recovered"),
                            ("failed_closed", "Failed closed"),
                        ],
                        default="queued",
                        max_length=20,
                        protected=True,
                    ),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("workflow", models.CharField(max_length=100)),
                ("goal", models.TextField(default="")),
                ("outline", ledger.fields.JSONText(default=list)),
                ("input", models.TextField()),
                ("start_key", models.TextField(default="")),
                ("start_digest", models.CharField(default="", max_length=32)),
                (
                    "auto",
                    ledger.fields.JSONText(
                        default=list,
                        help_text="The tier-1 actions that the engine may take unasked.",
                    ),
                ),
                ("priority", models.SmallIntegerField(default=0)),
                (
                    "lineage",
                    models.UUIDField(
                        help_text="Idempotency keys derive from it; a restart keeps it."
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("deadline", models.DateTimeField(null=True)),
                (
                    "concurrency",
                    models.PositiveIntegerField(
                        default=0, help_text="Of its workflow; 0 for none."
                    ),
                ),
                ("lane", models.TextField(default="", help_text="Its concurrency key.")),
                ("lane_size", models.PositiveIntegerField(default=1)),
                ("in_lane", models.BooleanField(default=False, help_text="Its turn has come.")),
                ("changed_at", models.DateTimeField(help_text="When it entered its state.")),
                (
                    "next_action",
                    models.CharField(
                        choices=[
                            ("safe_to_retry", "Safe to retry"),
                            ("needs_approval", "Needs approval"),
                            ("source_changed", "Source changed"),
                            ("manual_fix_required", "Manual fix required"),
                        ],
                        default="",
                        max_length=20,
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("backoff", "Backing off"),
                            ("settling", "Finding out whether a write happened"),
                            ("timer", "Waiting for a timer"),
                            ("signal", "Waiting for a signal"),
                            ("child", "Waiting for a child run"),
                            ("turn", "Waiting for its turn"),
                            ("rate", "Held back by a rate limit"),
                            ("approval", "Waiting for approval"),
                            ("review", "Waiting for a review"),
                            ("paused", "Paused"),
                            ("question", "Waiting for an answer"),
                            ("crashed", "Its worker stopped"),
                            ("unavailable", "A service kept failing"),
                            ("error", "An error"),
                            ("held", "Held for a person"),
                            ("rejected", "A write was refused"),
                            ("kills_worker", "A step kills or hangs its worker"),
                            ("breaker", "Too many items failed in the same way"),
                            ("timed_out", "A signal did not come"),
                            ("child_failed", "A child run failed"),
                            ("credential", "A credential is missing or expired"),
                            ("budget", "A budget is used up"),
                            ("drift", "An assumption changed"),
                            ("unknown_effect", "A write may have happened"),
                            ("unproven_absent", "A write may still land"),
                            ("lost_result", "A write's result could not be stored"),
                            ("changed_call", "A call differs from its record"),
                            ("changed_effect", "A write was made with other arguments"),
                            ("unreached", "Recorded writes are no longer reached"),
                            ("approval_expired", "An approval expired"),
                            ("approval_rejected", "A reviewer said no"),
                        ],
                        default="",
                        max_length=30,
                    ),
                ),
                ("subject", models.TextField(default="")),
                (
                    "summary",
                    models.TextField(
                        default="", help_text="Why it is not running, in plain words."
                    ),
                ),
                ("needs_person_since", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("result", models.TextField(default="")),
                ("disturbed", models.BooleanField(default=False)),
                (
                    "has_gaps",
                    models.BooleanField(default=False, help_text="An operator skipped something."),
                ),
                ("rolling_back", models.BooleanField(default=False)),
                (
                    "epoch",
                    models.PositiveIntegerField(
                        default=0, help_text="Records older than it may be redone."
                    ),
                ),
                ("interventions", models.PositiveIntegerField(default=0)),
                (
                    "restored_at",
                    models.DateTimeField(
                        help_text="Its ledger may lack earlier writes.", null=True
                    ),
                ),
                ("fence", models.PositiveIntegerField(default=0)),
                ("worker", models.TextField(default="")),
                ("lease_until", models.DateTimeField(null=True)),
                ("wakes", models.PositiveIntegerField(default=0)),
                ("pause_asked", models.BooleanField(default=False)),
                ("tell_parent", models.BooleanField(default=False)),
                (
                    "crashes",
                    models.PositiveIntegerField(default=0, help_text="In a row, with no progress."),
                ),
                (
                    "current_call",
                    ledger.fields.JSONText(
                        default=dict, help_text="Kept after repeated crashes, or on a hang."
                    ),
                ),
                (
                    "suspect",
                    ledger.fields.JSONText(
                        default=dict, help_text="The current call at the last crash."
                    ),
                ),
                (
                    "ledger",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runsconsole_ledger.ledger",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="runsconsole_runs.run",
                    ),
                ),
                (
                    "restart_of",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="restarts",
                        to="runsconsole_runs.run",
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_run",
            },
            bases=(django_fsm.FSMModelMixin, models.Model),
        ),
        migrations.CreateModel(
            name="Pickup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField()),
                ("at", models.DateTimeField(db_index=True)),
                ("seconds", models.FloatField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runsconsole_runs.run",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_pickup",
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("channel", models.CharField(max_length=50)),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("needs_person", "Needs Person"),
                            ("approval_asked", "Approval Asked"),
                            ("approval_expiring", "Approval Expiring"),
                            ("deliverable", "Deliverable"),
                            ("finished", "Finished"),
                        ],
                        max_length=20,
                    ),
                ),
                ("approval", models.UUIDField(null=True)),
                (
                    "facts",
                    ledger.fields.JSONText(
                        default=dict, help_text="What the message says, as it was at the time."
                    ),
                ),
                (
                    "interventions",
                    models.PositiveIntegerField(help_text="The run's, when the wait began."),
                ),
                ("created_at", models.DateTimeField(db_index=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("sent", "Sent"),
                            ("dropped", "Dropped"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("due_at", models.DateTimeField(help_text="Null unless it is pending.", null=True)),
                (
                    "message",
                    models.UUIDField(help_text="Its group's id, the same at every try.", null=True),
                ),
                ("tries", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(default="")),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runsconsole_runs.run",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_notice",
            },
        ),
        migrations.CreateModel(
            name="BulkEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workflow", models.CharField(max_length=100)),
                ("step", models.TextField(default="")),
                (
                    "items",
                    ledger.fields.JSONText(
                        default=list, help_text="Their keys; empty for the whole run."
                    ),
                ),
                (
                    "size",
                    models.PositiveIntegerField(
                        default=1, help_text="How many runs or items it counts as."
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planning", "Being checked"),
                            ("ready", "Ready"),
                            ("left_out", "Left out"),
                            ("queued", "Queued"),
                            ("asked", "Awaiting approval"),
                            ("approving", "Approved, queued"),
                            ("rejecting", "Rejected, queued"),
                            ("done", "Done"),
                            ("refused", "Not done"),
                        ],
                        default="planning",
                        max_length=10,
                    ),
                ),
                ("action", models.CharField(default="", max_length=20)),
                ("tier", models.PositiveSmallIntegerField(default=0)),
                (
                    "preview",
                    ledger.fields.JSONText(
                        default=dict, help_text="What the planner said, and of which facts."
                    ),
                ),
                (
                    "outcome",
                    models.TextField(
                        default="", help_text="What came of it, or why it is left out."
                    ),
                ),
                ("decision_note", models.TextField(default="")),
                ("not_before", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "approval",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="bulk_entry",
                        to="runsconsole_approvals.approval",
                    ),
                ),
                (
                    "bulk",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entries",
                        to="runsconsole_runs.bulk",
                    ),
                ),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runsconsole_runs.run",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "bulk entries",
                "db_table": "runsconsole_bulk_entry",
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=100, unique=True)),
                ("workflow", models.CharField(max_length=100)),
                ("cron", models.CharField(max_length=200)),
                ("zone", models.CharField(max_length=64)),
                (
                    "input",
                    models.TextField(
                        help_text="JSON, as it was given. It is checked at each firing."
                    ),
                ),
                ("goal", models.TextField(default="")),
                ("auto", ledger.fields.JSONText(default=list)),
                (
                    "catch_up",
                    models.CharField(
                        choices=[
                            ("latest", "Start one run, for the latest"),
                            ("all", "Start a run for each"),
                            ("none", "Start none"),
                        ],
                        default="latest",
                        max_length=6,
                    ),
                ),
                (
                    "next_at",
                    models.DateTimeField(
                        db_index=True, help_text="Null while it is paused.", null=True
                    ),
                ),
                (
                    "run_as",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_schedule",
            },
        ),
        migrations.CreateModel(
            name="Firing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("error", models.TextField(default="", help_text="Why it started no run.")),
                (
                    "missed",
                    models.PositiveIntegerField(
                        default=0, help_text="Earlier times that it stands for."
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="runsconsole_runs.run",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="firings",
                        to="runsconsole_runs.schedule",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_firing",
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_identity",
                "constraints": [
                    models.UniqueConstraint(fields=("issuer", "subject"), name="rc_identity_once")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("state", "queued")),
                fields=["-priority", "changed_at"],
                name="rc_run_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="rc_run_due"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["state", "-created_at"], name="rc_run_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["-created_at"], name="rc_run_newest"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("needs_person_since__isnull", False)),
                fields=["needs_person_since"],
                name="rc_run_inbox",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("tell_parent", True)), fields=["parent"], name="rc_run_to_tell"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("ended_at", None), ("lane__gt", "")),
                fields=["workflow", "lane", "created_at"],
                name="rc_run_lane",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("deadline__isnull", False), ("ended_at", None)),
                fields=["deadline"],
                name="rc_run_deadline",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("start_key", ""), _negated=True),
                fields=("start_key",),
                name="rc_run_start_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("lease_until__isnull", False), ("state", "running")),
                    models.Q(
                        models.Q(("state", "running"), _negated=True), ("lease_until__isnull", True)
                    ),
                    _connector="OR",
                ),
                name="rc_run_leased_iff_running",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("ended_at__isnull", True),
                        (
                            "state__in",
                            (
                                "queued",
                                "running",
                                "paused",
                                "retrying",
                                "blocked",
                                "awaiting_approval",
                                "waiting",
                                "partial_complete",
                            ),
                        ),
                    ),
                    models.Q(
                        ("ended_at__isnull", False),
                        (
                            "state__in",
                            ("completed", "recovered", "partial_complete", "failed_closed"),
                        ),
                    ),
                    _connector="OR",
                ),
                name="rc_run_ended_iff_final",
            ),
        ),
        migrations.AddConstraint(
            model_name="pickup",
            constraint=models.UniqueConstraint(fields=("run", "since"), name="rc_pickup_once"),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["channel", "due_at"],
                name="rc_notice_due",
            ),
        ),
        migrations.AddIndex(
            model_name="bulkentry",
            index=models.Index(
                condition=models.Q(("ended_at__isnull", True)),
                fields=["state", "id"],
                name="rc_bulk_entry_open",
            ),
        ),
        migrations.AddIndex(
            model_name="bulkentry",
            index=models.Index(fields=["bulk", "run"], name="rc_bulk_entry_run"),
        ),
        migrations.AddConstraint(
            model_name="firing",
            constraint=models.UniqueConstraint(
                fields=("schedule", "due_at"), name="rc_firing_once"
            ),
        ),
    ]
