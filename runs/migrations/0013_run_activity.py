from django.db import migrations

import ledger.fields


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_runs", "0012_bulk_stops"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="activity",
            field=ledger.fields.JSONText(
                default=dict, help_text="Its calls under way, at the last heartbeat."
            ),
        ),
    ]
