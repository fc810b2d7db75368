"""What a project's LOGGING setting and span processors name. It imports before Django is set up."""

from runs.telemetry.formatters import JsonFormatter, RunFilter, TextFormatter
from runs.telemetry.place import Place, current_place

__all__ = ["JsonFormatter", "Place", "RunFilter", "TextFormatter", "current_place"]
