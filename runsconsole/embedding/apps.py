from importlib import import_module

from django.apps import AppConfig


class EmbeddingConfig(AppConfig):
    name = "runsconsole.embedding"
    label = "runsconsole_embedding"
    verbose_name = "Runs Console"

    def ready(self) -> None:
        # The project's Celery worker gets our task whether or not it discovers tasks itself.
        import_module("runs.tasks")
