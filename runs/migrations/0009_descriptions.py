from typing import Any

from django.db import migrations, models

from ledger.common.chunks import chunks
from runs import descriptions


def give_titles(apps: Any, editor: Any) -> None:
    """Earlier runs get the short values of their input."""
    runs = apps.get_model("runsconsole_runs", "Run").objects.using(editor.connection.alias)
    for ids in chunks(list(runs.values_list("pk", flat=True))):
        for pk, workflow, stored in runs.filter(pk__in=ids).values_list("pk", "workflow", "input"):
            try:
                title = descriptions.stand_in_for_run(workflow, stored)
            except (ValueError, TypeError, RecursionError):
                title = workflow
            runs.filter(pk=pk).update(title=title)


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_runs", "0008_cause_choices"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="title",
            field=models.TextField(default="", help_text="What people call it, from its input."),
        ),
        migrations.RunPython(give_titles, migrations.RunPython.noop),
    ]
