from runs.models.run import Run
from runs.models.worker import Worker

__all__ = ["Run", "Worker"]
