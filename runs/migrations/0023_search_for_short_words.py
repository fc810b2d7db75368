from typing import Any

from django.db import migrations

from ledger import postgres_indexes

_KEYS = (("rc_item", "runsconsole_item", "key"), ("rc_once", "runsconsole_once_name", "name"))


def widen(apps: Any, editor: Any) -> None:
    for name, table, column in _KEYS:
        postgres_indexes.add_for_unusual(editor, f"{name}_unusual", table, column)
        postgres_indexes.remove(editor, f"{name}_accented")


def narrow(apps: Any, editor: Any) -> None:
    for name, table, column in _KEYS:
        postgres_indexes.add_for_accents(editor, f"{name}_accented", table, column)
        postgres_indexes.remove(editor, f"{name}_unusual")


class Migration(migrations.Migration):
    dependencies = [("runsconsole_runs", "0022_worker_sources")]

    operations = [migrations.RunPython(widen, narrow)]
