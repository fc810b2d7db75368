from typing import Any

from django.db import migrations, models
from django.db.models import Q

# Runs that have ended say it only in their summary. The first of these that fits counts.
_ENDINGS = {
    "by_parent": Q(summary__startswith="Its parent, the run "),
    "discarded": Q(summary__startswith="It was discarded at the request of "),
    "terminated": Q(summary__regex=r"^\S+ terminated it\. Reason: "),
    "restarted": Q(summary__regex=r"^\S+ restarted it as the run "),
    "rolled_back": Q(rolling_back=True),
    "cancelled": ~Q(cancel_note=""),
}


def read_endings(apps: Any, schema_editor: Any) -> None:
    runs = apps.get_model("runsconsole_runs", "Run").objects.using(schema_editor.connection.alias)
    for ending, which in _ENDINGS.items():
        runs.filter(which, state="failed_closed", ending="").update(ending=ending)


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_runs", "0020_search_without_accents"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="ending",
            field=models.CharField(
                choices=[
                    ("cancelled", "Cancelled"),
                    ("rolled_back", "Rolled back"),
                    ("terminated", "Terminated"),
                    ("discarded", "Discarded"),
                    ("restarted", "Restarted"),
                    ("by_parent", "Ended by its parent"),
                ],
                db_default="",
                default="",
                max_length=20,
            ),
        ),
        migrations.RunPython(read_endings, migrations.RunPython.noop),
    ]
