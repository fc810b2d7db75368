from pathlib import Path

from django.apps import AppConfig

_PACKAGE = Path(__file__).resolve().parent


class RunsConfig(AppConfig):
    name = "runs"
    label = "runsconsole_runs"
    verbose_name = "Runs Console"
    default_auto_field = "django.db.models.BigAutoField"
    # Django looks for templates/ and static/ here. The wheel carries them inside the package;
    # a checkout has them beside it.
    path = str(_PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent)
