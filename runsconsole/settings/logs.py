"""Logs go to standard error: with DEBUG off, Django's default would only mail them."""

from django.core.exceptions import ImproperlyConfigured

from runsconsole.settings.environment import text, words

_FORMATTERS = {
    "text": {"()": "runsconsole.observability.TextFormatter"},
    "json": {"()": "runsconsole.observability.JsonFormatter"},
}
_format = text("RUNSCONSOLE_LOG_FORMAT", "text").lower()
if _format not in _FORMATTERS:
    raise ImproperlyConfigured(f"RUNSCONSOLE_LOG_FORMAT must be text or json, not {_format!r}.")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": _FORMATTERS,
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # What a step logs of its work also shows on its run's page.
        **{name.partition(".")[0]: {"level": "INFO"} for name in words("RUNSCONSOLE_WORKFLOWS")},
        "django": {"level": "ERROR"},
        **{
            package: {"level": text("RUNSCONSOLE_LOG_LEVEL", "WARNING").upper()}
            for package in ("runsconsole", "runs", "approvals", "ledger")
        },
    },
}
