"""SQLite in the data folder, or the PostgreSQL that DATABASE_URL names."""

import math
from pathlib import Path
from typing import Any

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from ledger.common.settings import SETTINGS
from runsconsole.settings.environment import flag, seconds, text

SQLITE_FILE = "db.sqlite3"
_URL_ADVICE = (
    "DATABASE_URL must look like postgres://user:password@host:5432/name, with special "
    "characters percent-encoded. Unset it to use the embedded database."
)


def database_settings(folder: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    return postgres_settings(url) if url else sqlite_settings(folder / SQLITE_FILE)


def sqlite_settings(path: Path) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(path),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL",
            # A deferred transaction that turns into a write fails at once instead of waiting.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
        },
    }


def postgres_settings(url: str) -> dict[str, Any]:
    try:
        config = dict[str, Any](
            dj_database_url.parse(url, conn_max_age=None, conn_health_checks=True)
        )
    except ValueError:
        # The parser's own message could quote the password.
        raise ImproperlyConfigured(_URL_ADVICE) from None
    if config["ENGINE"] != "django.db.backends.postgresql" or not config["NAME"]:
        raise ImproperlyConfigured(_URL_ADVICE)

    options = {
        # A server that vanishes without closing its sockets must not hang a worker for ever.
        "connect_timeout": 5,
        "keepalives": 1,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "tcp_user_timeout": 25_000,
        # Statements may be prepared, but psycopg is to prepare none itself: see ledger.libpq.
        "prepare_threshold": 10**9,
        **config.get("OPTIONS", {}),
    }
    if flag("RUNSCONSOLE_PGBOUNCER"):
        # Transaction pooling keeps no session state, and PgBouncer refuses start-up options:
        # behind it, ledger.transactions sets the idle timeout below for each transaction.
        options["prepare_threshold"] = None
        config["DISABLE_SERVER_SIDE_CURSORS"] = True
    else:
        config["OWN_SESSIONS"] = True  # see ledger.transactions
        # Frees the row locks of a frozen worker by the time that its lease lapses.
        lease_ms = math.ceil(
            seconds("RUNSCONSOLE_LEASE_SECONDS", SETTINGS["lease_seconds"].default) * 1000
        )
        idle_limit = f"-c idle_in_transaction_session_timeout={lease_ms}"
        # Compiling a query takes PostgreSQL longer than running any of ours.
        options["options"] = f"{idle_limit} -c jit=off {options.get('options', '')}".strip()
    return {**config, "OPTIONS": options}
