import uuid
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import ledger.fields
from ledger import postgres_indexes

_EFFECTS = "runsconsole_effect"


def add_indexes(apps: Any, editor: Any) -> None:
    postgres_indexes.add_for_keys(editor, "rc_item", "runsconsole_item", "key")
    postgres_indexes.add_for_keys(editor, "rc_once", "runsconsole_once_name", "name")
    postgres_indexes.add_trigrams(editor, "rc_run_text_pieces", "runsconsole_run_text", "text")
    # Neither of these two gets an entry for an ordinary write.
    by_time = "USING brin (at) WITH (pages_per_range = 32, autosummarize = on)"
    postgres_indexes.add(editor, "rc_effect_time", _EFFECTS, by_time)
    repeated = """(at) WHERE writes > 1 OR attempts LIKE '%"repeat":true%'"""
    postgres_indexes.add(editor, "rc_effect_repeated", _EFFECTS, repeated)


def remove_indexes(apps: Any, editor: Any) -> None:
    of_keys = [f"rc_{table}_{kind}" for table in ("item", "once") for kind in ("pieces", "short")]
    postgres_indexes.remove(
        editor, *of_keys, "rc_run_text_pieces", "rc_effect_time", "rc_effect_repeated"
    )


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_ledger", "0009_undone_writes"),
        ("runsconsole_runs", "0015_stream_events"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Reconciliation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "ledgers",
                    ledger.fields.JSONText(
                        default=list, help_text="Of that run, its restarts and its children."
                    ),
                ),
                (
                    "label",
                    models.TextField(
                        default="", help_text="Of the effect; empty for every effect."
                    ),
                ),
                (
                    "source",
                    models.TextField(
                        default="", help_text="Finds its writes under earlier labels."
                    ),
                ),
                ("since", models.DateTimeField(null=True)),
                ("until", models.DateTimeField(null=True)),
                (
                    "workflows",
                    ledger.fields.JSONText(default=list, help_text="Those whose writes it covers."),
                ),
                ("requested_by", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("total", models.PositiveIntegerField(default=0)),
                ("asked", models.PositiveIntegerField(default=0)),
                ("agreed", models.PositiveIntegerField(default=0)),
                ("differed", models.PositiveIntegerField(default=0)),
                (
                    "position",
                    models.BigIntegerField(
                        default=0, help_text="The id of the last write dealt with."
                    ),
                ),
                (
                    "last",
                    models.BigIntegerField(
                        default=0, help_text="The id of the last write that it covers."
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(help_text="When a worker may go on with it.", null=True),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                ("stopped_by", models.TextField(default="")),
            ],
            options={
                "db_table": "runsconsole_reconciliation",
            },
        ),
        migrations.CreateModel(
            name="ReconciliationEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64, verbose_name="idempotency key")),
                ("label", models.TextField()),
                ("description", models.TextField()),
                ("item_key", models.TextField(default="")),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("missing", "Missing at the receiver"),
                            ("landed", "In doubt, but the receiver has it"),
                            ("unexpected", "Recorded as not made, but the receiver has it"),
                            ("no_lookup", "It has no lookup"),
                            ("no_code", "Its code is not loaded"),
                            ("failed", "The lookup failed"),
                            ("cannot_tell", "The lookup cannot tell"),
                            ("blind", "The lookup may be blind"),
                            ("too_old", "The receiver may no longer keep it"),
                            ("in_doubt", "Still in doubt"),
                            ("changing", "It was being sent or undone"),
                        ],
                        max_length=12,
                    ),
                ),
                ("detail", models.TextField(default="")),
                ("at", models.DateTimeField()),
                (
                    "is_latest",
                    models.BooleanField(
                        default=False, help_text="No later check has overtaken it."
                    ),
                ),
                ("needs_person", models.BooleanField(default=False)),
                (
                    "closed_by",
                    models.TextField(default="", help_text="The person who closed it, if one did."),
                ),
                ("closing_note", models.TextField(default="")),
            ],
            options={
                "verbose_name_plural": "reconciliation entries",
                "db_table": "runsconsole_reconciliation_entry",
            },
        ),
        migrations.CreateModel(
            name="RunText",
            fields=[
                (
                    "ledger",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runsconsole_ledger.ledger",
                    ),
                ),
                (
                    "text",
                    models.TextField(
                        default="", help_text="Empty while the run's start has not committed."
                    ),
                ),
                (
                    "input_epoch",
                    models.PositiveIntegerField(
                        default=0, help_text="Of the run, when it was read."
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_run_text",
            },
        ),
        migrations.CreateModel(
            name="WriteCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.DateTimeField()),
                ("workflow", models.CharField(max_length=100)),
                ("writes", models.IntegerField()),
            ],
            options={
                "db_table": "runsconsole_write_count",
            },
        ),
        migrations.RemoveIndex(
            model_name="run",
            name="rc_run_state",
        ),
        migrations.RemoveIndex(
            model_name="run",
            name="rc_run_inbox",
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["state", "workflow", "-created_at"], name="rc_run_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("ended_at__isnull", False)),
                fields=["ended_at", "workflow", "state", "disturbed", "rolling_back", "id"],
                name="rc_run_ended",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("input_epoch__gt", 0)),
                fields=["ledger", "input_epoch"],
                name="rc_run_input_changed",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("needs_person_since__isnull", False)),
                fields=["needs_person_since", "cause", "state", "workflow", "owner"],
                name="rc_run_inbox",
            ),
        ),
        migrations.AddField(
            model_name="reconciliation",
            name="run",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="runsconsole_runs.run",
            ),
        ),
        migrations.AddField(
            model_name="reconciliationentry",
            name="reconciliation",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="entries",
                to="runsconsole_runs.reconciliation",
            ),
        ),
        migrations.AddField(
            model_name="reconciliationentry",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="runsconsole_runs.run",
            ),
        ),
        migrations.AddIndex(
            model_name="runtext",
            index=models.Index(
                condition=models.Q(("text", "")), fields=["ledger"], name="rc_run_text_gap"
            ),
        ),
        migrations.AddConstraint(
            model_name="writecount",
            constraint=models.UniqueConstraint(fields=("hour", "workflow"), name="rc_count_once"),
        ),
        migrations.AddIndex(
            model_name="reconciliation",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["due_at"],
                name="rc_reconciliation_due",
            ),
        ),
        migrations.AddIndex(
            model_name="reconciliationentry",
            index=models.Index(
                condition=models.Q(("needs_person", True)),
                fields=["run"],
                name="rc_difference_open",
            ),
        ),
        migrations.AddConstraint(
            model_name="reconciliationentry",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_latest", True)), fields=("key",), name="rc_difference_once"
            ),
        ),
        migrations.RunPython(add_indexes, remove_indexes),
    ]
