from importlib import import_module
from pathlib import Path

from django.apps import AppConfig, apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.backends.signals import connection_created
from django.db.models.signals import post_init

from runs.telemetry.log_scrubber import scrub_log_records

_PACKAGE = Path(__file__).resolve().parent


class RunsConfig(AppConfig):
    name = "runs"
    label = "runsconsole_runs"
    verbose_name = "Runs Console"
    default_auto_field = "django.db.models.BigAutoField"
    # Django looks for templates/ and static/ here. The wheel carries them inside the package;
    # a checkout has them beside it.
    path = str(_PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent)

    def import_models(self) -> None:
        # No system check could say so: Django would fail on our models first.
        for needed in ("approvals", "ledger"):
            if not self.apps.is_installed(needed):  # type: ignore[union-attr]
                raise ImproperlyConfigured(f"Runs Console needs {needed!r} in INSTALLED_APPS.")
        super().import_models()

    def ready(self) -> None:
        from ledger import transactions
        from runs import checks
        from runs.access import events
        from runs.engine.activity import collect_log_lines
        from runs.serialization import row_changes

        scrub_log_records()
        collect_log_lines()
        connection_created.connect(transactions.prepare_session)
        events.connect()
        for model in apps.get_models():
            if not model._meta.app_label.startswith("runsconsole"):
                post_init.connect(row_changes.note_loaded, model)
        for registering in (
            "runs.serialization.plain",
            "runs.notices.outbox",
            "runs.metrics.pickups",
        ):
            import_module(registering)
        checks.register(embedded=not getattr(settings, "RUNSCONSOLE_STANDALONE", False))
