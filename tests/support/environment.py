"""Keeps a developer's own database, broker and settings out of the tests."""

import os

_CONFIGURATION = ("RUNSCONSOLE_", "DJANGO_", "CELERY_", "DATABASE_URL", "REDIS_URL", "PG")


def clean_environment():
    return {
        name: value for name, value in os.environ.items() if not name.startswith(_CONFIGURATION)
    }
