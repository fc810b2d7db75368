from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runsconsole_ledger", "0011_entered_credentials_and_uploads")]

    operations = [
        migrations.AddIndex(
            model_name="oncename",
            index=models.Index(fields=["ledger_id"], name="rc_once_ledger"),
        ),
    ]
