from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runsconsole_ledger", "0012_once_names_by_run")]

    operations = [
        migrations.AddIndex(
            model_name="blocker",
            index=models.Index(
                condition=models.Q(
                    ("state__in", ("blocked", "failed")), models.Q(("scope", ""), _negated=True)
                ),
                fields=["cause"],
                name="rc_blocker_stuck_item",
            ),
        ),
    ]
