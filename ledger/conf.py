"""Settings: Django's RUNSCONSOLE_<NAME> if there is one, else the environment's, else a default."""

import math
import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


def setting(name: str, default: Any = None) -> Any:
    full = f"RUNSCONSOLE_{name}"
    value = getattr(settings, full, None)
    return (os.environ.get(full) or default) if value is None else value


def number(name: str, default: float) -> float:
    value = setting(name, default)
    try:
        if 0 < float(value) < math.inf:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ImproperlyConfigured(f"RUNSCONSOLE_{name} must be a number above 0, not {value!r}.")


def names(name: str) -> list[str]:
    """A list, or a comma-separated string."""
    value = setting(name, ())
    parts = value.split(",") if isinstance(value, str) else value
    return [part.strip() for part in parts if part.strip()]


def home() -> Path:
    """The data folder."""
    return Path(setting("HOME", ".runsconsole")).expanduser().absolute()


def lease_seconds() -> float:
    return number("LEASE_SECONDS", 30)
