from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_approvals", "0002_state_machine"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="description",
            field=models.TextField(default="", help_text="Of the write that it is about, if any."),
        ),
    ]
