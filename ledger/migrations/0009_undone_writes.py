from typing import Any

from django.db import migrations, models


def settle_restarted(apps: Any, editor: Any) -> None:
    """Give the writes of a restarted run what its successor has found out about them."""
    writes = apps.get_model("runsconsole_ledger", "Effect").objects.using(editor.connection.alias)
    known = ("state", "attempts", "writes", "result", "undone_at")
    for old in writes.filter(state__in=("attempted", "unknown")):
        copies = writes.filter(key=old.key, path=old.path, seq=old.seq, inherited=True)
        new = copies.filter(pk__gt=old.pk).order_by("pk").last()
        if new and new.attempts[0]["started"] == old.attempts[0]["started"]:
            writes.filter(pk=old.pk).update(**{name: getattr(new, name) for name in known})


class Migration(migrations.Migration):
    dependencies = [
        ("runsconsole_ledger", "0008_signal_ids_and_published"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(
                condition=models.Q(("undone_at__isnull", False)),
                fields=["ledger", "undone_at"],
                name="rc_effect_undone",
            ),
        ),
        migrations.RunPython(settle_restarted, migrations.RunPython.noop),
    ]
