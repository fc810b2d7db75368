"""Settings: Django's RUNSCONSOLE_<NAME> if there is one, else the environment's, else a default."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

T = TypeVar("T")


class Setting(Generic[T]):
    """Read at each use, so that a test or a drill can override it."""

    def __init__(self, parse: Callable[[Any], T], default: Any = None) -> None:
        self.parse, self.default = parse, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = f"RUNSCONSOLE_{name.upper()}"

    @property
    def given(self) -> Any:
        value = getattr(settings, self.name, None)
        return os.environ.get(self.name) or None if value is None else value

    def __get__(self, instance: object, owner: type) -> T:
        value = self.default if (given := self.given) is None else given
        try:
            return self.parse(value)
        except (TypeError, ValueError):
            message = f"{self.name} must be a number above 0, not {value!r}."
            raise ImproperlyConfigured(message) from None


def _number(value: Any) -> float:
    if not 0 < float(value) < math.inf:
        raise ValueError
    return float(value)


def _names(value: Any) -> list[str]:
    """A list, or a comma-separated string."""
    parts = value.split(",") if isinstance(value, str) else value or ()
    return [part.strip() for part in parts if part.strip()]


def _as_given(value: Any) -> Any:
    return value


class Settings:
    """docs/settings.md describes each."""

    api_max_bytes = Setting(_number, 2 * 2**20)
    api_requests_per_minute = Setting(_number, 600)
    approval_seconds = Setting(_number, 3 * 86400)
    concurrency = Setting(_number, 8)
    credential_reader = Setting(_as_given)
    database_seconds = Setting(_number, 120)
    demo_model = Setting(str, "scripted")
    demo_model_url = Setting(_as_given)
    direct_database_url = Setting(_as_given)
    expiry_warning_seconds = Setting(_number, 3600)
    field_key = Setting(_as_given)
    field_key_fallbacks = Setting(_names)
    home = Setting(lambda value: Path(value).expanduser().absolute(), ".runsconsole")
    item_connections = Setting(_number, 20)
    lease_seconds = Setting(_number, 30)
    lock_folder = Setting(_as_given)
    login_attempts = Setting(_number, 5)
    login_window_seconds = Setting(_number, 900)
    metrics_token = Setting(_as_given)
    notices = Setting(_as_given)
    oidc_client_id = Setting(_as_given)
    oidc_client_secret = Setting(_as_given)
    oidc_issuer = Setting(_as_given)
    oidc_role_prefix = Setting(str, "")
    oidc_roles_claim = Setting(str, "roles")
    oidc_scopes = Setting(_as_given)
    proxies = Setting(_number, 1)
    queues = Setting(_names, "default")
    recheck_seconds = Setting(_number, 60)
    retention_days = Setting(lambda value: _number(value) if value else None)
    shutdown_seconds = Setting(_number, 60)
    slice_seconds = Setting(_number, 10)
    standalone = Setting(bool)
    sweep_seconds = Setting(_number, 0.1)
    upload_mb = Setting(_number, 50)
    url = Setting(_as_given)
    use_celery = Setting(lambda value: str(value).lower() not in {"0", "false", "no", "off"}, True)
    workflow_code_seconds = Setting(_number, 3600)
    workflows = Setting(_names)


conf = Settings()
SETTINGS = {name: each for name, each in vars(Settings).items() if isinstance(each, Setting)}
