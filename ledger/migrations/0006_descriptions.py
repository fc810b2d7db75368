from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_ledger", "0005_closures"),
    ]

    operations = [
        migrations.AddField(
            model_name="effect",
            name="description",
            field=models.TextField(default="", help_text="From its describe option, if any."),
        ),
    ]
