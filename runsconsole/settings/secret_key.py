"""The secret key of a site that is given none: made once, and kept in its data folder."""

import os
import secrets
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from ledger.common.folders import make_private


def secret_key(folder: Path) -> str:
    path = folder / "secret_key"
    try:
        if not path.exists():
            _generate(path)
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use the data folder {folder}: {error.strerror}. "
            "Set RUNSCONSOLE_HOME to a folder that you can write to."
        ) from error


def _generate(path: Path) -> None:
    from filelock import FileLock  # Slow to import, and needed on the first start only.

    make_private(path.parent)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        # Readers take no lock, so the key appears under its name whole or not at all.
        draft = path.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(50))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
