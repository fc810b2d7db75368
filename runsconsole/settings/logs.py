"""Logs go to standard error: with DEBUG off, Django's default would only mail them."""

from runsconsole.settings.environment import text

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        **{
            package: {"level": text("RUNSCONSOLE_LOG_LEVEL", "WARNING").upper()}
            for package in ("runsconsole", "runs", "approvals", "ledger")
        },
    },
}
