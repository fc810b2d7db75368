"""Indexes that only PostgreSQL gets. Without them, pages give the same answers more slowly.

They are made by migrations and named in no model, since SQLite has nothing like them and the
extension `pg_trgm` may be out of reach.
"""

import logging
from typing import Any

from django.db import DatabaseError, transaction

log = logging.getLogger(__name__)

SHORT_NUMBER = "(^|[^0-9])0*[0-9][0-9]?($|[^0-9])"
"""A number of one or two digits has no trigram, so keys with one have an index of their own."""
ACCENTED = r"[\u0027\u0060\u00b4\u00c0-\u024f\u02bc\u0300-\u036f\u1e00-\u1eff\u2018\u2019]"
"""The apostrophes and the accents of Latin letters."""
UNUSUAL = (
    r"[\u0027\u0060\u0080-\u024f\u02bc\u0300-\u036f\u1e00-\u1eff"
    r"\u2000-\u303f\ue000-\uf8ff\ufe00-\uff20]"
)
"""Those, and all punctuation outside ASCII. They hide trigrams, so such keys have an index too."""
_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm'"
# New entries wait in a list, which some writer then has to merge. A short list makes no long stall.
_PENDING_KB = 512


def add_trigrams(editor: Any, name: str, table: str, expression: str) -> None:
    if editor.connection.vendor != "postgresql":
        return
    try:
        with transaction.atomic(editor.connection.alias), editor.connection.cursor() as cursor:
            cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            (schema,) = cursor.execute(_SCHEMA).fetchone()
            cursor.execute(
                f"CREATE INDEX IF NOT EXISTS {name} ON {table} USING gin (({expression}) "
                f"{schema}.gin_trgm_ops) WITH (gin_pending_list_limit = {_PENDING_KB})"
            )
    except DatabaseError as error:
        log.warning("Without pg_trgm, a search reads all of %s: %s", table, error)


def add_for_keys(editor: Any, name: str, table: str, column: str) -> None:
    add_trigrams(editor, f"{name}_pieces", table, f'upper("{column}" COLLATE "C")')
    add(editor, f"{name}_short", table, f'("{column}") WHERE "{column}" ~ \'{SHORT_NUMBER}\'')


def add_for_accents(editor: Any, name: str, table: str, column: str) -> None:
    add(editor, name, table, f'("{column}") WHERE "{column}" ~ \'{ACCENTED}\'')


def add_for_unusual(editor: Any, name: str, table: str, column: str) -> None:
    add(editor, name, table, f'("{column}") WHERE "{column}" ~ \'{UNUSUAL}\'')


def add(editor: Any, name: str, table: str, definition: str) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {table} {definition}", None)


def remove(editor: Any, *names: str) -> None:
    for name in names:
        editor.execute(f"DROP INDEX IF EXISTS {name}")
