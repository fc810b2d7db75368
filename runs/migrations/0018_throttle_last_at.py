import time
from typing import Any

from django.db import migrations, models


def err_on_the_late_side(apps: Any, schema_editor: Any) -> None:
    """The column held the next free turn. The last write was at or before that, and before now."""
    throttles = apps.get_model("runsconsole_runs", "Throttle").objects
    now = time.time()
    throttles.using(schema_editor.connection.alias).filter(last_at__gt=now).update(last_at=now)


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_runs", "0017_queues_and_overlap"),
    ]

    operations = [
        migrations.RenameField("throttle", "next_at", "last_at"),
        migrations.RenameField("throttle", "queue_at", "parked_until"),
        migrations.AlterField(
            model_name="throttle",
            name="last_at",
            field=models.FloatField(
                default=0, help_text="The latest time that was given to a write."
            ),
        ),
        migrations.AlterField(
            model_name="throttle",
            name="parked_until",
            field=models.FloatField(default=0, help_text="No parked run is to wake later."),
        ),
        migrations.AddField(
            model_name="throttle",
            name="interval",
            field=models.FloatField(default=0, help_text="In the code that last asked for a turn."),
        ),
        migrations.RunPython(err_on_the_late_side, migrations.RunPython.noop),
    ]
