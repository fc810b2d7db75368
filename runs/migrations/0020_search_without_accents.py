from typing import Any

from django.db import migrations

from ledger import postgres_indexes


def add_indexes(apps: Any, editor: Any) -> None:
    postgres_indexes.add_for_accents(editor, "rc_item_accented", "runsconsole_item", "key")
    postgres_indexes.add_for_accents(editor, "rc_once_accented", "runsconsole_once_name", "name")


def remove_indexes(apps: Any, editor: Any) -> None:
    postgres_indexes.remove(editor, "rc_item_accented", "rc_once_accented")


def drop_copies(apps: Any, editor: Any) -> None:
    """Workers copy each run's text anew. Until then, a search reads the runs themselves."""
    apps.get_model("runsconsole_runs", "RunText").objects.using(
        editor.connection.alias
    ).all().delete()


class Migration(migrations.Migration):
    dependencies = [("runsconsole_runs", "0019_entered_credentials_and_uploads")]

    operations = [
        migrations.RunPython(add_indexes, remove_indexes),
        migrations.RunPython(drop_copies, drop_copies),
    ]
