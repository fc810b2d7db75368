import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import ledger.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runsconsole_ledger", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("workflow", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("effect", "Effect"),
                            ("step", "Step"),
                            ("review", "Review"),
                            ("action", "Recovery action"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        default="", help_text="The recovery action, if any.", max_length=20
                    ),
                ),
                ("scope", models.TextField(default="")),
                (
                    "path",
                    models.TextField(default="", help_text="Of the call that it is about, if any."),
                ),
                ("item_key", models.TextField(default="")),
                ("title", models.TextField()),
                (
                    "terms",
                    ledger.fields.JSONText(
                        default=list, help_text="Its exact scope, as [label, value] pairs."
                    ),
                ),
                (
                    "details",
                    ledger.fields.JSONText(
                        default=dict, help_text="An action's parameters, or a review's artifact."
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                (
                    "basis",
                    models.TextField(
                        default="", help_text="JSON: the assumptions it rests on, by digest."
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("used", "Used"),
                            ("sent_back", "Sent Back"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("void", "Void"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(default="")),
                ("requested_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("decided_at", models.DateTimeField(null=True)),
                ("decision_note", models.TextField(default="")),
                ("void_reason", models.TextField(default="")),
                (
                    "bound_key",
                    models.CharField(
                        default="", help_text="The write it was used for.", max_length=64
                    ),
                ),
                ("used_at", models.DateTimeField(null=True)),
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
                    "ledger",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="runsconsole_ledger.ledger"
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_approval",
                "indexes": [
                    models.Index(fields=["state", "expires_at"], name="rc_approval_state"),
                    models.Index(fields=["ledger", "path"], name="rc_approval_path"),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("decided_by", None),
                            ("requested_by", None),
                            models.Q(("decided_by", models.F("requested_by")), _negated=True),
                            _connector="OR",
                        ),
                        name="rc_approval_two_people",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RoleGrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("operator", "Operator"),
                            ("reviewer", "Reviewer"),
                            ("admin", "Admin"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "workflow",
                    models.CharField(
                        blank=True, help_text="Empty for every workflow.", max_length=100
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runsconsole_roles",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "runsconsole_role",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("user", "role", "workflow"), name="rc_role_once"
                    )
                ],
            },
        ),
    ]
