import django.db.models.deletion
from django.db import migrations, models

import ledger.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Ledger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("audit_count", models.PositiveIntegerField(default=0)),
                ("audit_head", models.CharField(default="", max_length=64)),
            ],
            options={
                "db_table": "runsconsole_ledger",
            },
        ),
        migrations.CreateModel(
            name="Item",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("batch", models.TextField(help_text="The path of its batch.")),
                ("path", models.TextField()),
                ("key", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("completed", "Completed"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                            ("removed", "No longer in the input"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("digest", models.CharField(default="", max_length=32)),
                ("result", models.TextField(default="")),
                (
                    "reason",
                    models.TextField(default="", help_text="Why it was skipped or has failed."),
                ),
                (
                    "skipped_by",
                    models.TextField(default="", help_text="An operator; empty for the workflow."),
                ),
                (
                    "added_later",
                    models.BooleanField(default=False, help_text="A recovery brought it in."),
                ),
                ("epoch", models.PositiveIntegerField(default=0)),
                ("at", models.DateTimeField()),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_item",
                "indexes": [
                    models.Index(fields=["ledger", "state", "id"], name="rc_item_state"),
                    models.Index(fields=["key"], name="rc_item_key"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("ledger", "path"), name="rc_item_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Effect",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.TextField(
                        default="", help_text="The path of the item; empty for the run."
                    ),
                ),
                ("path", models.TextField(help_text="Finds the call again on resume.")),
                ("name", models.TextField()),
                ("item_key", models.TextField(default="")),
                ("seq", models.BigIntegerField(help_text="Orders the calls of one ledger.")),
                ("digest", models.CharField(help_text="Of the arguments.", max_length=32)),
                ("at", models.DateTimeField()),
                ("superseded_at", models.DateTimeField(null=True)),
                ("key", models.CharField(max_length=64, verbose_name="idempotency key")),
                ("generation", models.PositiveIntegerField(default=0)),
                ("label", models.TextField()),
                ("source", models.TextField(help_text="The module and name of its function.")),
                ("arguments", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("attempted", "Attempted"),
                            ("happened", "Happened"),
                            ("not_happened", "Did not happen"),
                            ("unknown", "Unknown"),
                        ],
                        max_length=12,
                    ),
                ),
                ("attempts", ledger.fields.JSONText(default=list)),
                (
                    "writes",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="Attempts known to have landed."
                    ),
                ),
                (
                    "result",
                    models.TextField(
                        help_text="Null until it happened, or if unstorable.", null=True
                    ),
                ),
                ("can_verify", models.BooleanField(default=False)),
                ("can_undo", models.BooleanField(default=False)),
                (
                    "undoes",
                    models.CharField(
                        default="", help_text="The key that it compensates.", max_length=64
                    ),
                ),
                ("undone_at", models.DateTimeField(null=True)),
                (
                    "inherited",
                    models.BooleanField(default=False, help_text="Taken over in a restart."),
                ),
                (
                    "waived",
                    models.BooleanField(default=False, help_text="No pass has to reach it."),
                ),
                (
                    "overridden",
                    models.BooleanField(default=False, help_text="Its item may leave the input."),
                ),
                ("accepted_digest", models.CharField(default="", max_length=32)),
                ("lookup_due_at", models.DateTimeField(null=True)),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_effect",
                "indexes": [
                    models.Index(
                        fields=[
                            "ledger",
                            "state",
                            "seq",
                            "label",
                            "can_undo",
                            "undoes",
                            "undone_at",
                        ],
                        name="rc_effect_state",
                    ),
                    models.Index(
                        fields=["ledger", "item_key", "state", "seq"], name="rc_effect_item"
                    ),
                    models.Index(
                        condition=models.Q(("lookup_due_at__isnull", False)),
                        fields=["lookup_due_at"],
                        name="rc_effect_lookup",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("key", "ledger"), name="rc_effect_key"),
                    models.UniqueConstraint(
                        condition=models.Q(("superseded_at__isnull", True)),
                        fields=("ledger", "path"),
                        name="rc_effect_once",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.TextField(
                        default="", help_text="The path of the item; empty for the run."
                    ),
                ),
                ("path", models.TextField(help_text="Finds the call again on resume.")),
                ("name", models.TextField()),
                ("item_key", models.TextField(default="")),
                ("seq", models.BigIntegerField(help_text="Orders the calls of one ledger.")),
                ("digest", models.CharField(help_text="Of the arguments.", max_length=32)),
                ("at", models.DateTimeField()),
                ("superseded_at", models.DateTimeField(null=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("step", "Step"),
                            ("sleep", "Sleep"),
                            ("signal", "Signal"),
                            ("child", "Child"),
                            ("result", "Result of a child"),
                            ("review", "Review"),
                            ("ask", "Ask"),
                            ("credential", "Credential"),
                            ("spend", "Spend"),
                            ("artifact", "Artifact"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "arguments",
                    models.TextField(
                        default="", help_text="Their beginning, to show on a mismatch."
                    ),
                ),
                ("value", models.TextField()),
                (
                    "basis",
                    models.TextField(
                        default="", help_text="JSON: the assumptions it rests on, by digest."
                    ),
                ),
                ("epoch", models.PositiveIntegerField(default=0)),
                ("stale", models.BooleanField(default=False)),
                (
                    "supplied_by",
                    models.TextField(default="", help_text="The person who set the value, if any."),
                ),
                ("superseded_why", models.TextField(default="")),
                ("started_at", models.DateTimeField()),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_checkpoint",
                "indexes": [
                    models.Index(fields=["ledger", "seq", "scope"], name="rc_checkpoint_order")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("superseded_at__isnull", True)),
                        fields=("ledger", "path"),
                        name="rc_checkpoint_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("spent", models.TextField(default="0")),
                ("limit", models.TextField(default="", help_text="Empty for none.")),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_budget",
                "constraints": [
                    models.UniqueConstraint(fields=("ledger", "name"), name="rc_budget_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Blocker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.TextField(
                        default="", help_text="The path of the item; empty for the run."
                    ),
                ),
                ("item_key", models.TextField(default="")),
                (
                    "path",
                    models.TextField(
                        default="", help_text="Of the call that stopped, if it was one."
                    ),
                ),
                ("step", models.TextField(default="")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("released", "Released"),
                            ("retrying", "Retrying"),
                            ("blocked", "Blocked"),
                            ("awaiting_approval", "Awaiting Approval"),
                            ("waiting", "Waiting"),
                            ("failed", "Failed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("cause", models.CharField(max_length=30)),
                (
                    "subject",
                    models.TextField(
                        default="", help_text="Groups one cause: a credential's name, say."
                    ),
                ),
                ("message", models.TextField()),
                ("detail", ledger.fields.JSONText(default=dict)),
                ("traceback", models.TextField(default="")),
                ("tries", models.PositiveIntegerField(default=0)),
                ("max_tries", models.PositiveIntegerField(default=0)),
                ("since", models.DateTimeField()),
                ("wake_at", models.DateTimeField(null=True)),
                (
                    "released_by",
                    models.CharField(default="", help_text="The action that did.", max_length=20),
                ),
                (
                    "request",
                    models.UUIDField(
                        help_text="The pending approval that would end it.", null=True
                    ),
                ),
                (
                    "note",
                    models.TextField(default="", help_text="What became of the last such request."),
                ),
                ("needs_new_request", models.BooleanField(default=False)),
                (
                    "dormant",
                    models.BooleanField(
                        default=False, help_text="The last pass did not get this far."
                    ),
                ),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_blocker",
                "indexes": [models.Index(fields=["cause", "state"], name="rc_blocker_cause")],
                "constraints": [
                    models.UniqueConstraint(fields=("ledger", "scope"), name="rc_blocker_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope", models.TextField(default="")),
                ("path", models.TextField()),
                ("name", models.TextField()),
                (
                    "waived",
                    models.BooleanField(
                        default=False, help_text="May stay unreached, by an override."
                    ),
                ),
                ("pending", models.IntegerField(default=0)),
                ("completed", models.IntegerField(default=0)),
                ("skipped", models.IntegerField(default=0)),
                ("failed", models.IntegerField(default=0)),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "batches",
                "db_table": "runsconsole_batch",
                "constraints": [
                    models.UniqueConstraint(fields=("ledger", "path"), name="rc_batch_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("at", models.DateTimeField()),
                ("actor", models.TextField(help_text="A user's name, a worker's, or 'engine'.")),
                ("by_person", models.BooleanField(default=False)),
                ("kind", models.CharField(max_length=30)),
                ("message", models.TextField()),
                ("reason", models.TextField(default="")),
                ("from_state", models.CharField(default="", max_length=20)),
                ("to_state", models.CharField(default="", max_length=20)),
                ("data", ledger.fields.JSONText(default=dict)),
                ("hash", models.CharField(max_length=64)),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_audit_event",
                "indexes": [models.Index(fields=["kind", "at"], name="rc_audit_kind")],
                "constraints": [
                    models.UniqueConstraint(fields=("ledger", "number"), name="rc_audit_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Assumption",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.TextField(
                        default="", help_text="The path of the item; empty for the run."
                    ),
                ),
                ("path", models.TextField(help_text="Finds the call again on resume.")),
                ("name", models.TextField()),
                ("item_key", models.TextField(default="")),
                ("seq", models.BigIntegerField(help_text="Orders the calls of one ledger.")),
                ("digest", models.CharField(help_text="Of the arguments.", max_length=32)),
                ("at", models.DateTimeField()),
                ("superseded_at", models.DateTimeField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("holds", "Holds"),
                            ("changed", "Changed"),
                            ("frozen", "Kept as recorded"),
                            ("used", "Used up"),
                        ],
                        default="holds",
                        max_length=10,
                    ),
                ),
                ("arguments", models.TextField(default="")),
                ("value", models.TextField()),
                (
                    "seen",
                    models.TextField(
                        default="", help_text="What the probe found instead, if it changed."
                    ),
                ),
                ("checked_at", models.DateTimeField()),
                ("epoch", models.PositiveIntegerField(default=0)),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_assumption",
                "indexes": [models.Index(fields=["ledger", "seq"], name="rc_assumption_order")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("superseded_at__isnull", True)),
                        fields=("ledger", "path"),
                        name="rc_assumption_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Artifact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope", models.TextField(default="")),
                ("path", models.TextField(help_text="Of the checkpoint that made it.")),
                ("name", models.TextField()),
                ("item_key", models.TextField(default="")),
                ("version", models.PositiveIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("deliverable", "Deliverable"),
                            ("draft", "Draft"),
                            ("working", "Working"),
                        ],
                        max_length=12,
                    ),
                ),
                ("digest", models.CharField(max_length=64, verbose_name="SHA-256")),
                ("content", models.BinaryField()),
                ("size", models.PositiveIntegerField()),
                ("is_text", models.BooleanField(help_text="If so, the content is UTF-8.")),
                ("partial", models.BooleanField(default=False)),
                ("stale", models.BooleanField(default=False)),
                (
                    "fate",
                    models.CharField(
                        choices=[
                            ("created", "Created"),
                            ("reused", "Reused"),
                            ("validated", "Validated"),
                            ("regenerated", "Regenerated"),
                            ("superseded", "Superseded"),
                            ("discarded", "Discarded"),
                        ],
                        default="created",
                        max_length=12,
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_artifact",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("ledger", "scope", "name", "version"), name="rc_artifact_version"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Resume",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("fence", models.PositiveIntegerField()),
                ("at", models.DateTimeField()),
                ("worker", models.TextField()),
                (
                    "counts",
                    ledger.fields.JSONText(
                        default=dict, help_text="By reused, rechecked and redone."
                    ),
                ),
                (
                    "examples",
                    ledger.fields.JSONText(
                        default=dict, help_text="The first of each, as [what, why] pairs."
                    ),
                ),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_resume",
                "constraints": [
                    models.UniqueConstraint(fields=("ledger", "fence"), name="rc_resume_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("data", models.TextField()),
                ("at", models.DateTimeField()),
                ("taken_at", models.DateTimeField(null=True)),
                (
                    "ledger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_signal",
                "indexes": [models.Index(fields=["ledger", "name"], name="rc_signal_name")],
            },
        ),
    ]
